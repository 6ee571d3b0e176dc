"""The neutral record that every reader produces and the loader consumes."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from tam.errors import Invalid
from tam.exchange.dates import parse_date


class Comment(NamedTuple):
    text: str
    author: str = ""
    at: datetime | None = None


@dataclass(slots=True)
class Record:
    """One task of another tracker.

    `identity` recognises it in a later import, so it holds whatever sets it apart from a task of another
    board with the same id. `names` are what this file's links call it.
    """

    identity: str
    old_id: str
    title: str
    names: list[str]
    text: str = ""
    state: str = "planned"
    reason: str = ""
    priority: int = 3
    review: bool = False
    tam_id: int = 0  # its id on the tam board that wrote it to CSV
    tags: list[str] = field(default_factory=list)
    created: datetime | None = None
    updated: datetime | None = None
    parent: str = ""
    depends_on: list[str] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)
    comments: list[Comment] = field(default_factory=list)
    extras: list[tuple[str, str]] = field(default_factory=list)

    def keep(self, name: str, value: Any) -> None:
        """Hold on to something that has no field here."""
        if text := readable(value):
            self.extras.append((name, text))

    def link(self, name: str, typed: str) -> str:
        """`name`, remembering how the file spells it, for a warning."""
        if name != typed:
            self.spellings[name] = typed
        return name

    def add_section(self, heading: str, text: str) -> None:
        if text.strip():
            self.text = f"{self.text}\n\n## {heading}\n\n{text}".lstrip("\n")

    def hold_back(self, reason: str) -> None:
        """Keep unfinished work away from agents until a person reopens it."""
        if self.state not in ("completed", "cancelled"):
            self.state, self.reason = "blocked", reason

    def give_up(self, reason: str) -> None:
        if self.state != "completed":
            self.state, self.reason = "cancelled", reason

    def footer(self, origin: str) -> str:
        """The end of the description: everything that has no field."""
        if not self.extras:
            return ""
        lines = [f"Imported from {origin}" + (f": {self.old_id}" if self.old_id else "")]
        lines += [f"- {name}: " + value.replace("\n", "\n  ") for name, value in self.extras]
        return "\n".join(lines)


def readable(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):
        return ", ".join(text for item in value if (text := _nested(item)))
    if isinstance(value, dict):
        return ", ".join(f"{name}: {text}" for name, item in value.items() if (text := _nested(item)))
    return "" if value is None else json.dumps(value)


def _nested(value: Any) -> str:
    text = readable(value)
    return f"({text})" if text and isinstance(value, dict | list) else text


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


class Fields:
    """A record as its format holds it. Each read takes the field out, so what is left can be kept whole."""

    def __init__(self, values: Any, what: str = "a record") -> None:
        if not isinstance(values, dict):
            raise Invalid(f"{what} must be an object with named fields")
        self.left: dict[str, Any] = values

    def take(self, name: str) -> Any:
        return self.left.pop(name, None)

    def text(self, name: str) -> str:
        value = self.left.pop(name, "")
        return value if type(value) is str else _text(name, value)

    def required(self, name: str) -> str:
        if not (text := self.text(name).strip()):
            raise Invalid(f"the record has no {name}")
        return text

    def items(self, name: str) -> list[Any]:
        value = self.take(name)
        return value if isinstance(value, list) else [] if value in (None, "") else [value]

    def texts(self, name: str) -> list[str]:
        return [text for item in self.items(name) if (text := _text(name, item).strip())]

    def objects(self, name: str) -> list["Fields"]:
        return [Fields(item, f"each of {name}") for item in self.items(name)]

    def date(self, name: str, day_first: bool | None = None) -> datetime | None:
        text = self.text(name).strip()
        moment = parse_date(text, day_first) if text else None
        # Go programs write the year 1 for a time that is not set.
        return moment if moment and moment.year > 1 else None

    def keep_rest(self, record: Record, derived: Iterable[str] = ()) -> None:
        for name in derived:
            self.take(name)
        for name, value in self.left.items():
            record.keep(name, value)


def _text(name: str, value: Any) -> str:
    if isinstance(value, dict | list | bool):
        raise Invalid(f"{name} must be text")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
