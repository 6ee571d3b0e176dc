"""The project's timeline, from any place in it, with or without a filter."""

from bisect import bisect_left
from functools import partial
from typing import NamedTuple

from peewee import Case

from tam.engine.caller import HUMAN
from tam.rules import RULES
from tam.service.core.parameter import LARGEST_NUMBER
from tam.service.core.session import Session
from tam.service.queries.dashboard import read_model
from tam.service.queries.dashboard.search import Search
from tam.service.queries.dashboard.window import Edge, Window, around, scan_of
from tam.service.queries.events import StoredEvent, event_of, last_event_id, select_events
from tam.store import Tx
from tam.store.models import Event, Task
from tam.store.statement import Dialect, Param, Query, statement

_REMEMBERED = 1_000
# An update that moves a task is known by its move.
KIND_OF_UPDATE = {"start": "started", "release": "released", "reopen": "reopened"}
_KIND_OF_WORD = {
    **{word: rule.event for verb, rule in RULES.items() for word in (verb, rule.event)},
    **{word: kind for action, kind in KIND_OF_UPDATE.items() for word in (action, kind)},
    **dict.fromkeys(("add", "created"), "created"),
    "edited": "updated",
}


class Entry(NamedTuple):
    event: StoredEvent
    title: str


class _Shape(NamedTuple):
    by_task: bool
    by_agent: bool
    kinds: tuple[str, ...] | None  # None is all but heartbeats


def _shape_of(search: Search) -> _Shape:
    words = tuple(word.lower() for word in search.words)
    kinds = {kind for name, kind in _KIND_OF_WORD.items() if name.startswith(words)}
    return _Shape(search.task_id is not None, bool(search.agent), tuple(sorted(kinds)) if words else None)


@statement
def _ids(_: Dialect, shape: _Shape, forward: bool) -> Query:
    # Adding zero keeps the planner on the task's index.
    query = Event.select(Event.id).where(
        (Event.project_id + 0 if shape.by_task else Event.project_id) == Param("project")
    )
    query = query.where(Event.id > Param("after"), Event.id < Param("before"), Event.subject == "task")
    moves = [((Event.event == "updated") & (Event.action == action), kind) for action, kind in KIND_OF_UPDATE.items()]
    kind = Case(None, moves, Event.event)
    query = query.where(Event.event != "heartbeat" if shape.kinds is None else kind.in_(shape.kinds))
    if shape.by_task:
        query = query.where(Event.task_id == Param("task"))
    if shape.by_agent:
        query = query.where((Event.actor == Param("agent")) | (Event.account == Param("person")))
    return query.order_by(Event.id if forward else Event.id.desc()).limit(Param("limit"))


@statement
def _entries(dialect: Dialect) -> Query:
    title = Task.select(Task.title).where(Task.id == Event.task_id)
    return select_events().select_extend(title).where(dialect.one_of(Event.id, "ids"))


def load_entries(tx: Tx, ids: list[int]) -> dict[int, Entry]:
    rows = tx.rows(_entries(), ids=ids) if ids else []
    return {event.id: Entry(event, row[-1] or "") for row in rows if (event := event_of(row[:-1]))}


class EventFeed:
    """Reads the events that match a filter. It remembers the latest matches, so a rare one is searched for once."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self._latest: list[int] = []
        self._seen = 0
        self._loaded: dict[int, Entry] = {}

    def read(self, session: Session, anchor: int | Edge, reach: int) -> Window[int, Entry]:
        return read_model(self._read)(session, anchor, reach)

    def _read(self, tx: Tx, project_id: int, anchor: int | Edge, reach: int) -> Window[int, Entry]:
        last = tx.value(last_event_id()) or 0
        if last < self._seen:  # a backup was restored
            self._latest, self._seen, self._loaded = [], 0, {}
        new = self._find(tx, project_id, False, _REMEMBERED, after=self._seen)
        self._latest, self._seen = (self._latest + new[::-1])[-_REMEMBERED:], last
        window: Window[int, int] = around(partial(self._scan, tx, project_id), anchor, reach, list)
        ids = window.keys
        known = self._loaded | load_entries(tx, [each for each in ids if each not in self._loaded])
        self._loaded = {each: known[each] for each in ids if each in known}
        at = max(0, min(bisect_left(list(self._loaded), ids[window.at]), len(self._loaded) - 1)) if ids else 0
        return Window(list(self._loaded), list(self._loaded.values()), at, window.more_before, window.more_after)

    def _scan(self, tx: Tx, project_id: int, key: int | None, forward: bool, limit: int) -> list[int]:
        bound = key or (0 if forward else LARGEST_NUMBER)
        older = bisect_left(self._latest, bound)  # how many of those remembered come before it
        if len(self._latest) < _REMEMBERED or older >= (1 if forward else limit):
            return scan_of(self._latest)(bound, forward, limit)
        if forward:
            return self._find(tx, project_id, True, limit, after=bound - 1)
        return self._find(tx, project_id, False, limit, before=bound)

    def _find(
        self, tx: Tx, project_id: int, forward: bool, limit: int, after: int = 0, before: int = LARGEST_NUMBER
    ) -> list[int]:
        search, shape = self.search, _shape_of(self.search)
        if shape.kinds == ():
            return []
        values = {"task": search.task_id, "agent": search.agent, "person": f"{HUMAN}:{search.agent}"}
        return tx.column(_ids(shape, forward), project=project_id, after=after, before=before, limit=limit, **values)
