"""Reading the parts of a filter: by age, in pick order, or only how many tasks they have."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

from peewee import SQL, Select, fn

from tam.service.census import VALID, Census, places_on
from tam.service.filters import KINDS, ON_LAST_LEASE, Filter, Part, Plan, Shape
from tam.store import Tx
from tam.store.base import Row
from tam.store.models import NOT_WAITING, PICK_ORDER, Place, Task
from tam.store.paging import from_key, in_order, paged
from tam.store.shelves import HOLDER_MARK, LEASE, NO_WAIT, standings
from tam.store.statement import Dialect, Param, Query, statement

_COUNT = fn.COUNT(SQL("*"))
_CELLS = {"standings": Place.standing, "priorities": Place.priority}


def _places(dialect: Dialect, plan: Plan, *columns: Query, shelf: str = "shelf", task: Query = None) -> Query:
    """`task` is from `task_of_place`, for a caller that adds to it."""
    query = places_on(Param(shelf), *columns)
    if task is None and plan.way == "tested":
        task = task_of_place(dialect, plan)
    # As a value and not with EXISTS, which PostgreSQL may turn into a join that reads every task.
    tests = [] if task is None else [SQL("1") == task]
    tests += plan.shape.of_text(dialect, Place.task_id)
    return query.where(*tests) if tests else query


def task_of_place(dialect: Dialect, plan: Plan) -> Query:
    return Task.select(SQL("1")).where(Task.id == Place.task_id, KINDS[plan.kind], *plan.shape.of_row(dialect))


def _tasks(dialect: Dialect, plan: Plan, *columns: Query) -> Query:
    return Task.select(*columns).where(KINDS[plan.kind], *plan.shape.of_task(dialect))


def every_place(dialect: Dialect, plan: Plan, column: Query) -> Query:
    return _places(dialect, plan, column).where(*(dialect.one_of(cell, name) for name, cell in _CELLS.items()))


def by_age(dialect: Dialect, plan: Plan, comparison: str | None, rising: bool, task: Query = None) -> Query:
    """Rows of (created, id)."""
    if plan.way == "tasks":
        key = (Task.created, Task.id)
        return paged(_tasks(dialect, plan, *key), key, comparison, rising)
    key = (Place.created, Place.task_id)
    return dialect.merged(from_key(_places(dialect, plan, *key, task=task), key, comparison), _CELLS, rising)


@statement
def _newest(dialect: Dialect, plan: Plan, resumed: bool) -> Query:
    return by_age(dialect, plan, "lt" if resumed else None, False)


@statement
def _count(dialect: Dialect, plan: Plan) -> Query:
    return _tasks(dialect, plan, _COUNT) if plan.way == "tasks" else every_place(dialect, plan, _COUNT)


@statement
def _count_valid(dialect: Dialect, shape: Shape) -> Query:
    return Task.select(_COUNT).where(VALID, NOT_WAITING, ~ON_LAST_LEASE, *shape.of_task(dialect))


@statement
def _first(dialect: Dialect, runs: tuple[tuple[Plan, str], ...], lock: str | None) -> Query:
    """The head of each run, a plan and a standing. Rows sort with the caller's assignments first."""

    def locked(query: Query) -> Query:
        return dialect.locked(query, Task, lock == "skip") if lock else query

    heads = []
    for number, (plan, standing) in enumerate(runs):
        rank = SQL("0" if plan.kind == "assigned" else "1").alias("rank")
        if plan.way == "tasks":
            head = locked(in_order(_tasks(dialect, plan, rank, *PICK_ORDER), PICK_ORDER, True))
        else:
            # The task is always looked at: its row is what is locked, and has the last word.
            key, task = (Place.priority, Place.created, Place.task_id), locked(task_of_place(dialect, plan))
            places = _places(dialect, plan, rank, *key, shelf=f"shelf{number}", task=task)
            head = in_order(places.where(Place.standing == standing), key, True)
        heads.append(Select([head.alias(f"run{number}")], [SQL("*")]))
    return reduce(add, heads)


def values_of(wanted: Filter, part: Part) -> dict[str, Any]:
    return wanted.values | {"shelf": part.shelf, "standings": part.standings, "priorities": part.priorities}


def newest(tx: Tx, wanted: Filter, part: Part, limit: int, before: dict[str, Any] | None = None) -> list[Row]:
    """Rows of (created, id). `before` is from `key_values`."""
    return tx.rows(_newest(part.plan, bool(before)), limit=limit, **values_of(wanted, part), **before or {})


def size_of(tx: Tx, wanted: Filter, part: Part) -> int:
    """From the tallies if they tell. Only a search or a second shelf makes it count the matches."""
    if part.is_tallied:
        return part.places
    tested_for_lapse_only = part.plan.way == "tested" and len(wanted.shelves) <= 1 and not wanted.shape.words
    if tested_for_lapse_only and standings(holds=(LEASE,), waits=(NO_WAIT,)).issuperset(part.standings):
        return part.places - int(tx.value(_count_valid(wanted.shape), **wanted.values))
    return int(tx.value(_count(part.plan), **values_of(wanted, part)))


def first_picks(tx: Tx, wanted: Filter, parts: Sequence[Part], limit: int, lock: str | None = None) -> list[int]:
    """The first ids in pick order. `lock` is "skip" or "wait", for what to do about a task that is locked."""
    runs = [(part, name) for part in parts for name in ([""] if part.plan.way == "tasks" else part.standings)]
    if not runs:
        return []
    shelves = {f"shelf{number}": part.shelf for number, (part, _) in enumerate(runs)}
    query = _first(tuple((part.plan, name) for part, name in runs), lock)
    return [row[-1] for row in sorted(tx.rows(query, limit=limit, **wanted.values, **shelves))[:limit]]


def held_by(tx: Tx, census: Census, agent: str, limit: int) -> list[int]:
    """What the agent works on, then what is assigned to it, each in pick order. The census has its shelf."""
    wanted = Filter(Shape(), {"project": census.project, "priority": None}, [HOLDER_MARK + agent], census)
    ids: list[int] = []
    for state in ("in_progress", "assigned"):
        if len(ids) < limit:
            ids += first_picks(tx, wanted, wanted.parts(standings((state,))), limit - len(ids))
    return ids
