"""Running one command of a run (an agent, a check or a set-up) with a log, a time limit and a way to stop it."""

import os
import signal
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from tam.engine.attempts import CheckResult
from tam.git.command import without_checkout
from tam.processes import Supervisor
from tam.runs.output import Output, Translate, passwords_of
from tam.runs.passfile import without_password
from tam.settings import Settings

SHELL_CANNOT_RUN = (126, 127)
# A client's last event has its summary and cost, so a busy machine gets time to read it. The pipe ends at once,
# unless a process that could not be ended keeps it open.
_LAST_OUTPUT_SECONDS = 5
_REPORTING_SECONDS = 10  # for an interrupted client on a busy machine


class Finished(NamedTuple):
    """How a command ended."""

    code: int | None  # None if tam ended it, or it never started
    words: str  # such as "exited with 1", to follow the command's name
    output: str  # the end of it, as plain text
    seconds: float
    stopped: bool = False
    cannot_run: bool = False  # it did not start, or a shell says that it found no program

    @property
    def passed(self) -> bool:
        return self.code == 0

    def as_check(self, command: str) -> CheckResult:
        """The result of a check, as an attempt's record has it."""
        return {"command": command, "passed": self.passed, "seconds": round(self.seconds, 3)}


class Stop:
    """A request, from any thread, to end the commands that were given it, now and from now on."""

    def __init__(self) -> None:
        self.cause: str | None = None
        self._waiters: set[threading.Event] = set()

    def request(self, cause: str) -> None:
        self.cause = self.cause or cause
        for waiter in list(self._waiters):
            waiter.set()

    @contextmanager
    def waking(self, waiter: threading.Event) -> Iterator[None]:
        """Set `waiter` when the request comes, or at once if it has come."""
        self._waiters.add(waiter)
        if self.cause:
            waiter.set()
        try:
            yield
        finally:
            self._waiters.discard(waiter)


class Commands:
    """Starts a run's commands, from any thread. None outlives its call, or this process, or sees the password."""

    def __init__(self, settings: Settings) -> None:
        self.stop = Stop()  # ends every command
        self._settings = settings
        self._passwords = passwords_of(settings.database, os.environ)

    def __enter__(self) -> Self:
        self.scratch = Path(tempfile.mkdtemp(prefix="tam-run-"))  # private, and gone when this closes
        self.supervisor = Supervisor(self.scratch)
        self.database, self.env = without_password(self._settings.database, os.environ, self.scratch / "passfile")
        return self

    def __exit__(self, *exception: object) -> None:
        self.supervisor.__exit__(*exception)

    def log(self, path: Path) -> Output:
        """Start a private log in which the database's password is masked. Use it in a `with`."""
        return Output(path, self._passwords)

    def run(
        self,
        command: str | Sequence[str],
        folder: Path,
        log: Output,
        *,
        env: Mapping[str, str] | None = None,
        stdin: str = "",
        timeout: float | None = None,
        stop: Stop | None = None,
        read: Translate | None = None,
        interrupt_first: bool = False,
    ) -> Finished:
        """Run a command to its end, then end every process that it left.

        A `str` is a line that the user typed, and goes through a shell. `env` adds to the runner's environment.
        `read` turns the output into what the log shows. With `interrupt_first`, SIGINT comes before SIGTERM.
        """
        stop, began, wake = stop or self.stop, time.monotonic(), threading.Event()

        def finished(code: int | None, words: str, *, stopped: bool = False, cannot_run: bool = False) -> Finished:
            return Finished(code, words, log.tail, time.monotonic() - began, stopped, cannot_run)

        log.forget_tail()
        if cause := stop.cause or self.stop.cause:
            return finished(None, f"was not started: {cause}", stopped=True)
        # A file, since a pipe would block on a child that does not read.
        with tempfile.TemporaryFile() as given:
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            try:
                child = self.supervisor.start(command, self.environment(folder, env or {}), folder, stdin=given)
            except OSError as error:
                return finished(None, f"could not start: {error.strerror}", cannot_run=True)

        def wake_at_exit() -> None:
            child.process.wait()
            wake.set()

        copier = _in_background(lambda: log.copy(child.output, read))
        _in_background(wake_at_exit)
        with stop.waking(wake), self.stop.waking(wake):
            wake.wait(timeout and min(timeout, threading.TIMEOUT_MAX))
        code = child.process.returncode
        if code is None and interrupt_first:
            self.supervisor.interrupt(child, _REPORTING_SECONDS)
        self.supervisor.end(child)
        copier.join(_LAST_OUTPUT_SECONDS)
        if code is not None:
            return finished(code, _exit_words(code), cannot_run=code in SHELL_CANNOT_RUN)
        if cause := stop.cause or self.stop.cause:
            return finished(None, f"was ended: {cause}", stopped=True)
        return finished(None, f"timed out after {timeout:g} s")

    def environment(self, folder: Path, added: Mapping[str, str]) -> dict[str, str]:
        """The variables that a command in `folder` gets."""
        env = (self.env if folder == self._settings.folder else without_checkout(self.env)) | dict(added)
        # Last, so that `tam` is found, and the project's own `python` is not hidden.
        path = os.pathsep.join(dict.fromkeys([*os.get_exec_path(env), sysconfig.get_path("scripts")]))
        return env | {"PWD": str(folder), "PATH": path}


def _in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _exit_words(code: int) -> str:
    return f"exited with {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
