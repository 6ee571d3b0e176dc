"""An agent's two ways to tam. Each call gives a `Told`."""

import json
import queue
import signal
import subprocess
import threading
from contextlib import suppress
from typing import Any, NamedTuple

from tam.service import find_operation
from tests.support.board import finish, start_tam
from tests.support.mcp import McpClient

PATIENCE = 300


class Told(NamedTuple):
    outcome: str  # "ok", "killed" before it answered, "crashed", or an error's code
    data: Any = None


class Processes:
    """The `tam` processes that are running for the agents, and so the only ones that may be killed."""

    def __init__(self):
        self._running, self._lock = {}, threading.Lock()

    def add(self, process):
        with self._lock:
            self._running[process.pid] = process

    def pids(self):
        with self._lock:
            self._running = {pid: each for pid, each in self._running.items() if each.returncode is None}
            return list(self._running)

    def kill(self, pid):
        with self._lock:
            process = self._running.pop(pid, None)
        if process is None or process.poll() is not None:
            return False
        process.kill()
        return True


def _unanswered(code, words):
    return Told("killed") if code == -signal.SIGKILL else Told("crashed", f"exit {code}: {words[-500:]}")


def command_line(operation, arguments):
    if operation == "plan":
        return ["plan", "-"], json.dumps(arguments)
    words, parameters = operation.split("."), find_operation(operation).parameters
    for name, value in arguments.items():
        arg = parameters[name].arg if name in parameters else None
        option = (arg and arg.option) or "--" + name.replace("_", "-")
        if arg and arg.positional:
            words.append(value)
        elif value is True:
            words.append(option)
        elif value:
            words += [f"{option}={item}" for item in (value if isinstance(value, list) else [value])]
    return words, ""


class Cli:
    name = "cli"

    def __init__(self, env, processes):
        self._env, self._processes = env, processes

    def call(self, operation, **arguments):
        words, stdin = command_line(operation, arguments)
        self._processes.add(process := start_tam("--json", *words, env=self._env))
        try:
            result = finish(process, stdin, PATIENCE)
        except subprocess.TimeoutExpired:
            return Told("crashed", "no answer")
        with suppress(ValueError):
            # An answer counts even when the kill came between it and the exit.
            reply = json.loads(result.out or result.err)
            return Told("ok", reply["data"]) if reply["ok"] else Told(reply["error"]["code"], reply["error"]["message"])
        return _unanswered(result.code, result.err)

    def close(self):
        pass


class Mcp:
    """Starts its server again after a kill, as a client would."""

    name = "mcp"

    def __init__(self, env, processes):
        self._env, self._processes, self._client = env, processes, None

    def call(self, operation, **arguments):
        try:
            if self._client is None:
                self._client = McpClient(env=self._env, revision=None)
                self._processes.add(self._client.process)
                self._client.request("initialize", protocolVersion="2025-11-25")
                self._client.notify("notifications/initialized")
            given = {name: value for name, value in arguments.items() if value is not None}
            failed, data = self._client.outcome(find_operation(operation).tool, **given)
        except queue.Empty:
            self._client.process.kill()
            self.close()
            return Told("crashed", "no answer")
        except (AssertionError, BrokenPipeError, ValueError) as error:  # the server ended, perhaps in mid-line
            return _unanswered(self.close(), str(error))
        return Told(data["code"], data["message"]) if failed else Told("ok", data)

    def close(self):
        if client := self._client:
            self._client = None
            with suppress(BrokenPipeError):
                client.process.stdin.close()
            with client.process.stdout, client.process.stderr:
                code = client.process.wait(PATIENCE)
                client._reader.join(PATIENCE)
                return code
        return None
