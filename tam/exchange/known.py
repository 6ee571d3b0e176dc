"""Recognising the tasks that a board already has, so that a second import adds nothing."""

from collections.abc import Iterable
from typing import NamedTuple

from tam.exchange.record import digest
from tam.store import Tx
from tam.store.models import Event, Task
from tam.store.models.plans import PlanKey
from tam.store.statement import Dialect, Param, Query, statement

_PAGE = 5_000


class Twin(NamedTuple):
    """What tells a task of a tam board from one with the same id on another."""

    id: int
    created: str
    title_digest: str


@statement
def _keys(_: Dialect) -> Query:
    query = PlanKey.select(PlanKey.key, PlanKey.task_id)
    return query.where(PlanKey.project_id == Param("project"), PlanKey.plan == Param("plan"))


@statement
def _with_ids(dialect: Dialect) -> Query:
    # Adding zero keeps the planner on the ids, and off the project's indexes.
    query = Task.select(Task.id, Task.created, Task.title)
    return query.where(dialect.one_of(Task.id, "ids"), Task.project_id + 0 == Param("project"))


@statement
def _edits(_: Dialect) -> Query:
    return Event.select(Event.metadata).where(Event.task_id == Param("id"), Event.event.in_(("updated", "completed")))


def plan_name(format_name: str) -> str:
    """An import keeps its keys as a plan does, under a name that no plan can have."""
    return f"import:{format_name}"


def imported_before(tx: Tx, project_id: int, format_name: str) -> dict[str, int]:
    """Task ids by key. A task that was deleted since stays deleted."""
    return dict(tx.run(_keys(), project=project_id, plan=plan_name(format_name)))


def changes_title(metadata: str) -> bool:
    return metadata.startswith('{"fields":') and '"title"' in metadata


def at_home(tx: Tx, project_id: int, twins: Iterable[Twin], renamed: set[int]) -> set[int]:
    """The ids of those exported tasks that came from this very project, or were restored into it."""
    by_id = {twin.id: twin for twin in twins}
    ids, found = list(by_id), set()
    for start in range(0, len(ids), _PAGE):
        for task_id, created, title in tx.rows(_with_ids(), ids=ids[start : start + _PAGE], project=project_id):
            if created == by_id[task_id].created and (
                digest(title) == by_id[task_id].title_digest
                or task_id in renamed
                or any(changes_title(str(edit)) for edit in tx.column(_edits(), id=task_id))
            ):
                found.add(task_id)
    return found
