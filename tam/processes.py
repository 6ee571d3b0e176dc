"""Child processes that do not outlive their purpose, or their parent.

A tree is found three ways, since each can be slipped alone: by descent, by session, and by a mark
that every descendant inherits in its environment. `watch` is the watchdog's work.
"""

import io
import itertools
import os
import secrets
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Self, TypedDict

import psutil

GRACE_SECONDS = 3.0

# Standard input ends when the parent does, even by kill -9. Most watchdogs never see that, so the import waits.
_WATCHDOG = "import sys; pids = sys.stdin.read(); from tam.processes import watch; watch(pids, *sys.argv[1:])"


class _Detached(TypedDict, total=False):
    creationflags: int
    start_new_session: bool


# Away from the terminal, so that Ctrl-C reaches only the parent, which then ends things in order.
DETACHED: _Detached
if sys.platform == "win32":
    DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    DETACHED = {"start_new_session": True}


def module_command(module: str) -> list[str]:
    # -P: a file in the working folder must not stand in for one of our imports.
    return [sys.executable, "-P", "-m", module]


def tam_command() -> list[str]:
    """How to start this very tam from any folder, whatever PATH holds."""
    script = shutil.which("tam", path=sysconfig.get_path("scripts"))
    return [script] if script else module_command("tam")


@contextmanager
def on_stop_signals(handle: Callable[[int], object]) -> Iterator[list[int]]:
    """Handle Ctrl-C, SIGTERM and a closed terminal, and list those that come.

    One that is ignored, as under nohup, stays ignored.
    """
    received: list[int] = []

    def on_signal(number: int, _: object) -> None:
        received.append(number)
        handle(number)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    previous = {number: signal.getsignal(number) for number in numbers}
    for number, handler in previous.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, on_signal)
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Mark(NamedTuple):
    """An environment variable, named for the supervisor, whose value starts with the child's number."""

    variable: str
    prefix: str
    since: float

    def is_on(self, process: psutil.Process) -> bool:
        if process.create_time() < self.since:
            return False
        value = process.environ().get(self.variable)
        return value is not None and value.startswith(self.prefix)


class Child(NamedTuple):
    process: "subprocess.Popen[bytes]"
    mark: Mark
    older: frozenset[int]  # the processes that were there before it

    @property
    def output(self) -> io.BufferedReader:
        """Standard output and standard error, as one stream."""
        assert isinstance(self.process.stdout, io.BufferedReader)
        return self.process.stdout


class Supervisor:
    """Starts children. All their trees end when it closes, or, by a watchdog, when this process dies in any way."""

    def __init__(self, scratch: Path | None = None) -> None:
        """`scratch` is a folder to delete afterwards."""
        since = psutil.Process().create_time() - 60  # start times are coarse, and follow the wall clock when it is set
        self.mark = Mark(f"TAM_SUPERVISOR_{secrets.token_hex(6).upper()}", "", since)
        self.scratch = str(scratch or "")
        self._numbers = itertools.count(1)
        self._watchdog = subprocess.Popen(
            [sys.executable, "-P", "-c", _WATCHDOG, self.mark.variable, str(since), self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            **DETACHED,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        clean_up((), self.mark, self.scratch)
        self._watchdog.kill()
        self._watchdog.communicate()

    def start(self, command: Sequence[str] | str, env: Mapping[str, str], folder: Path, stdin: IO[bytes]) -> Child:
        """Start a child. A `str` goes through the shell."""
        mark = self.mark._replace(prefix=f"{next(self._numbers)}.")
        older = frozenset(psutil.pids())
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            env={**env, mark.variable: mark.prefix},
            cwd=folder,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **DETACHED,
        )
        self._tell_watchdog(process.pid)
        return Child(process, mark, older)

    def interrupt(self, child: Child, seconds: float) -> None:
        """Send what Ctrl-C does, and give the child that long to exit."""
        if sys.platform != "win32":
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(child.process.pid, signal.SIGINT)
                child.process.wait(seconds)

    def end(self, child: Child) -> None:
        """End what is left of a child's tree, daemons included."""
        end_trees([child.process.pid], child.mark, child.older)
        child.process.wait()
        self._tell_watchdog(-child.process.pid)

    def _tell_watchdog(self, signed_pid: int) -> None:
        assert self._watchdog.stdin
        with suppress(OSError):
            self._watchdog.stdin.write(b"%d\n" % signed_pid)


def end_trees(roots: Collection[int], mark: Mark | None, older: Collection[int] = ()) -> None:
    """Ask the trees to end, and kill what is still there, or new, after the grace period.

    Reading a process's mark is slow, so those in `older` are not asked for theirs.
    """
    deadline = time.monotonic() + GRACE_SECONDS
    asked: set[psutil.Process] = set()
    while alive := {process for process in asked | _find(roots, mark, older) if _is_alive(process)}:
        overdue = time.monotonic() - deadline
        for process in alive:
            with suppress(psutil.Error):
                if overdue > 0:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        if overdue > GRACE_SECONDS:
            return  # Another user's, or stuck in the kernel.
        asked |= alive
        time.sleep(0.02)


def _find(roots: Collection[int], mark: Mark | None, older: Collection[int]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            session = pid if sys.platform == "win32" else os.getsid(pid)
            if session in roots or (mark and pid not in older and mark.is_on(psutil.Process(pid))):
                process = psutil.Process(pid)
                if process not in found:
                    found.update([process], process.children(recursive=True))
    return found


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def watch(pids: str, variable: str, since: str, scratch: str) -> None:
    """Clean up after a supervisor that has died. `pids` are its children's, each negated once it was ended."""
    roots: set[int] = set()
    for signed_pid in map(int, pids.split()):
        if signed_pid > 0:
            roots.add(signed_pid)
        else:
            roots.discard(-signed_pid)
    clean_up(roots, Mark(variable, "", float(since)), scratch)


def clean_up(roots: Collection[int], mark: Mark, scratch: str) -> None:
    """End a supervisor's children, and delete its folder."""
    end_trees(roots, mark)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
