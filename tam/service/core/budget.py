"""Cutting a reply down to the bytes that an agent's context can spare."""

from collections.abc import Iterable, Mapping
from typing import TypeVar, cast

from tam.service.core.session import Session
from tam.text import clip, to_json

T = TypeVar("T")

REPLY_BYTES = 10_000
CURSOR_BYTES = 120
NEXT_PAGE = "Pass next_cursor as cursor for more, or set limit for an uncut page."
_ITEM_BYTES = 2_500
# (characters a text, items a list), from gentle to harsh.
_CUTS = ((4000, 50), (2000, 30), (1000, 20), (500, 12), (250, 8), (140, 5), (80, 3), (60, 2), (40, 1))
# In these the latest items matter most.
_LOGS = ("notes", "comments", "submissions", "events", "history")
# These are of no use unless whole.
_WHOLE = ("next", "next_cursor")


class Room:
    """The bytes that a reply may take, and the call that it answers."""

    def __init__(self, most_bytes: int, session: Session, arguments: Mapping[str, object]) -> None:
        self.bytes, self.session, self.arguments = most_bytes, session, arguments

    def holds(self, text: str) -> bool:
        """Whether this JSON fits. None of its characters takes more than four bytes."""
        return len(text) * 4 < self.bytes or (len(text) < self.bytes and _text_cost(text) < self.bytes)

    def beside(self, data: object) -> int:
        """The bytes that are left once `data` is in."""
        return self.bytes - cost(data)


def cost(data: object) -> int:
    """The bytes that data takes in a tool's reply. It is JSON in a JSON string, so each quote counts twice."""
    return _text_cost(to_json(data))


def _text_cost(text: str) -> int:
    return len(to_json(text).encode()) - 2


def shrunk(data: T, most: int) -> T:
    """The same shape, with texts and lists cut evenly until it costs under `most` or can be cut no more."""
    for characters, items in _CUTS:
        if cost(data) < most:
            break
        data = cast(T, _cut(data, characters, items))
    return data


def _cut(value: object, characters: int, items: int, key: str = "") -> object:
    if isinstance(value, str):
        return value if key in _WHOLE else clip(value, characters)
    if isinstance(value, list):
        return [_cut(item, characters, items) for item in (value[-items:] if key in _LOGS else value[:items])]
    if isinstance(value, dict):
        return {name: _cut(item, characters, items, name) for name, item in value.items()}
    return value


def leading(items: Iterable[T], room: int) -> list[T]:
    """As many as fit, from the first. Each is cut to a size that lets several in."""
    kept = []
    for item in items:
        small = shrunk(item, _ITEM_BYTES)
        room -= cost(small) + 1
        if room <= 0:
            break
        kept.append(small)
    return kept


def latest(items: list[T], room: int) -> list[T]:
    """As many as fit, from the last, in their own order."""
    return leading(reversed(items), room)[::-1]


def cut_evenly(reply: object, room: Room) -> object:
    """Trim a reply of any shape, and say so."""
    notice = {"truncated": True, "cut": "Long texts and lists are cut."}
    smaller = shrunk(reply, room.beside({"type": "text", "text": to_json(notice)}))
    return smaller | notice if isinstance(smaller, dict) else (smaller, notice)
