"""Copying a child's output to its log: live, in bounded memory and disk, and without the database's password."""

import io
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from tam.runs.logs import create_log, plain
from tam.settings import password_spellings

TAIL_BYTES = 4_000
LOG_BYTES = 64 << 20
_PIECE_BYTES = 1 << 16

# Takes the next piece of a command's output, and gives what to log in its place.
Translate = Callable[[bytes], bytes]


def passwords_of(database: str, env: Mapping[str, str]) -> list[bytes]:
    """Each spelling in which a child could print the password, longest first."""
    spellings = {*password_spellings(database), env.get("PGPASSWORD", "")} - {""}
    return sorted(map(os.fsencode, spellings), key=len, reverse=True)


def end_of(output: bytes) -> str:
    """The last of some output as plain text, marked if there was more."""
    text = plain(output[-TAIL_BYTES:].decode(errors="replace")).strip()
    return f"…{text}" if len(output) > TAIL_BYTES else text


def with_output(cause: str, output: str) -> str:
    """Why a command failed, and then what it printed last, if anything."""
    return f"{cause}. Its output ended:\n{output}" if output else cause


class Output:
    """A log that is being written. `tail` is the end of what the last command printed."""

    def __init__(self, path: Path, passwords: list[bytes]) -> None:
        self.writes = 0  # while this grows, the command is not silent
        self._log = create_log(path)
        self._passwords = passwords
        self._lock = threading.Lock()
        self._tail = b""
        self._line_is_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def tail(self) -> str:
        return end_of(self._tail)

    def note(self, text: str) -> None:
        """Add a line of tam's own."""
        self._write(self._hidden(b"\n" * self._line_is_open + f"[tam] {text}\n".encode(errors="replace")))
        self.forget_tail()

    def forget_tail(self) -> None:
        self._tail = b""

    def copy(self, pipe: io.BufferedIOBase, read: Translate | None = None) -> None:
        """Copy a command's output until the pipe ends."""
        held = b""
        with pipe:
            while piece := pipe.read1(_PIECE_BYTES):
                text = self._hidden(held + (read(piece) if read else piece))
                cut = len(text) - self._start_of_a_password(text)
                self._write(text[:cut])
                held = text[cut:]
        self._write(held)

    def add(self, text: bytes) -> None:
        """Add to a command's output."""
        self._write(self._hidden(text))

    def masked(self, text: str) -> str:
        return self._hidden(text.encode(errors="replace")).decode(errors="replace")

    def close(self) -> None:
        with self._lock:
            self._log.close()

    def _hidden(self, text: bytes) -> bytes:
        for password in self._passwords:
            text = text.replace(password, b"***")
        return text

    def _start_of_a_password(self, text: bytes) -> int:
        """How many bytes at the end must wait for the next piece."""
        starts = (password[:length] for password in self._passwords for length in range(1, len(password)))
        return max((len(start) for start in starts if text.endswith(start)), default=0)

    def _write(self, text: bytes) -> None:
        # A full disk must not leave the child blocked on its pipe.
        with self._lock, suppress(OSError):
            if self._log.closed or not text:
                return
            self.writes += 1
            self._tail = (self._tail + text)[-TAIL_BYTES - 1 :]
            self._line_is_open = not text.endswith(b"\n")
            if self._log.tell() + len(text) > LOG_BYTES:
                self._log.seek(0)
                self._log.truncate()
                text = b"[tam] earlier output was dropped, as the log was full\n" + self._tail
            self._log.write(text)
