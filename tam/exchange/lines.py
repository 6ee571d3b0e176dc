"""The lines of tam's own export, and the column that each field stands for."""

import re
from collections.abc import Mapping
from functools import lru_cache
from operator import itemgetter

from tam.errors import Invalid
from tam.exchange import values
from tam.exchange.values import COUNT, FLAG, ID, SECONDS, STAMP, TEXT, Kind, Unchecked, kind_of, optional
from tam.store import models
from tam.store.base import Row
from tam.store.models.base import Table
from tam.store.models.plans import PlanKey
from tam.store.schema import MODELS, references
from tam.text import to_json
from tam.times import iso

FORMAT, VERSION = "tam.export", 2
END = {"type": "end"}
# Columns of a task that no line holds, since they are counted from its events.
EVENT_COUNTS = ("event_count", "entry_count", "comment_count")

Stored = dict[str, Unchecked]  # a row, by column

_MAYBE_TEXT = optional(TEXT)
_REMEMBERED = 2_000


class Line:
    """One type of line. A field's column has the field's name unless `columns` gives another."""

    def __init__(self, name: str, fields: dict[str, Kind], /, **columns: str) -> None:
        self.name = name
        self.columns = tuple(columns.get(field, field) for field in fields)
        self._parts = [
            (field, column, *kind) for (field, kind), column in zip(fields.items(), self.columns, strict=True)
        ]

    def shown(self, row: Row) -> dict[str, object]:
        """A stored row, whose first values are those of `columns`, as a line."""
        line: dict[str, object] = {"type": self.name}
        for (field, _, _, _, show, is_optional), stored in zip(self._parts, row, strict=False):
            try:
                line[field] = None if stored is None and is_optional else show(stored)
            except (ValueError, TypeError, AttributeError, LookupError, OverflowError, OSError, RecursionError):
                raise Invalid(f"its {field} cannot be read") from None
        return line

    def text(self, row: Row) -> str:
        return to_json(self.shown(row))

    def stored(self, line: Mapping[str, object]) -> Stored:
        """A line's checked values, by column."""
        row = {}
        for field, column, expected, store, _, is_optional in self._parts:
            value = line.get(field)
            try:
                row[column] = None if value is None and is_optional else store(value)
            except (ValueError, TypeError):
                raise Invalid(f"{field} must be {expected}") from None
        return row


class RecordLine(Line):
    """The line of a model that has none written for it: its type is the model's name, and its fields the columns."""

    def __init__(self, model: type[Table]) -> None:
        super().__init__(
            re.sub(r"\B(?=[A-Z])", "_", model.__name__).lower(),
            {column.name: kind_of(column) for column in model._meta.sorted_fields},
        )
        self.model = model
        self.references = references(model)
        # The column of the task that it belongs to, if it belongs to one.
        self.task = next((str(each.name) for each in self.references if each.table == "task" and not each.null), None)


def _metadata_text(stored: str) -> str:
    return to_json(values.METADATA.show(stored))


class EventLine(Line):
    """An event's line, which has its `subject` fields only if it is not simply about a task.

    Events are most of an export, and their `common` fields recur, so each combination is converted once.
    """

    def __init__(self, own: dict[str, Kind], common: dict[str, Kind], subject: dict[str, Kind]) -> None:
        super().__init__("event", own | common | {"task_id": optional(ID)} | subject)
        self._own, self._common = Line(self.name, own), Line(self.name, common)
        self._common_values = itemgetter(*common)
        self._common_text = lru_cache(_REMEMBERED)(
            lambda row: to_json(self._common.shown(row)).partition(",")[2].removesuffix("}")
        )
        self._time_text = lru_cache(_REMEMBERED)(lambda created: to_json(iso(created)))
        self._short_metadata_text = lru_cache(_REMEMBERED)(_metadata_text)
        self._store_common = lru_cache(_REMEMBERED)(
            lambda row: (
                self._common.stored(dict(zip(common, row, strict=True))) | dict.fromkeys(subject) | {"subject": "task"}
            )
        )

    def text(self, row: Row) -> str:
        event_id, task_id, created, metadata = row[:4]
        if row[-3] != "task" or task_id is None or type(created) is not str or type(metadata) is not str:
            return super().text(row)
        details = self._short_metadata_text(metadata) if len(metadata) < 200 else _metadata_text(metadata)
        return (
            f'{{"type":"event","id":{event_id},"task_id":{task_id},"created":{self._time_text(created)},'
            f'{self._common_text(row[4:-3])},"metadata":{details}}}'
        )

    def stored(self, line: Mapping[str, object]) -> Stored:
        if "subject" in line:
            return super().stored(line)
        try:
            return self._store_common(self._common_values(line)) | self._own.stored(line)
        except (KeyError, TypeError):  # a field is absent, or is a list or an object
            return super().stored({**line, "subject": "task"}) | self._own.stored(line)


PROJECT = Line(
    "project",
    {"id": ID, "name": TEXT, "created": STAMP, "updated": STAMP, "deleted": FLAG, "review": FLAG},
    deleted="is_deleted",
)
TASK = Line(
    "task",
    {
        "id": ID,
        "project_id": ID,
        "title": TEXT,
        "state": values.STATE,
        "priority": values.number(1, 5),
        "tags": values.TAGS,
        "parent": optional(ID),
        "review": FLAG,
        "group": FLAG,
        "deleted": FLAG,
        "created": STAMP,
        "updated": STAMP,
        "since": SECONDS,
        "revision": COUNT,
        "attempt": COUNT,
        "failures": COUNT,
        "generation": COUNT,
        "assigned_agent": _MAYBE_TEXT,
        "lease_expires_at": optional(SECONDS),
        "lease_seconds": optional(COUNT),
        "idempotency_key": _MAYBE_TEXT,
        "origin": _MAYBE_TEXT,
        "decision": _MAYBE_TEXT,
        "note": _MAYBE_TEXT,
        "submission": optional(values.SUBMISSION),
        "description": _MAYBE_TEXT,
    },
    parent="parent_id",
    group="is_group",
    deleted="is_deleted",
    description="content",
)
TASK_FIELDS_SINCE_VERSION_1 = {"group": False, "generation": 0}
EVENT = EventLine(
    {"id": ID, "task_id": ID, "created": STAMP, "metadata": values.METADATA},
    {
        "event": TEXT,
        "actor": TEXT,
        "account": _MAYBE_TEXT,
        "action": _MAYBE_TEXT,
        "from_state": optional(values.STATE),
        "to_state": optional(values.STATE),
        "from_status": optional(values.STATUS),
        "to_status": optional(values.STATUS),
        "holder": _MAYBE_TEXT,
        "attempt": COUNT,
        "in_history": FLAG,
    },
    {"subject": TEXT, "subject_id": optional(ID), "project_id": optional(ID)},
)
# What a plan, or an earlier import, calls a task, and the links that the plan has asked for.
KEY = Line("key", {"task_id": ID, "plan": TEXT, "key": TEXT, "parent": optional(ID), "depends_on": values.IDS})
DEPENDENCIES = Line("task", {"depends_on": values.IDS})
FORMER_NAMES = Line("project", {"former_names": values.TEXTS})

_ABOVE = (models.Project, models.FormerName, models.Task, models.Link, PlanKey, models.Event)
RECORDS = {
    line.name: line
    for line in (RecordLine(model) for model in MODELS if model.exported and not model.derived and model not in _ABOVE)
}
