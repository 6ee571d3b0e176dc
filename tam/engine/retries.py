"""Recognising a request that was already carried out, so that it can succeed again and change nothing."""

import json

from tam.engine.caller import Caller
from tam.engine.request import Request
from tam.engine.task import TaskRow
from tam.rules import ACTIONS


def is_retry(task: TaskRow, caller: Caller, request: Request, now: float) -> bool:
    match request.verb:
        case "delegate" if task.state == "in_progress":
            # A late retry must not take the task back from the agent that has begun it.
            holder = task.held_by(now)
            return holder is not None and request.to in (None, holder) and _decided(task, request)
        case "delegate":
            return task.state in ACTIONS["delegate"].targets and task.assigned_agent == request.to
        case "ack":
            mine = task.assigned_agent == caller.agent and task.lease_expires_at is not None
            return mine and caller.attempt_on(task.id) in (None, task.attempt)
        case "submit":
            asked = (caller.agent, request.result, request.summary, list(request.deliverables))
            old = task.submitted
            if old and old.get("commit") != (request.work and request.work.commit):
                return False
            return old is not None and (old["by"], old["result"], old["summary"], old["deliverables"]) == asked
        case "accept" | "reject" | "cancel":
            return _decided(task, request)
    return False


def decision_of(task: TaskRow, request: Request) -> str:
    """What a task remembers of a leader's request: its terms, and the submission that it settled."""
    return f"{_terms(request)}:{task.submission_id or ''}"


def _decided(task: TaskRow, request: Request) -> bool:
    terms, _, submission = (task.decision or "").partition(":")
    return terms == _terms(request) and request.submission in (None, submission)


def _terms(request: Request) -> str:
    import hashlib  # slow to load, and only a leader's decisions need it

    reason = None if request.verb == "accept" else request.note
    terms = (request.verb, reason, request.to, request.reopen, request.replacement)
    return hashlib.sha256(json.dumps(terms).encode()).hexdigest()[:16]
