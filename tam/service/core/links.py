"""Changing what a task depends on, and whose child it is. All of it needs an `exclusive` transaction."""

from collections.abc import Collection

from peewee import fn

from tam.engine.loading import load_tasks
from tam.engine.request import Request
from tam.engine.task import TaskRow
from tam.engine.transition import transition
from tam.engine.waits import dependents
from tam.errors import Conflict, Invalid, NotFound
from tam.service.core.session import Session
from tam.store import Tx
from tam.store.cancelled_dependencies import children
from tam.store.models import LIVE, Link, Project, Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.text import checked_count


@statement
def _live_in_project(dialect: Dialect) -> Query:
    # Adding zero keeps the planner on the ids, and off the project's indexes.
    return Task.select(Task.id).where(dialect.one_of(Task.id, "ids"), Task.project_id + 0 == Param("project"), LIVE)


@statement
def _stored_links(_: Dialect) -> Query:
    return Link.select(Link.on_id).where(Link.task_id == Param("id"))


@statement
def _first_reviewed(dialect: Dialect) -> Query:
    query = Task.select(fn.MIN(Task.id)).join(Project, on=Project.id == Task.project_id)
    return query.where(dialect.one_of(Task.id, "ids"), Task.is_deleted + 0 == 0, Task.review + Project.review > 0)


def linkable(tx: Tx, project_id: int, ids: Collection[int]) -> set[int]:
    """Those of `ids` that a task of this project can link to."""
    return set(tx.column(_live_in_project(), ids=list(ids), project=project_id)) if ids else set()


def require_linkable(tx: Tx, project_id: int, ids: Collection[int]) -> None:
    if missing := set(ids) - linkable(tx, project_id, ids):
        raise NotFound(f"task {min(missing)} not found in this project", task_id=min(missing))


def first_reviewed(tx: Tx, ids: Collection[int]) -> int | None:
    value: int | None = tx.value(_first_reviewed(), ids=list(ids)) if ids else None
    return value


def neighbours(tx: Tx, task: TaskRow) -> list[int]:
    """The tasks at the other ends of all its links."""
    below = tx.column(dependents(), id=task.id) + tx.column(children(), ids=[task.id])
    return [*task.depends_on, *below, *([task.parent] if task.parent else [])]


def link_request(tx: Tx, task: TaskRow, *, add: Collection[int] = (), remove: Collection[int] = ()) -> Request | None:
    """The request that makes these changes to a task's dependencies, or None if they are made already."""
    require_linkable(tx, task.project_id, add)
    stored = set(tx.column(_stored_links(), id=task.id))
    link = tuple(needed for needed in add if needed not in stored)
    unlink = tuple(needed for needed in remove if needed in stored)
    if not link and not unlink:
        return None
    if link:
        checked_count([*stored.difference(unlink), *link], "dependencies")
    reviewed = first_reviewed(tx, unlink)
    return Request("update", fields=("depends_on",), link=link, unlink=unlink, unlinks_reviewed=reviewed)


def move_dependents(session: Session, tx: Tx, task: TaskRow, replacement: int, unblocked: list[int]) -> list[int]:
    """Point what depended on `task` at its replacement. Returns `unblocked`, with any that this frees."""
    if replacement == task.id:
        raise Invalid("a task cannot replace itself")
    require_linkable(tx, task.project_id, [replacement])
    if load_tasks(tx, [replacement], long_text=False)[0].state == "cancelled":
        raise Conflict(f"the replacement, task {replacement}, is cancelled too", task_id=replacement)
    # This follows from the cancellation, which a leader may make whoever holds the dependents.
    caller = session.caller._replace(attempt=None)
    freed = set(unblocked)
    for dependent_id in tx.column(dependents(), id=task.id):
        (dependent,) = load_tasks(tx, [dependent_id])
        request = link_request(
            tx, dependent, add=[] if dependent_id == replacement else [replacement], remove=[task.id]
        )
        assert request is not None
        freed.update(transition(tx, caller, dependent, request._replace(force=True)).unblocked)
    return sorted(freed)
