"""The kinds of value in tam's own export: how each is shown, and how it is checked on its way back."""

import json
import re
from collections.abc import Callable, Collection
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import peewee

from tam.rules import STATE_OF_RESULT, STATES, STATUSES
from tam.store.models.base import Flag, Json, Reference, Seconds
from tam.text import to_json
from tam.times import as_stored, iso, iso_at, seconds_of

Unchecked = Any  # from a file, or from a row that may be damaged

_LARGEST = 2**53 - 1  # that every JSON reader holds exactly
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", re.ASCII)


class Kind(NamedTuple):
    expected: str
    store: Callable[[Unchecked], object]  # raises ValueError or TypeError
    show: Callable[[Unchecked], object] = lambda stored: stored
    is_optional: bool = False  # then null passes as it is, and reaches neither function


def _provided(value: Unchecked, condition: object) -> Unchecked:
    if not condition:
        raise ValueError
    return value


def _text(value: str) -> str:
    if not str.isascii(value):
        value.encode()
    return value


@lru_cache(16)
def _time(value: str) -> str:
    datetime.fromisoformat(_provided(value, _TIME.fullmatch(value)))
    return as_stored(value)


def number(lowest: int, highest: int) -> Kind:
    def store(value: object) -> int:
        if type(value) is not int or not lowest <= value <= highest:
            raise ValueError
        return value

    return Kind(f"a whole number from {lowest:,} to {highest:,}", store)


def _one_of(names: Collection[str]) -> Kind:
    return Kind(f"one of {', '.join(names)}", lambda value: _provided(value, value in names))


def optional(kind: Kind) -> Kind:
    return kind._replace(expected=f"{kind.expected}, or null", is_optional=True)


def _list_of(kind: Kind) -> Kind:
    return Kind(
        f"a list, each item {kind.expected}",
        lambda value: [kind.store(item) for item in _provided(value, type(value) is list)],
    )


def _tags(value: list[str]) -> str:
    TEXTS.store(value)
    return ",".join(value)


def _submission(value: Unchecked) -> str:
    fields = _provided(value, type(value) is dict and value.get("result") in STATE_OF_RESULT)
    TEXTS.store([fields.get(name) for name in ("id", "summary", "by", "at")])
    TEXTS.store(fields.get("deliverables"))
    return to_json(fields)


def _metadata(stored: str) -> object:
    """An event's details. Damaged ones go out as text, so that an export can rescue the rest of a board."""
    try:
        value = json.loads(stored)
    except (ValueError, TypeError, RecursionError):
        value = None
    return value if type(value) is dict else {"unreadable": str(stored)}


ID, COUNT = number(1, _LARGEST), number(0, 2**31 - 2)
IDS = _list_of(ID)
TEXT = Kind("UTF-8 text", _text, lambda stored: stored if type(stored) is str else stored.decode(errors="replace"))
TEXTS = _list_of(TEXT)
FLAG = Kind("true or false", lambda value: int(_provided(value, type(value) is bool)), bool)
STAMP = Kind("a time such as 2027-01-02T10:00:00Z", _time, iso)
SECONDS = Kind(STAMP.expected, lambda value: int(seconds_of(_time(value))), iso_at)
STATE = _one_of(STATES)
STATUS = Kind(_one_of(STATUSES).expected, STATUSES.index, lambda stored: STATUSES[stored])
TAGS = Kind(TEXTS.expected, _tags, lambda stored: stored.split(",") if stored else [])
SUBMISSION = Kind("a submission", _submission, json.loads)
METADATA = Kind(
    "an object", lambda value: "{}" if value == {} else to_json(_provided(value, type(value) is dict)), _metadata
)
_JSON = Kind("an object or a list", lambda value: to_json(_provided(value, type(value) in (dict, list))), json.loads)
_REAL = Kind("a number", lambda value: float(_provided(value, type(value) in (int, float) and abs(value) < _LARGEST)))

_KIND_OF_COLUMN: dict[type, Kind] = {
    Reference: ID,
    peewee.AutoField: ID,
    Flag: FLAG,
    Seconds: SECONDS,
    Json: _JSON,
    peewee.IntegerField: number(-_LARGEST, _LARGEST),
    peewee.FloatField: _REAL,
    peewee.TextField: TEXT,
}


def kind_of(column: peewee.Field) -> Kind:
    kind = next(_KIND_OF_COLUMN[base] for base in type(column).__mro__ if base in _KIND_OF_COLUMN)
    return optional(kind) if column.null else kind
