"""Keeping the record of attempts in step with a task, and telling from it whether a run started the caller."""

from typing import Literal, NotRequired, TypedDict

from tam.engine.caller import Caller
from tam.engine.request import Request, Step
from tam.engine.task import TaskRow
from tam.rules import Result, State
from tam.store import Tx
from tam.store.models import Task
from tam.store.models.attempts import Attempt
from tam.store.statement import Dialect, Param, Query, insert, statement
from tam.text import to_json

_OUTCOME_OF_STATE: dict[State, str] = {state: state for state in ("completed", "submitted", "cancelled", "blocked")}


class HandedIn(TypedDict):
    """What a run's agent said when it finished, for the runner to act on."""

    verb: Literal["done", "submit"]
    result: Result
    summary: str | None
    deliverables: list[str]


class CheckResult(TypedDict):
    command: str
    passed: bool
    seconds: float
    flaky: NotRequired[bool]


_THE_ATTEMPT = (Attempt.task_id == Param("task_id")) & (Attempt.number == Param("number"))


@statement
def _update(_: Dialect, columns: tuple[str, ...]) -> Query:
    return Attempt.update({getattr(Attempt, name): Param(name) for name in columns}).where(_THE_ATTEMPT)


@statement
def _generation_in_run(_: Dialect) -> Query:
    query = Attempt.select(Task.generation).join(Task, on=Task.id == Attempt.task_id)
    return query.where(_THE_ATTEMPT, Attempt.run_id.is_null(False))


def update_attempt(tx: Tx, task_id: int, number: int, **columns: object) -> None:
    tx.run(_update(tuple(columns)), task_id=task_id, number=number, **columns)


def new_generation(tx: Tx, caller: Caller) -> int:
    """The generation of a task that this caller adds: 0, or for a run's agent one more than that of its own task."""
    if caller.started_for is None:
        return 0
    own: int | None = tx.value(_generation_in_run(), task_id=caller.started_for[0], number=caller.started_for[1])
    return 0 if own is None else own + 1


def identified(tx: Tx, caller: Caller, task: TaskRow) -> Caller:
    """The caller, with `child_of` set if a run started it. Either its name or its environment gives it away."""
    if caller.run is not None or caller.internal:
        return caller
    if task.run_id is not None and task.lease_expires_at is not None and caller.agent == task.assigned_agent:
        return caller._replace(child_of=task.id)
    if caller.started_for and new_generation(tx, caller):
        return caller._replace(child_of=caller.started_for[0])
    return caller


def follow_steps(tx: Tx, caller: Caller, task: TaskRow, request: Request, steps: list[Step]) -> None:
    """Open, close or note on the attempts that these steps bear on."""
    now = int(tx.now)
    if caller.child_of and caller.started_for and steps[0].action != "heartbeat":
        update_attempt(tx, *caller.started_for, heard=now, silent_since=None)
    for step in steps:
        after = step.task
        if step.action == "hand_in":
            verb: Literal["done", "submit"] = "done" if request.verb == "done" else "submit"
            said = HandedIn(
                verb=verb, result=request.result, summary=request.summary, deliverables=list(request.deliverables)
            )
            update_attempt(tx, task.id, task.attempt, handed_in=to_json(said))
        elif _is_open(task) and (not _is_open(after) or after.attempt != task.attempt):
            outcome, summary = _outcome(task, step, tx.now), request.summary or request.note
            update_attempt(tx, task.id, task.attempt, ended=now, outcome=outcome, summary=summary, silent_since=None)
        elif step.action == "restore" and _is_open(after):
            update_attempt(tx, task.id, task.attempt, ended=None, outcome=None)
        if after.attempt != task.attempt:
            row = {"task_id": task.id, "number": after.attempt, "project_id": task.project_id, "started": now}
            opened = {**row, "agent": after.assigned_agent, "run_id": caller.run}
            tx.run(insert(Attempt, tuple(opened)), **opened)
        task = after


def _is_open(task: TaskRow) -> bool:
    return task.lease_expires_at is not None and not task.is_deleted


def _outcome(before: TaskRow, step: Step, now: float) -> str:
    if step.action == "delete":
        return "deleted"
    if step.action in ("claim", "delegate_task"):
        return "lapsed" if before.lease_lapsed(now) else "taken_over"
    if step.task.failures > before.failures:
        return "failed"
    return _OUTCOME_OF_STATE.get(step.task.state, "released")
