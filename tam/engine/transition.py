"""The one function that changes a task."""

from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from tam.engine import attempts, waits
from tam.engine.caller import TAM, Caller
from tam.engine.effects import decide
from tam.engine.events import append_event
from tam.engine.guards import allowed_verbs
from tam.engine.loading import load_task, load_tasks
from tam.engine.request import Request, Step
from tam.engine.task import COLUMNS, TaskRow
from tam.errors import TamError
from tam.rules import ACTIONS, STATUS_NUMBER, Action, State
from tam.store import Tx, models
from tam.store.index.rows import reindex_task
from tam.store.statement import Dialect, Param, Query, delete, insert, statement, update_by_id
from tam.times import stamp


class Refusal(TypedDict):
    """What the details of a refused request always have."""

    task_id: int
    state: State
    allowed: list[Action]


class Outcome(NamedTuple):
    """The task after a request, whether it changed, and the tasks that no longer wait."""

    task: TaskRow
    changed: bool
    unblocked: list[int]
    handed_in: bool = False  # by a run's agent, so the task is as it was


@statement
def completed_child(_: Dialect) -> Query:
    task = models.Task
    return (
        task.select(task.id)
        .where(task.parent_id == Param("id"), task.is_deleted + 0 == 0, task.state == "completed")
        .limit(1)
    )


def transition(tx: Tx, caller: Caller, task: TaskRow, request: Request) -> Outcome:
    """Check the table, role and lease; write the task; append its events; keep derived data right."""
    outcome, groups = _carry_out(tx, attempts.identified(tx, caller, task), task, request)
    if not groups:
        return outcome
    unblocked = sorted({*outcome.unblocked, *settle_groups(tx, groups)})
    return outcome._replace(task=load_tasks(tx, [task.id])[0], unblocked=unblocked)


def settle_groups(tx: Tx, groups: Iterable[int]) -> list[int]:
    """Complete the groups whose children are done, and reopen those that have work again. Returns what that frees."""
    pending, unblocked = list(groups), []
    while pending:  # not by recursion, as groups may nest deeply
        group = load_task(tx, pending.pop(), waits=False)
        if group is None or group.is_deleted:
            continue
        if group.state == "completed" and group.open_children:
            request = Request("reopen", note="It has an unfinished child again")
        elif group.state not in ACTIONS["complete_group"].sources or group.gates or group.open_children:
            continue
        elif tx.rows(completed_child(), id=group.id):
            request = Request("complete_group")
        else:
            continue
        outcome, above = _carry_out(tx, TAM, group, request)
        unblocked += outcome.unblocked
        pending += above
    return unblocked


def _carry_out(tx: Tx, caller: Caller, task: TaskRow, request: Request) -> tuple[Outcome, list[int]]:
    """Change one task. Also returns the groups that it leaves to settle."""
    try:
        steps = decide(task, caller, request, tx.now)
    except TamError as refusal:
        raise with_allowed_actions(refusal, task, caller, tx.now) from None
    if not steps:
        return Outcome(task, False, []), []
    after = _record(tx, caller, task, steps)
    changed = tuple(name for name, old, new in zip(COLUMNS, task, after, strict=False) if old != new)
    values = after._asdict()
    tx.run(update_by_id(models.Task, changed), **values)
    reindex_task(tx, task._asdict(), values)
    attempts.follow_steps(tx, caller, task, request, steps)
    stale = _write_links(tx, task, after, request)
    if request.work or task.landing_state or "commit" in (task.submitted or {}):
        from tam.engine import landings

        stale |= landings.follow_change(tx, caller, task, after, request)
    unblocked, groups = waits.follow_change(tx, task, after, request)
    if stale or caller.internal:
        (after,) = load_tasks(tx, [task.id])
    return Outcome(after, True, unblocked, steps[0].action == "hand_in"), groups


def with_allowed_actions(refusal: TamError, task: TaskRow, caller: Caller, now: float) -> TamError:
    """Add where the task stands, and what this caller may do with it."""
    allowed = dict.fromkeys(ACTIONS[verb].action for verb in allowed_verbs(task, caller, now))
    facts = Refusal(task_id=task.id, state=task.state, allowed=list(allowed))
    refusal.details = {**facts, **refusal.details}
    return refusal


def _record(tx: Tx, caller: Caller, task: TaskRow, steps: list[Step]) -> TaskRow:
    """Append the events, and return the task with its bookkeeping brought up to date."""
    moment = max(stamp(tx.now), task.updated)  # a history never goes back, though a clock may
    previous, entries, moved = task, 0, False
    for after, action, event, metadata in steps:
        moves = (after.state, after.assigned_agent) != (previous.state, previous.assigned_agent)
        in_history = int(moves or action == "progress")
        append_event(
            tx,
            caller,
            previous.state,
            after.state,
            metadata,
            task_id=task.id,
            project_id=task.project_id,
            event=event,
            action=action,
            created=moment,
            in_history=in_history,
            holder=after.assigned_agent,
            attempt=after.attempt,
        )
        previous, entries, moved = after, entries + in_history, moved or moves
    # An assignee's time to acknowledge runs from when the task can be started.
    moved |= task.open_questions > previous.open_questions and task.lease_expires_at is None
    is_write = steps[0].action != "comment"
    return previous._replace(
        status=STATUS_NUMBER[previous.state],
        revision=task.revision + is_write,
        updated=moment if is_write else task.updated,
        since=int(tx.now) if moved else task.since,
        event_count=task.event_count + len(steps),
        entry_count=task.entry_count + entries,
    )


def _write_links(tx: Tx, before: TaskRow, after: TaskRow, request: Request) -> bool:
    may_deadlock = request.link or before.parent_id != after.parent_id or before.is_deleted > after.is_deleted
    for change, ids in ((delete, request.unlink), (insert, request.link)):
        if ids:
            rows = [{"task_id": after.id, "on_id": needed} for needed in ids]
            tx.run_many(change(models.Link, ("task_id", "on_id")), rows)
    if may_deadlock and request.checks_deadlock:
        from tam.engine.deadlock import refuse_deadlock

        refuse_deadlock(tx, [after.id])
    return bool(may_deadlock or request.unlink)
