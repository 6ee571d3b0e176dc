"""Any other program: it starts as typed, and its output is its log."""

import time

from tam.runs.clients.base import Client, Launch, Reader, Request
from tam.runs.clients.outages import outage_in_output
from tam.runs.output import TAIL_BYTES, end_of


class Program(Client):
    program = ""
    title = "the command"
    reports_tokens = False

    def launch(self, request: Request) -> Launch:
        return Launch(list(request.command), dict(request.env), _Tail())


class _Tail(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._tail = b""

    @property
    def summary(self) -> str:
        return end_of(self._tail)

    def feed(self, piece: bytes) -> bytes:
        self.heard += 1
        self._tail = (self._tail + piece)[-TAIL_BYTES - 1 :]
        return piece

    def finish(self, exit_code: int | None) -> bytes:
        self.outage = outage_in_output(self.summary, time.time())
        return b""
