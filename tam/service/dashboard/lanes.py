"""The board's four lanes. Each is one or more runs of tasks, and each run is read in order from its own index."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from peewee import SQL, fn

from tam.engine import task as record
from tam.engine.loading import load_tasks
from tam.service.dashboard.search import Narrowing, Search, Wanted, matching_task, wanted_by
from tam.service.dashboard.window import Key, Window, around, key_values, paged
from tam.store import Tx
from tam.store.models import CLOSED, FREE_STATES, QUEUED, UNDER_WAY, Task
from tam.store.statement import Dialect, Query, statement
from tam.table import FINISHED

MOST_COUNTED = 1000  # of a filtered lane


class _Run(NamedTuple):
    states: tuple[str, ...]
    condition: Query
    order: tuple[str, ...] = ("since", "id")
    rising: bool = True


def _under_way(state: str) -> _Run:
    return _Run((state,), UNDER_WAY & (Task.state == state))


_QUEUE = _Run((*FREE_STATES, "assigned"), QUEUED, ("priority", "created", "id"))
_RUNS = {
    "To do": (_under_way("blocked"), _under_way("revision"), _QUEUE),
    "In progress": (_under_way("in_progress"),),
    "Review": (_under_way("submitted"),),
    "Done": (_Run(FINISHED, CLOSED, rising=False),),
}
LANES = tuple(_RUNS)


class Lanes(NamedTuple):
    windows: list[Window[record.Task]]
    totals: list[int]
    followed_to: int | None  # the lane that now has the selected task


@statement
def _keys(dialect: Dialect, narrowing: Narrowing, lane: str, place: int, forward: bool, resumed: bool) -> Query:
    run = _RUNS[lane][place]
    columns = [getattr(Task, name) for name in run.order]
    rising = run.rising == forward
    comparison = ("g" if rising else "l") + ("e" if forward else "t")
    query = Task.select(*columns).where(narrowing.where(dialect, run.condition))
    return paged(query, columns, comparison if resumed else None, rising)


@statement
def _count(dialect: Dialect, narrowing: Narrowing, lane: str, place: int) -> Query:
    some = Task.select(Task.id).where(narrowing.where(dialect, _RUNS[lane][place].condition)).limit(MOST_COUNTED)
    return some.alias("found").select_from(fn.COUNT(SQL("*")))


def read_lanes(
    tx: Tx, project_id: int, search: Search, anchors: Sequence[Key], selected: int | None, reach: int
) -> Lanes:
    """The cards around each lane's anchor. The selected task anchors whichever lane it is in now."""
    wanted = wanted_by(tx, project_id, search)
    task = matching_task(tx, wanted, selected)
    windows: list[Window[record.Task]] = []
    totals, followed_to = [], None

    def load(keys: list[Key]) -> list[record.Task]:
        return load_tasks(tx, [key[-1] for key in keys], long_text=False)

    for (lane, runs), anchor in zip(_RUNS.items(), anchors, strict=True):
        for place, run in enumerate(runs):
            if task and task.state in run.states:
                anchor, followed_to = (place, *(getattr(task, name) for name in run.order)), len(windows)
        places = [place for place, run in enumerate(runs) if wanted.counts.keys() & run.states]
        window = around(partial(_scan, tx, wanted, lane, places), anchor, reach, load)
        windows.append(window)
        if wanted.is_everything:
            totals.append(sum(wanted.counts.get(state, 0) for run in runs for state in run.states))
        elif window.more_before or window.more_after:
            found = sum(tx.value(_count(wanted.narrowing, lane, place), **wanted.values) for place in places)
            totals.append(min(found, MOST_COUNTED))
        else:
            totals.append(len(window.keys))
    return Lanes(windows, totals, followed_to)


def _scan(
    tx: Tx, wanted: Wanted, lane: str, places: list[int], key: Key | None, forward: bool, limit: int
) -> list[Key]:
    found: list[Key] = []
    for place in places if forward else reversed(places):
        passed = key and (place < key[0] if forward else place > key[0])
        if not passed and len(found) < limit:
            start = key_values(key[1:]) if key and key[0] == place else {}
            query = _keys(wanted.narrowing, lane, place, forward, bool(start))
            found += [(place, *row) for row in tx.rows(query, limit=limit - len(found), **start, **wanted.values)]
    return found
