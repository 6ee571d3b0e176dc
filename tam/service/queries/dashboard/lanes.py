"""The board's four lanes. Each has one or more sections, and each section is read in order from its own index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from peewee import SQL, fn

from tam.engine.loading import load_tasks
from tam.engine.task import TaskRow
from tam.rules import FINISHED
from tam.service.queries.dashboard import read_model
from tam.service.queries.dashboard.effort import Effort, efforts_of
from tam.service.queries.dashboard.search import Search, SearchShape, Wanted, matching_task, wanted_by
from tam.service.queries.dashboard.window import Edge, Window, around
from tam.store import Tx
from tam.store.index.buckets import buckets
from tam.store.index.filters import AccessPath, IndexRange
from tam.store.index.ranges import every_row, values_of
from tam.store.models import CLOSED, FREE_STATES, LIVE, QUEUED, UNDER_WAY, IndexRow, Task
from tam.store.models.landings import WAITING, Landing
from tam.store.paging import key_values, paged
from tam.store.statement import Dialect, Param, Query, Select, statement

MOST_COUNTED = 1000  # of a filtered lane
_PAGE = 200  # about as many as a screen reads of one section

CardKey = tuple[int, tuple[int | str, ...], int]  # the section, what it is sorted by, and the task's id


@dataclass(eq=False)  # so that it can be the shape of a statement: peewee gives `==` another meaning
class _Section:
    states: tuple[str, ...]
    condition: Query
    order: tuple[str, ...] = ("since", "id")
    rising: bool = True
    queued: bool | None = None  # whether its tasks' work waits to land; None for either

    def has(self, task: TaskRow) -> bool:
        return task.state in self.states and self.queued in (None, task.landing_state == "waiting")


def _under_way(state: str, queued: bool | None = None) -> _Section:
    return _Section((state,), UNDER_WAY & (Task.state == state), queued=queued)


_QUEUE = _Section((*FREE_STATES, "assigned"), QUEUED, ("priority", "created", "id"))
_SECTIONS = {
    "To do": (_under_way("blocked"), _under_way("revision"), _QUEUE),
    "In progress": (_under_way("in_progress"), _under_way("submitted", queued=True)),
    "Review": (_under_way("submitted", queued=False),),
    "Done": (_Section(FINISHED, CLOSED, rising=False),),
}
LANES = tuple(_SECTIONS)
_Part = tuple[int, _Section, IndexRange]  # a section's number in its lane, the section, and where its matches are


class Lanes(NamedTuple):
    windows: list[Window[CardKey, TaskRow]]
    totals: list[int]
    followed_to: int | None  # the lane that now has the selected task
    efforts: dict[int, Effort]


def _waiting_to_land() -> Select:
    return Landing.select(Landing.task_id).where(Landing.project_id == Param("project"), WAITING)


@statement
def _queued_count(_: Dialect) -> Query:
    state = Task.select(Task.state).where(Task.id == Landing.task_id, LIVE)
    return _waiting_to_land().where(state == "submitted").select(fn.COUNT(SQL("*")))


def _matching(
    dialect: Dialect, search_shape: SearchShape, section: _Section, few: AccessPath | None, *columns: Query
) -> Select:
    """Select a section's matches from its index, or from `few`, an index range with few rows."""
    query: Select = Task.select(*columns)
    if section.queued is not None:
        query = query.where((Task.id.in_ if section.queued else Task.id.not_in)(_waiting_to_land()))
    if few is None:
        return query.where(section.condition, *search_shape.tests(dialect))
    return query.where(Task.id.in_(every_row(dialect, few, IndexRow.task_id)))


@statement
def _keys(
    dialect: Dialect, search_shape: SearchShape, section: _Section, few: AccessPath | None, forward: bool, resumed: bool
) -> Query:
    columns = [getattr(Task, name) for name in section.order]
    rising = section.rising == forward
    comparison = ("g" if rising else "l") + ("e" if forward else "t")
    matching = _matching(dialect, search_shape, section, few, *columns)
    return paged(matching, columns, comparison if resumed else None, rising)


@statement
def _count(dialect: Dialect, search_shape: SearchShape, section: _Section, few: AccessPath | None) -> Query:
    some = _matching(dialect, search_shape, section, few, Task.id).limit(MOST_COUNTED)
    return some.alias("found").select_from(fn.COUNT(SQL("*")))


def _few(wanted: Wanted, section: _Section, index_range: IndexRange) -> AccessPath | None:
    """Give the range's access path if sorting its rows is cheaper than walking the section for a page of them."""
    if wanted.is_everything or wanted.search_shape.by_id:
        return None
    walk = _PAGE * wanted.filter.counts.count(buckets(section.states)) / index_range.rows
    return index_range.path if index_range.rows < walk else None


@read_model
def read_lanes(
    tx: Tx, project_id: int, search: Search, anchors: Sequence[CardKey | Edge], selected: int | None, reach: int
) -> Lanes:
    """Read the cards around each lane's anchor. The selected task anchors whichever lane it is in now."""
    wanted = wanted_by(tx, project_id, search)
    task = matching_task(tx, wanted, selected)
    windows: list[Window[CardKey, TaskRow]] = []
    totals, followed_to, queued = [], None, tx.value(_queued_count(), project=project_id)

    def load(keys: list[CardKey]) -> list[TaskRow]:
        return load_tasks(tx, [key[-1] for key in keys], long_text=False)

    for sections, anchor in zip(_SECTIONS.values(), anchors, strict=True):
        parts: list[_Part] = []
        for number, section in enumerate(sections):
            if task and section.has(task):
                anchor = (number, tuple(getattr(task, name) for name in section.order), task.id)
                followed_to = len(windows)
            if queued or not section.queued:
                parts += [(number, section, index_range) for index_range in wanted.ranges(section.states)]
        window = around(partial(_scan, tx, wanted, parts), anchor, reach, load)
        windows.append(window)
        if window.more_before or window.more_after:
            found = sum(_size(tx, wanted, section, index_range, queued) for _, section, index_range in parts)
            totals.append(found if wanted.is_everything else min(found, MOST_COUNTED))
        else:
            totals.append(len(window.keys))
    return Lanes(windows, totals, followed_to, efforts_of(tx, (task for each in windows for task in each.items)))


def _size(tx: Tx, wanted: Wanted, section: _Section, index_range: IndexRange, queued: int) -> int:
    if wanted.is_everything and section.queued is not None:
        return queued if section.queued else index_range.rows - queued
    if index_range.is_counted and not wanted.search_shape.by_id and not (queued and section.queued is not None):
        return index_range.rows
    query = _count(wanted.search_shape, section, _few(wanted, section, index_range))
    return int(tx.value(query, **values_of(wanted.filter, index_range)))


def _scan(tx: Tx, wanted: Wanted, parts: list[_Part], key: CardKey | None, forward: bool, limit: int) -> list[CardKey]:
    found: list[CardKey] = []
    for number, section, index_range in parts if forward else reversed(parts):
        passed = key and (number < key[0] if forward else number > key[0])
        if not passed and len(found) < limit:
            start = key_values(key[1]) if key and key[0] == number else {}
            query = _keys(wanted.search_shape, section, _few(wanted, section, index_range), forward, bool(start))
            rows = tx.rows(query, limit=limit - len(found), **start, **values_of(wanted.filter, index_range))
            found += [(number, tuple(row), row[-1]) for row in rows]
    return found
