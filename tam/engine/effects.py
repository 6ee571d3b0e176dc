"""What a permitted request does to a task, as a list of steps. Pure."""

import os
from collections.abc import Callable

from tam.engine.caller import Caller
from tam.engine.guards import check_action, check_role
from tam.engine.request import Request, Step
from tam.engine.retries import decision_of, is_retry
from tam.engine.task import Metadata, Submission, TaskRow
from tam.rules import FAILURES_BEFORE_BLOCK, LEASE_DEFAULT, NOTE_CHARACTERS, RULES, STATE_OF_RESULT, State, Verb
from tam.text import to_json
from tam.times import iso_at

Effect = Callable[[TaskRow, Caller, Request, float], list[Step]]
_EFFECTS: dict[str, Effect] = {}


def decide(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    """The steps to record: none for a retry. Raises the refusal if there is one."""
    finishes = request.verb in ("done", "submit") and STATE_OF_RESULT[request.result] == "completed"
    if finishes and caller.child_of == task.id and request.fields in ((), ("status",)):
        request = request._replace(verb="hand_in", fields=())
    check_role(task, caller, RULES[request.verb])
    if is_retry(task, caller, request, now):
        return []
    check_action(task, caller, request, now)
    steps = _EFFECTS[request.verb](task, caller, request, now)
    if not request.fields:
        return steps
    # An update is one write and one event, whichever action its status spells.
    (step,) = steps
    event = step.event if request.verb == "done" else RULES["update"].event
    metadata = _given(fields=list(request.fields), linked=list(request.link), unlinked=list(request.unlink))
    return [Step(step.task._replace(**request.columns), step.action, event, metadata)]


def _effect(function: Effect) -> Effect:
    _EFFECTS[function.__name__] = function
    return function


def _step(verb: Verb, task: TaskRow, metadata: Metadata, to: State | None = None) -> Step:
    """Record an action on the task, and move it `to` a state that the table lists for that action."""
    rule = RULES[verb]
    if to and (to not in rule.targets or task.state not in rule.sources):
        raise AssertionError(f"{verb} has no edge from {task.state} to {to}")
    return Step(task._replace(state=to) if to else task, rule.action, rule.event, metadata)


def _given(**metadata: object) -> Metadata:
    return {key: value for key, value in metadata.items() if value}


def _short(text: str | None) -> str | None:
    return text[:NOTE_CHARACTERS] if text else None


def _leased(task: TaskRow, seconds: int | None, now: float) -> TaskRow:
    seconds = seconds or LEASE_DEFAULT
    return task._replace(lease_seconds=seconds, lease_expires_at=int(now) + seconds)


def _let_go(task: TaskRow, note: str | None, decision: str | None = None) -> TaskRow:
    """The task with no holder, and with these last words."""
    unheld = task._replace(assigned_agent=None, lease_expires_at=None, lease_seconds=None)
    return unheld._replace(note=_short(note), decision=decision)


def _new_submission_id() -> str:
    return f"s-{os.urandom(6).hex()}"


def new_submission(by: str, request: Request, now: float) -> Submission:
    submission: Submission = {
        "id": _new_submission_id(),
        "result": request.result,
        "summary": request.summary or "",
        "deliverables": list(request.deliverables),
        "by": by,
        "at": iso_at(now),
    }
    if request.work:
        submission["branch"], submission["commit"] = request.work.branch, request.work.commit
    return submission


def _give_up(task: TaskRow, cause: str) -> Step:
    reason = f"{FAILURES_BEFORE_BLOCK} attempts failed. The last: {cause}"
    metadata: Metadata = {"reason": reason, "previous_agent": task.assigned_agent, "failed": True}
    return _step("give_up", _let_go(task, reason)._replace(failures=task.failures + 1), metadata, "blocked")


def _reopen(task: TaskRow, note: str | None = None, *, failures: int = 0) -> Step:
    return _step("reopen", task._replace(failures=failures, submission=None), _given(note=note), "planned")


def _delegate(task: TaskRow, to: str | None, decision: str | None) -> Step:
    after = _let_go(task, task.note, decision)._replace(assigned_agent=to, review=1)
    return _step("delegate", after, _given(to=to, previous_agent=task.assigned_agent), "assigned" if to else "prepared")


def _settle(task: TaskRow, request: Request, state: State, metadata: Metadata) -> list[Step]:
    """Accept or reject, then reopen and hand on if asked."""
    after = _let_go(task, request.note or task.note, decision_of(task, request))
    steps = [_step(request.verb, after, {"submission": task.submission_id, **metadata}, state)]
    if request.reopen and state != "completed":
        steps.append(_reopen(steps[-1].task))
        if request.to:
            steps.append(_delegate(steps[-1].task, request.to, after.decision))
    return steps


@_effect
def delegate(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_delegate(task, request.to, decision_of(task, request))]


@_effect
def ack(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    after = _leased(task, request.lease_seconds, now)._replace(attempt=task.attempt + 1, note=None)
    return [_step("ack", after, {"lease_seconds": after.lease_seconds}, "in_progress")]


@_effect
def claim(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    previous = task.assigned_agent
    if previous == caller.agent and caller.attempt_on(task.id) is not None:
        return heartbeat(task, caller, request, now)
    takes_over = task.lease_lapsed(now) and previous != caller.agent
    if takes_over and task.failures + 1 >= FAILURES_BEFORE_BLOCK:
        return [_give_up(task, f"the lease of {previous} lapsed")]
    after = _leased(task, request.lease_seconds, now)._replace(
        assigned_agent=caller.agent, attempt=task.attempt + 1, failures=task.failures + takes_over, note=None
    )
    metadata: Metadata = {"lease_seconds": after.lease_seconds, "force": request.force, "previous_agent": previous}
    return [_step("claim", after, metadata | _given(lapsed=takes_over), "in_progress")]


@_effect
def heartbeat(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    seconds = request.lease_seconds or LEASE_DEFAULT
    metadata: Metadata = {"lease_seconds": seconds, "lease_expires_at": iso_at(int(now) + seconds)}
    return [_step("heartbeat", _leased(task, seconds, now), metadata)]


@_effect
def progress(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    after = task if task.lease_expires_at is None else _leased(task, task.lease_seconds, now)
    return [_step("progress", after._replace(note=_short(request.note)), {"note": request.note})]


@_effect
def release(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    failed = request.failed and task.state == "in_progress"
    if failed and task.failures + 1 >= FAILURES_BEFORE_BLOCK:
        return [_give_up(task, request.note or f"{task.assigned_agent} released it as failed")]
    metadata: Metadata = {"force": request.force, "previous_agent": task.assigned_agent}
    after = _let_go(task, request.note)._replace(failures=task.failures + failed)
    return [_step("release", after, metadata | _given(failed=failed, note=request.note), "planned")]


@_effect
def start(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("start", task, {"op": "start", "fields": ["status"]}, "in_progress")]


@_effect
def done(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    if request.work:  # it is completed when that lands
        steps = start(task, caller, request, now) if task.state in ("planned", "prepared") else []
        return [*steps, *submit(steps[0].task if steps else task, caller, request, now)]
    after = _let_go(task, task.note)
    if request.summary or request.deliverables:
        submission = new_submission(caller.actor, request, now)
        after = after._replace(submission=to_json(submission), note=_short(request.summary))
    return [_step("done", after, _given(summary=request.summary, deliverables=list(request.deliverables)), "completed")]


@_effect
def submit(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    submission = new_submission(caller.actor, request, now)
    told = {key: value for key, value in submission.items() if key not in ("id", "by", "at")}
    after = _let_go(task, request.summary)._replace(submission=to_json(submission))
    metadata = {"submission": submission["id"], **told}
    return [_step("submit", after, metadata, None if task.state == "submitted" else "submitted")]


@_effect
def accept(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    result = submission["result"] if (submission := task.submitted) else request.result
    return _settle(task, request, STATE_OF_RESULT[result], _given(result=result, note=request.note))


@_effect
def reject(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return _settle(task, request, "revision", {"reason": request.note})


@_effect
def cancel(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    steps = [_reopen(task)] if task.state in RULES["cancel"].reopens_from else []
    metadata = _given(reason=request.note, replacement=request.replacement, previous_agent=task.assigned_agent)
    after = _let_go(steps[0].task if steps else task, request.note, decision_of(task, request))
    return [*steps, _step("cancel", after, metadata, "cancelled")]


@_effect
def reopen(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_reopen(_let_go(task, request.note), request.note)]


@_effect
def update(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("update", task, {})]


@_effect
def delete(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("delete", task._replace(is_deleted=1), {})]


@_effect
def restore(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    # A run ends the agent of a deleted task, so nobody would be at work under that lease.
    abandoned = task.run_id is not None and task.lease_expires_at is not None
    steps = release(task, caller, Request("release", note="Its deletion ended the attempt"), now) if abandoned else []
    return [*steps, _step("restore", (steps[-1].task if steps else task)._replace(is_deleted=0), {})]


@_effect
def comment(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("comment", task._replace(comment_count=task.comment_count + 1), {"text": request.note})]


@_effect
def ask(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("ask", task._replace(open_questions=task.open_questions + 1), {"text": request.note})]


@_effect
def answer(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    metadata: Metadata = {"text": request.note, "question": request.question}
    return [_step("answer", task._replace(open_questions=task.open_questions - 1), metadata)]


@_effect
def hand_in(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("hand_in", task, _given(summary=request.summary, deliverables=list(request.deliverables)))]


@_effect
def block(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    metadata = _given(reason=request.note, previous_agent=task.assigned_agent)
    return [_step("block", _let_go(task, request.note), metadata, "blocked")]


@_effect
def excuse(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    if not task.failures:
        return []
    fewer = task.failures - 1
    steps = [_step("excuse", task._replace(failures=fewer), {"note": request.note})]
    if task.state == "blocked" and task.failures >= FAILURES_BEFORE_BLOCK:
        steps.append(_reopen(_let_go(task, request.note), request.note, failures=fewer))
    return steps


@_effect
def complete_group(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("complete_group", _let_go(task, None), {}, "completed")]


@_effect
def land(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("land", task, {"commit": request.commit, "note": request.note}, "completed")]


@_effect
def note_landing(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    return [_step("note_landing", task, {"commit": request.commit, "note": request.note})]


@_effect
def amend(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    # A new id, so that no decision on the earlier commit applies to this one.
    submission = {**(task.submitted or {}), "id": _new_submission_id(), "commit": request.commit}
    metadata = {"submission": submission["id"], "commit": request.commit}
    return [_step("amend", task._replace(submission=to_json(submission)) if task.submission else task, metadata)]


@_effect
def send_back(task: TaskRow, caller: Caller, request: Request, now: float) -> list[Step]:
    failures = task.failures + request.failed
    metadata = _given(failed=request.failed, previous_agent=task.submitter)
    steps = [_step("send_back", task, metadata, "revision" if task.state == "submitted" else None)]
    steps.append(_reopen(_let_go(steps[0].task, request.note), request.note, failures=failures))
    if request.failed and failures >= FAILURES_BEFORE_BLOCK:
        reason = f"{FAILURES_BEFORE_BLOCK} attempts failed. The last: {request.note}"
        steps += block(steps[-1].task, caller, request._replace(note=reason), now)
    return steps
