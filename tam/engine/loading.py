"""Reading tasks, with their links and what they wait for."""

from collections.abc import Sequence

from peewee import SQL

from tam.engine import task as record
from tam.engine.waits import unlisted_children, waiting_for
from tam.store import Tx
from tam.store.base import Row
from tam.store.models import Link, Project, Task
from tam.store.statement import Dialect, Param, Query, statement

_LONG_TEXT = ("submission", "content")


def _select(dialect: Dialect, skipped: tuple[str, ...]) -> Query:
    parent, needed = Task.alias("parent"), Task.alias("needed")
    return Task.select(
        *(SQL("NULL") if name in skipped else getattr(Task, name) for name in record.COLUMNS),
        Project.name,
        Project.review,
        parent.select(parent.id).where(parent.id == Task.parent_id, parent.is_deleted == 0),
        Link.select(dialect.comma_list(Link.on_id))
        .join(needed, on=needed.id == Link.on_id)
        .where(Link.task_id == Task.id, needed.is_deleted == 0),
    ).join(Project, on=Project.id == Task.project_id)


@statement
def _one(dialect: Dialect, lock: bool) -> Query:
    query = _select(dialect, ()).where(Task.id == Param("id"))
    return dialect.locked(query, Task, False) if lock else query


@statement
def _many(dialect: Dialect, long_text: bool) -> Query:
    return _select(dialect, () if long_text else _LONG_TEXT).where(dialect.one_of(Task.id, "ids"))


def load_task(tx: Tx, task_id: int, *, waits: bool = True) -> record.Task | None:
    """One task, deleted or not. In a transaction that writes, its row is locked.

    Without `waits`, `waiting_for` is left empty, which saves listing a parent's children.
    """
    tasks = _tasks(tx.rows(_one(tx.mode == "write"), id=task_id))
    return next(iter(_with_waits(tx, tasks) if waits else tasks), None)


def load_tasks(tx: Tx, ids: Sequence[int], *, long_text: bool = True) -> list[record.Task]:
    """In the order of `ids`. Without `long_text`, descriptions and submissions are not read."""
    if not ids:
        return []
    found = {task.id: task for task in _with_waits(tx, _tasks(tx.rows(_many(long_text), ids=list(ids))))}
    return [found[task_id] for task_id in ids if task_id in found]


def _tasks(rows: list[Row]) -> list[record.Task]:
    return [
        record.Task._make((*row[:-1], tuple(sorted(map(int, row[-1].split(",")))) if row[-1] else (), (), 0))
        for row in rows
    ]


def _with_waits(tx: Tx, tasks: list[record.Task]) -> list[record.Task]:
    if not (waiting := [task for task in tasks if task.is_waiting]):
        return tasks
    waits = waiting_for(tx, waiting)
    return [
        task._replace(waiting_for=waits[task.id], waiting_for_more=unlisted_children(tx, task))
        if task.id in waits
        else task
        for task in tasks
    ]
