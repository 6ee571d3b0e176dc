"""A bare MCP client, so that what is timed is the server."""

import json
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import psutil

from tests.bench.timing import Failed, require

_LONGEST_LIFE_SECONDS = 900
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Reply(NamedTuple):
    ms: float
    result: dict
    sent_bytes: int

    @property
    def text(self):
        return "".join(part.get("text", "") for part in self.result["content"])

    @property
    def data(self):
        return json.loads(self.text)


class Client:
    """`start_ms` runs from the spawn to the answer to `initialize`."""

    def __init__(self, command, *, env, cwd):
        self._ids = count(1)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the client
        began = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        self.process = subprocess.Popen(list(map(str, command)), env=env, cwd=cwd, **pipes)
        self._watchdog = threading.Timer(_LONGEST_LIFE_SECONDS, self._kill)
        self._watchdog.daemon = True
        self._watchdog.start()
        try:
            self.greeting = self.request("initialize", _HELLO).result
        except Failed:
            self.close()
            raise
        self.start_ms = (time.perf_counter() - began) * 1000
        self._send({"method": "notifications/initialized"})

    def request(self, method, params=None):
        number = next(self._ids)
        began = time.perf_counter()
        self._send({"id": number, "method": method, "params": params or {}})
        while line := self.process.stdout.readline():
            ms = (time.perf_counter() - began) * 1000
            message = json.loads(line) if line.startswith(b"{") else {}
            if message.get("id") == number and "method" not in message:
                require("result" in message, message)
                return Reply(ms, message["result"], len(json.dumps(params, separators=(",", ":"))))
        self._errors.seek(0)
        raise Failed(f"the server ended before it answered {method}: {self._errors.read()[-600:]!r}")

    def call(self, tool, /, **arguments):
        reply = self.request("tools/call", {"name": tool, "arguments": arguments})
        require(not reply.result.get("isError"), f"{tool}: {reply.text}")
        return reply

    def megabytes(self):
        """Resident memory, with that of any process that the server started."""
        return sum(process.memory_info().rss for process in self._family()) / 1e6

    def close(self):
        self._watchdog.cancel()
        self._kill()
        self.process.communicate()
        self._errors.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def _family(self):
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def _kill(self):
        if self.process.poll() is None:
            for process in self._family():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
