"""Keeping a task's landing in step with what is decided about the task."""

from peewee import EXCLUDED

from tam.engine.caller import Caller
from tam.engine.request import Request, Work
from tam.engine.task import TaskRow
from tam.store import Tx
from tam.store.models.landings import Landing
from tam.store.statement import Dialect, Param, Query, statement
from tam.text import printable, to_json

_COLUMNS = tuple(field.name for field in Landing._meta.sorted_fields if field is not Landing.reviewed_commit)


@statement
def _put(_: Dialect) -> Query:
    changes = {getattr(Landing, name): getattr(EXCLUDED, name) for name in _COLUMNS[1:]}
    query = Landing.insert(**{name: Param(name) for name in _COLUMNS})
    return query.on_conflict(conflict_target=(Landing.task_id,), update=changes).returning()


@statement
def _update(_: Dialect, columns: tuple[str, ...], unlanded_only: bool) -> Query:
    query = Landing.update({getattr(Landing, name): Param(name) for name in columns})
    query = query.where(Landing.task_id == Param("task_id"))
    return query.where((Landing.state == "in_review") | (Landing.state == "waiting")) if unlanded_only else query


def update_landing(tx: Tx, task_id: int, *, unlanded_only: bool = False, **columns: object) -> None:
    tx.run(_update(tuple(columns), unlanded_only), task_id=task_id, **columns)


def put_landing(tx: Tx, task: TaskRow, work: Work, state: str) -> None:
    """Make this the task's landing, in place of any earlier one."""
    row = work._asdict() | {"commit_id": work.commit, "accepted": int(work.accepted), "landed_commit": None}
    row |= {"why": None, "repository": printable(work.repository)}
    row |= {"task_id": task.id, "project_id": task.project_id, "attempt": task.attempt, "since": int(tx.now)}
    tx.run(_put(), **row | {"state": state, "details": work.details and to_json(work.details)})


def follow_change(tx: Tx, caller: Caller, before: TaskRow, after: TaskRow, request: Request) -> bool:
    """Queue work that is handed in or accepted, and withdraw work that is not wanted. Returns whether it wrote."""
    if request.work:
        put_landing(tx, after, request.work, "waiting" if request.work.queued else "in_review")
        return True
    submission = before.submitted
    if caller.internal or before.state == after.state:
        return False
    if request.verb in ("accept", "reject") and submission and "commit" in submission:
        update_landing(tx, after.id, reviewed_commit=submission["commit"])
    if after.state != "completed":
        update_landing(tx, after.id, unlanded_only=True, state="returned", accepted=0)
    elif request.verb == "accept":
        update_landing(tx, after.id, unlanded_only=True, state="waiting", accepted=1, since=int(tx.now), why=None)
    else:
        update_landing(tx, after.id, unlanded_only=True, state="waiting")
    return True
