"""Who did what lately, gathered from the end of the event log and then kept up with each new event."""

import json
from collections import deque
from typing import NamedTuple, TypeVar

from peewee import Case, fn

from tam.engine.caller import HUMAN, TAM
from tam.service.queries.dashboard.effort import stored_seconds
from tam.service.queries.events import last_event_id
from tam.store import Tx
from tam.store.base import Row
from tam.store.models import IN_HISTORY, Event
from tam.store.statement import Dialect, Param, Query, Select, statement

V = TypeVar("V")
K = TypeVar("K")

MOST_MOVES = 10_000
_MOST_SCANNED = 50_000
_MOST_AGENTS = 1_000
_HOLDS_OF_AN_AGENT = 200
_RUN = "tam-run"  # the name under which a run lands work
NO_AGENTS = (HUMAN, TAM.name, _RUN, "")
_MAY_FAIL = ("claimed", "released", "blocked")


class StateInterval(NamedTuple):
    """A task's time in one state with one holder."""

    task_id: int
    state: str
    start: float
    end: float
    outcome: str  # the state that came next, or "failed"


class Result(NamedTuple):
    at: float
    agent: str
    kind: str  # "finished", "rejected" or "failed"


class _Open(NamedTuple):
    state: str
    holder: str | None
    start: float
    actor: str


def _in_range(query: Select) -> Select:
    return query.where(Event.project_id == Param("project"), Event.id > Param("after"), Event.subject == "task")


@statement
def _scan_start(_: Dialect) -> Query:
    return _in_range(Event.select(Event.id)).order_by(Event.id.desc()).limit(1).offset(_MOST_SCANNED)


@statement
def _moves(_: Dialect) -> Query:
    metadata = Case(None, [(Event.event.in_(_MAY_FAIL), Event.metadata)])
    query = Event.select(Event.task_id, Event.event, Event.actor, Event.to_state, Event.holder, Event.created, metadata)
    return _in_range(query).where(IN_HISTORY, Event.event != "progress").order_by(Event.id.desc()).limit(MOST_MOVES)


@statement
def _last_of_each_actor(_: Dialect) -> Query:
    query = _in_range(Event.select(Event.actor, fn.MAX(Event.id), fn.MAX(Event.created)))
    return query.where(Event.actor.not_in(NO_AGENTS)).group_by(Event.actor).order_by(fn.MAX(Event.id))


class ActivityStatistics:
    """Gathers state intervals and results from the latest events, in bounded memory, for one thread."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.intervals: deque[StateInterval] = deque(maxlen=MOST_MOVES)
        self.results: deque[Result] = deque(maxlen=MOST_MOVES)
        self.holds: dict[str, deque[StateInterval]] = {}
        self.heard: dict[str, tuple[int, float]] = {}  # each agent's last event, and its time
        self._open: dict[int, _Open] = {}
        self._known_from = 0.0
        self._cursor = 0

    @property
    def known_from(self) -> float:
        """The time before which events may be missing, or 0 if none is."""
        return max(self._known_from, self.intervals[0].end if len(self.intervals) == MOST_MOVES else 0)

    def heard_at(self, agent: str) -> float:
        """The time of an agent's last event, or 0 if none is known."""
        return self.heard[agent][1] if agent in self.heard else 0.0

    def catch_up(self, tx: Tx, project_id: int) -> None:
        last = tx.value(last_event_id()) or 0
        if last < self._cursor:  # a backup was restored
            self._reset()
        if last == self._cursor:
            return
        skipped = tx.value(_scan_start(), project=project_id, after=self._cursor)
        values = {"project": project_id, "after": skipped or self._cursor}
        moves, actors = tx.rows(_moves(), **values), tx.rows(_last_of_each_actor(), **values)
        if skipped or len(moves) == MOST_MOVES:
            self._open.clear()
            self._known_from = stored_seconds(moves[-1][5]) if moves else tx.now
        for move in reversed(moves):
            self._add(move)
        for actor, event_id, created in actors:
            if isinstance(actor, str):
                self.heard.pop(actor, None)
                self.heard[actor] = (event_id, stored_seconds(created))
        _drop_oldest(self._open, MOST_MOVES)
        _drop_oldest(self.heard, _MOST_AGENTS)
        _drop_oldest(self.holds, _MOST_AGENTS)
        self._cursor = last

    def _add(self, move: Row) -> None:
        task_id, event, actor, state, holder, created, metadata = move
        before = self._open.get(task_id)
        if before and (before.state, before.holder) == (state, holder) and event not in _MAY_FAIL:
            return  # a question, say, which moves nothing
        at, failed = stored_seconds(created), _who_failed(metadata)
        if before:
            del self._open[task_id]
            outcome = "failed" if failed else state
            interval = StateInterval(task_id, before.state, before.start, at, outcome)
            self.intervals.append(interval)
            if before.holder and before.state == "in_progress":
                self.holds.setdefault(before.holder, deque(maxlen=_HOLDS_OF_AN_AGENT)).append(interval)
        submitter = before.actor if before and before.state == "submitted" else None
        if submitter and event == "landed" and (holds := self.holds.get(submitter)):
            for row in [row for row, hold in enumerate(holds) if hold.task_id == task_id][-1:]:
                holds[row] = holds[row]._replace(outcome="completed")
        worker = submitter if event in ("accepted", "rejected", "landed") else actor
        if failed:
            self.results.append(Result(at, failed, "failed"))
        elif worker and worker not in (TAM.name, _RUN) and event != "returned" and state in ("completed", "revision"):
            self.results.append(Result(at, worker, "finished" if state == "completed" else "rejected"))
        if state not in ("completed", "cancelled"):
            self._open[task_id] = _Open(state, holder, at, actor)


def _drop_oldest(kept: dict[K, V], most: int) -> None:
    if len(kept) > most:
        for key in list(kept)[:-most]:
            del kept[key]


def _who_failed(metadata: str | None) -> str | None:
    try:
        facts = json.loads(metadata) if metadata and ('"lapsed"' in metadata or '"failed"' in metadata) else {}
        return str(facts["previous_agent"]) if facts.get("lapsed") or facts.get("failed") else None
    except (ValueError, TypeError, KeyError, AttributeError):
        return None
