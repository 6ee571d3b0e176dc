"""What an agent should know before it starts on a task, and what people have told it since."""

import json
from typing import NotRequired, TypedDict, cast

from peewee import SQL, Select, fn

from tam.engine.task import Metadata, TaskRow
from tam.rules import Result
from tam.service.queries.events import StoredEvent, events_of, select_events
from tam.store import Tx
from tam.store.models import LIVE, TELLING, Event, Link, Task
from tam.store.statement import EACH, Dialect, Param, Query, statement
from tam.times import iso

_MOST_OF_A_KIND = 20
_BEGINNINGS = ("claimed", "acknowledged")
_ENDINGS = ("released", "blocked", "reopened", "cancelled", "accepted")
_RESULTS = ("submitted", "completed")
_NOTES = ("progress", "rejected", *_ENDINGS)
_TOLD = ["commented", "answered", *_NOTES, *_RESULTS]
_KIND = StoredEvent._fields.index("event")


class Signed(TypedDict):
    by: str
    at: str


class Comment(Signed):
    text: str


class Note(Signed):
    attempt: int
    event: str
    note: str


class Work(TypedDict):
    summary: str | None
    deliverables: list[str]


class EarlierResult(Signed, Work):
    result: Result


class FinishedDependency(Work):
    id: int
    title: str


class Ancestor(TypedDict):
    id: int
    title: str
    description: str


class Answer(TypedDict):
    text: str
    answer: str
    answered_by: str


class HandoverReply(TypedDict):
    ancestors: list[Ancestor]  # outermost first
    questions: list[Answer]
    notes: list[Note]
    reason: str | None
    comments: list[Comment]
    submissions: list[EarlierResult]
    dependencies: list[FinishedDependency]
    comments_total: NotRequired[int]


def _ids_of_kind(kind: str | Query) -> Select:
    return Event.select(Event.id).where(Event.task_id == Param("id"), Event.event == kind, TELLING)


def _latest_ids(dialect: Dialect) -> Select:
    """The latest few of each of `kinds`, each by its own index range, however long the task's log is."""
    return dialect.for_each(_ids_of_kind(EACH).order_by(Event.id.desc()).limit(_MOST_OF_A_KIND), "kinds")


@statement
def _telling_events(dialect: Dialect, is_short: bool) -> Query:
    # In a short log no kind is over its limit, and that query is quicker to build.
    return select_events().where(Event.task_id == Param("id") if is_short else Event.id.in_(_latest_ids(dialect)))


@statement
def _notes_before(dialect: Dialect) -> Query:
    """The progress note before each of the latest events of some kinds."""
    later = _latest_ids(dialect).alias("later")
    note = _ids_of_kind("progress").where(Event.id < later.c.id).order_by(Event.id.desc()).limit(1)
    return select_events().where(Event.id.in_(later.select_from(note)))


@statement
def _finished_dependencies(_: Dialect) -> Query:
    query = Link.select(Task.id, Task.title, Task.submission).join(Task, on=Task.id == Link.on_id)
    return query.where(Link.task_id == Param("id"), LIVE, Task.state == "completed").order_by(Link.on_id)


@statement
def _ancestors(_: Dialect) -> Query:
    first = Task.select(Task.id, Task.parent_id, SQL("1")).where(Task.id == Param("id"))
    chain = first.cte("chain", recursive=True, columns=("id", "parent_id", "depth"))
    above = Task.select(Task.id, Task.parent_id, chain.c.depth + 1).join(chain, on=Task.id == chain.c.parent_id)
    chain = chain.union_all(above.where(Task.is_deleted + 0 == 0, chain.c.depth < _MOST_OF_A_KIND))
    query = chain.select_from(Task.id, Task.title, Task.content).join(Task, on=Task.id == chain.c.id)
    return query.order_by(chain.c.depth.desc())


@statement
def _comments_since_last_word(_: Dialect) -> Query:
    query = select_events().where(Event.task_id == Param("id"), Event.event == "commented", TELLING)
    for kind in ("progress", *_BEGINNINGS):
        last = _ids_of_kind(kind).where(Event.actor == Param("agent")).order_by(Event.id.desc()).limit(1)
        query = query.where(Event.id > fn.COALESCE(last, 0))
    return query.where(Event.actor != Param("agent")).order_by(Event.id.desc()).limit(50)


class Handover:
    """Reads the rows of a handover. Wording them takes as long again, and needs no lock."""

    def __init__(self, tx: Tx, task: TaskRow) -> None:
        is_short = task.event_count <= _MOST_OF_A_KIND
        self._events = tx.rows(_telling_events(is_short), id=task.id, kinds=_TOLD) if task.event_count > 1 else []
        # The latest notes may hide the last of an earlier attempt.
        if sum(row[_KIND] == "progress" for row in self._events) == _MOST_OF_A_KIND:
            self._events += tx.rows(_notes_before(), id=task.id, kinds=list(_BEGINNINGS))
        self._dependencies = tx.rows(_finished_dependencies(), id=task.id) if task.depends_on else []
        self._ancestors = tx.rows(_ancestors(), id=task.parent) if task.parent else []
        self._comments = task.comment_count

    def as_data(self) -> HandoverReply:
        events = list(events_of(sorted(set(self._events))))
        last_notes = {event.attempt: event for event in events if event.event == "progress"}
        latest = (event for event in events if event.event != "progress" or event is last_notes[event.attempt])
        told = [event for event in latest if event.note or event.metadata.get("deliverables")]
        rejections = [event.note for event in told if event.event == "rejected"]
        data: HandoverReply = {
            "ancestors": [{"id": id, "title": title, "description": text or ""} for id, title, text in self._ancestors],
            "questions": [
                {"text": str(event.metadata.get("question")), "answer": event.note or "", "answered_by": event.actor}
                for event in told
                if event.event == "answered"
            ],
            "notes": [_note(event) for event in told if event.event in _NOTES],
            "reason": rejections[-1] if rejections else None,
            "comments": [comment_data(event) for event in told if event.event == "commented"],
            "submissions": [
                {**_by(event), "result": cast(Result, event.metadata.get("result", "SUCCESS")), **_work(event.metadata)}
                for event in told
                if event.event in _RESULTS
            ],
            "dependencies": [
                {"id": task_id, "title": title, **_work(json.loads(submission or "{}"))}
                for task_id, title, submission in self._dependencies
            ],
        }
        if self._comments > _MOST_OF_A_KIND:
            data["comments_total"] = self._comments
        return data


def new_comments(tx: Tx, task: TaskRow, agent: str) -> list[Comment]:
    """Comments by others since the agent's last progress note; older ones came in its handover."""
    rows = tx.rows(_comments_since_last_word(), id=task.id, agent=agent) if task.comment_count else []
    return [comment_data(event) for event in events_of(reversed(rows))]


def comment_data(event: StoredEvent) -> Comment:
    return {**_by(event), "text": event.note or ""}


def _note(event: StoredEvent) -> Note:
    return {"attempt": event.attempt, "event": event.event, **_by(event), "note": event.note or ""}


def _by(event: StoredEvent) -> Signed:
    return {"by": event.actor, "at": iso(event.created)}


def _work(result: Metadata) -> Work:
    return cast(Work, {"summary": result.get("summary"), "deliverables": result.get("deliverables", [])})
