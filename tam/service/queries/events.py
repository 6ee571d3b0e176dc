"""Reading the event log, as v1 events and as history entries."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple, NotRequired, TypedDict

from peewee import fn

from tam.engine.task import Metadata, TaskRow
from tam.rules import NOTE_CHARACTERS, STATES, STATUSES, State, Status
from tam.store import Tx
from tam.store.base import Row
from tam.store.models import IN_HISTORY, Event
from tam.store.statement import Columns, Dialect, Param, Query, Select, statement
from tam.times import iso

LATEST = 50


class EventReply(TypedDict):
    id: int
    task_id: int
    project_id: int
    event: str
    actor: str
    from_status: Status | None
    to_status: Status | None
    metadata: Metadata
    created: str


HistoryEntry = TypedDict(
    "HistoryEntry",
    {
        "seq": int,
        "task_id": int,
        "ts": str,
        "from": State | None,
        "to": State | None,
        "action": str,
        "actor": str,
        "note": NotRequired[str],
        "cursor": NotRequired[str],  # in a stream: resumes after this entry
    },
)


class History(TypedDict):
    history: list[HistoryEntry]
    total: int


class StoredEvent(NamedTuple):
    """One stored event."""

    id: int
    task_id: int
    project_id: int
    event: str
    actor: str
    from_status: int | None
    to_status: int | None
    created: str
    action: str | None
    account: str | None
    from_state: State | None
    to_state: State | None
    holder: str | None
    attempt: int
    metadata: Metadata

    def as_event(self) -> EventReply:
        return {
            "id": self.id,
            "task_id": self.task_id,
            "project_id": self.project_id,
            "event": self.event,
            "actor": self.actor,
            "from_status": None if self.from_status is None else STATUSES[self.from_status],
            "to_status": None if self.to_status is None else STATUSES[self.to_status],
            "metadata": self.metadata,
            "created": iso(self.created),
        }

    def as_entry(self) -> HistoryEntry:
        entry: HistoryEntry = {
            "seq": self.id,
            "task_id": self.task_id,
            "ts": iso(self.created),
            "from": self.from_state,
            "to": self.to_state,
            "action": self.action or self.event,
            "actor": self.account or self.actor,
        }
        if note := self.note:
            entry["note"] = note if self.event not in ("progress", "submitted", "completed") else note[:NOTE_CHARACTERS]
        return entry

    @property
    def note(self) -> str | None:
        """The words that came with the event, whole."""
        for key in ("reason", "note", "text", "summary"):
            if text := self.metadata.get(key):
                return str(text)
        return None


def select_events() -> Select:
    return Event.select(Columns(Event, StoredEvent._fields)).where(Event.subject == "task")


def event_of(row: Row) -> StoredEvent | None:
    """The event in a row, or None if it cannot be read; `tam doctor` reports those."""
    try:
        record = StoredEvent._make((*row[:-1], json.loads(row[-1])))
    except (ValueError, TypeError, RecursionError):
        return None
    readable = (
        isinstance(record.metadata, dict)
        and isinstance(record.created, str)
        and bytes not in map(type, row)
        and {record.from_status, record.to_status} <= _STATUS_NUMBERS
        and {record.from_state, record.to_state} <= _STATE_NAMES
    )
    return record if readable else None


_STATUS_NUMBERS = {None, *range(len(STATUSES))}
_STATE_NAMES = {None, *STATES}


def events_of(rows: Iterable[Row]) -> Iterator[StoredEvent]:
    return filter(None, map(event_of, rows))


@statement
def last_event_id(_: Dialect) -> Query:
    return Event.select(fn.MAX(Event.id))


@statement
def _of_task(_: Dialect, history: bool) -> Query:
    query = select_events().where(Event.task_id == Param("id")).order_by(Event.id.desc()).limit(Param("limit"))
    return query.where(IN_HISTORY) if history else query


def latest_events(tx: Tx, task_id: int, limit: int = LATEST, *, history: bool = False) -> list[StoredEvent]:
    """A task's latest events, oldest first."""
    return list(events_of(reversed(tx.rows(_of_task(history), id=task_id, limit=limit))))


def task_history(tx: Tx, task: TaskRow) -> History:
    entries = [record.as_entry() for record in latest_events(tx, task.id, history=True)]
    if task.entry_count > LATEST:
        return {"history": entries, "total": task.entry_count}
    if not entries or entries[0]["from"] is not None:
        # The task is older than the event log, so its creation is read from its row.
        state = entries[0]["from"] if entries else task.state
        made = StoredEvent(
            0, task.id, 0, "created", "", None, None, task.created, "create", "human:unknown", None, state, None, 0, {}
        )
        entries.insert(0, made.as_entry())
    return {"history": entries[-LATEST:], "total": len(entries)}
