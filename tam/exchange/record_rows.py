"""Turning a neutral record into the rows of a task and its first events, within tam's limits."""

from collections.abc import Iterator
from datetime import datetime

from tam.engine.caller import HUMAN, Caller
from tam.engine.effects import new_submission
from tam.engine.request import Request
from tam.errors import Invalid
from tam.exchange.batch import Insert, Node
from tam.exchange.record import DEFAULT_PRIORITY, Record
from tam.exchange.source import NOT_UTF8
from tam.rules import NOTE_CHARACTERS, STATUS_NUMBER
from tam.store.base import Values
from tam.store.models import Event, Task
from tam.text import (
    NAME_CHARACTERS,
    checked_count,
    checked_name,
    checked_tags,
    checked_text,
    checked_title,
    clip,
    to_json,
)
from tam.times import stamp


def check_record(record: Record, origin: str) -> int:
    """Bring a record within tam's rules, or refuse it. Returns the size of its text."""
    footer = record.footer(origin)
    said = [text for comment in record.comments for text in comment[:2]]
    links = map(str, (record.parent, *record.depends_on, *record.blocks))
    texts = (record.identity, record.title, record.text, record.reason, footer, *record.tags, *said, *links)
    try:
        size = len("".join(texts).encode())
    except UnicodeEncodeError:
        raise Invalid(NOT_UTF8) from None
    record.title = checked_title(record.title)
    record.old_id = record.old_id and checked_name(record.old_id, "the id")
    record.tags = checked_tags(record.tags)
    checked_text(record.text, "the description")
    checked_text(footer, "the text of the other fields")
    checked_count(record.depends_on, "dependencies")
    record.comments = [note for note in record.comments if checked_text(note.text, "a comment").strip()]
    return size


class RecordRows:
    """Makes the rows of records that one caller loads at one time. `origin` is what people call their format."""

    def __init__(self, caller: Caller, now: float, origin: str) -> None:
        self.caller, self.now, self.origin = caller, now, origin

    def of(self, record: Record, node: Node, metadata: Values) -> Iterator[Insert]:
        """The task, its creation with this metadata, and its comments."""
        has_note = record.reason and record.state not in ("planned", "in_progress", "completed")
        note = f"In {self.origin}, {record.reason}"[:NOTE_CHARACTERS] if has_note else None
        yield Task, self._task(record, node, note)
        for event in self._events(record, node, {**metadata, "reason": note} if note else metadata):
            yield Event, event

    def _task(self, record: Record, node: Node, note: str | None) -> Values:
        created = self._past(record.created or record.updated)
        updated = max(created, self._past(record.updated or record.created))
        submitted = record.state == "submitted"
        return {
            "id": node.id,
            "project_id": node.project_id,
            "title": record.title,
            "content": record.description(self.origin),
            "state": record.state,
            "status": STATUS_NUMBER[record.state],
            "is_deleted": 0,
            "priority": record.priority or DEFAULT_PRIORITY,
            "tags": ",".join(record.tags),
            "review": int(record.review or submitted),
            "is_group": int(record.is_group),
            "parent_id": node.parent,
            "created": stamp(created),
            "updated": stamp(updated),
            "since": updated,
            "origin": record.old_id or None,
            "note": note,
            "submission": _submission(note or "", updated) if submitted else None,
            "event_count": 1 + len(record.comments),
            "entry_count": 1,
            "comment_count": len(record.comments),
        }

    def _events(self, record: Record, node: Node, metadata: Values) -> Iterator[Values]:
        """The history begins now, when the task comes to this board. Comments keep their own times."""
        status = STATUS_NUMBER[record.state]
        creation = {
            "task_id": node.id,
            "project_id": node.project_id,
            "event": "created",
            "action": "create",
            "in_history": 1,
            "created": stamp(self.now),
            "actor": self.caller.actor,
            "account": self.caller.account,
            "from_state": None,
            "from_status": None,
            "to_state": record.state,
            "to_status": status,
            "metadata": to_json(metadata),
        }
        yield creation
        for text, author, at in record.comments:
            actor = clip(author.strip(), NAME_CHARACTERS) or HUMAN
            yield creation | {
                "event": "commented",
                "action": "comment",
                "in_history": 0,
                "created": stamp(self._past(at)),
                "actor": actor,
                "account": f"{HUMAN}:{actor}",
                "from_state": record.state,
                "from_status": status,
                "metadata": to_json({"text": text}),
            }

    def _past(self, moment: datetime | None) -> int:
        """Later events are never stamped before a task's `updated`, so a time in the future would spread."""
        return int(max(0, min(moment.timestamp(), self.now)) if moment else self.now)


def _submission(summary: str, at: int) -> str:
    """What was in review elsewhere awaits a decision here."""
    return to_json(new_submission("import", Request("submit", summary=summary), at))
