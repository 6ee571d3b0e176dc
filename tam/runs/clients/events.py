"""Reading a client that prints one JSON event a line, and wording those events for the log."""

import json
import math
import re
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tam.runs.clients.base import Reader, Request
from tam.runs.clients.outages import outage_in_error
from tam.text import clip, one_line, printable

_LINE_BYTES = 16 << 20
_SUMMARY_CHARACTERS = 8_000
_LINE_CHARACTERS = 300
_RESULT_LINES = 6
_MOST_DENIALS = 10
_TELLING_ARGUMENTS = ("command", "file_path", "path", "pattern", "url", "query", "note", "text", "summary", "title")


class Json:
    """A value from a client. What is missing or of another type reads as empty, so a new shape breaks nothing."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __bool__(self) -> bool:
        return bool(self._value)

    def __getitem__(self, key: str) -> "Json":
        return Json(self._value.get(key) if isinstance(self._value, dict) else None)

    def __iter__(self) -> Iterator["Json"]:
        """The items of a list, or the values of an object."""
        items = list(self._value.values()) if isinstance(self._value, dict) else self._value
        return map(Json, items if isinstance(items, list) else [])

    @property
    def text(self) -> str:
        return self._value if isinstance(self._value, str) else ""

    @property
    def number(self) -> float | None:
        return self._value if isinstance(self._value, int | float) and 0 <= self._value < 1e15 else None

    def total(self, *keys: str) -> int | None:
        """The sum of these members, if there is any."""
        found = [number for key in keys if (number := self[key].number) is not None]
        return int(math.fsum(found)) if found else None


class EventReader(Reader):
    """A subclass turns each event into calls of the methods that start with `on_`."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        self.request = request
        self.message = ""
        self._pending = bytearray()
        self._is_skipping = False
        self._plain_lines: deque[str] = deque(maxlen=2)
        self._log: list[str] = []

    @abstractmethod
    def read_event(self, event: Json) -> None:
        """Take one event. Those of an unknown type are passed over."""

    def read_plain(self, line: str) -> None:
        """Take a line that is no event, such as a warning on standard error."""
        self._plain_lines.append(_short(line))
        self.log(line)

    def tokens_in_transcript(self, session: str) -> int | None:
        """The count in the client's own record of a session, for a client whose events give one only at the end."""
        return None

    def tokens_so_far(self) -> int | None:
        if self.tokens is None and self.session and re.fullmatch(r"[\w-]+", self.session):
            return self.tokens_in_transcript(self.session)
        return self.tokens

    @property
    def summary(self) -> str:
        denials = f"Denied: {'; '.join(self.denied)}. `tam run --allow CMD` allows a command." if self.denied else ""
        return "\n\n".join(filter(None, (clip(printable(self.message).strip(), _SUMMARY_CHARACTERS), denials)))

    def feed(self, piece: bytes) -> bytes:
        *ends, rest = piece.split(b"\n")
        for end in ends:
            if not self._is_skipping:
                self._read_line((self._pending + end).decode(errors="replace").rstrip())
            self._pending, self._is_skipping = bytearray(), False
        self._pending += rest
        if len(self._pending) > _LINE_BYTES:
            self._pending, self._is_skipping = bytearray(), True
        logged, self._log = self._log, []
        return "".join(logged).encode()

    def finish(self, exit_code: int | None) -> bytes:
        logged = self.feed(b"\n")
        self.tokens = self.tokens_so_far()
        if exit_code and not self.error and self._plain_lines:
            self.error = " ".join(self._plain_lines)
            self.outage = self.outage or (None if self.heard else outage_in_error(self.error, time.time()))
        self.session_lost = bool(exit_code and self.request.session and not self.heard and not self.outage)
        return logged

    def log(self, text: str) -> None:
        self._log.append(f"{printable(text)}\n")

    def on_message(self, text: str) -> None:
        if text.strip():
            self.heard, self.outage = self.heard + 1, None
            self.message = text
            self.log(text.strip())

    def on_call(self, call: str) -> None:
        self.heard, self.outage = self.heard + 1, None
        self.log(f"> {call}")

    def on_result(self, output: str) -> None:
        """Log the end of what a tool answered."""
        self.heard += 1
        lines = output.strip().splitlines()
        if len(lines) > _RESULT_LINES:
            self.log(f"  ({len(lines) - _RESULT_LINES:,} earlier lines)")
        for line in lines[-_RESULT_LINES:]:
            self.log(f"  {_short(line)}")

    def on_denial(self, call: str) -> None:
        if call not in self.denied and len(self.denied) < _MOST_DENIALS:
            self.denied.append(call)

    def on_retry(self, cause: str) -> None:
        """The client would go on trying for minutes, so an outage is told now."""
        self.log(f"! {_short(cause)}")
        self.outage = outage_in_error(cause, time.time()) or self.outage

    def on_failure(self, cause: str) -> None:
        self.error = _short(cause) or "the client reported an error"
        self.log(f"! {self.error}")
        self.outage = outage_in_error(cause, time.time()) or self.outage

    def on_success(self) -> None:
        self.error = self.outage = None

    def _read_line(self, line: str) -> None:
        if line.startswith("{"):
            try:
                event = Json(json.loads(line))
            except (ValueError, RecursionError):
                return  # cut short when the process was ended
            self.read_event(event)
        elif line:
            self.read_plain(line)


def json_lines(files: Iterable[Path]) -> Iterator[Json]:
    """The values in files that have one a line. What cannot be read is passed over."""
    for file in files:
        with suppress(OSError), file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, RecursionError):
                    yield Json(json.loads(line))


def described(tool: str, arguments: Json) -> str:
    """A tool call in one line: the tool, and the argument that says most."""
    return _short(f"{tool} {next(filter(None, (arguments[name].text for name in _TELLING_ARGUMENTS)), '')}")


def _short(text: str) -> str:
    return clip(one_line(text.rstrip()), _LINE_CHARACTERS)
