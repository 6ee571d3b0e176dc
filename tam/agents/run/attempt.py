"""One try at one task, in a thread of its own: the worktree, the command, the check."""

import os
import signal
import subprocess
import sysconfig
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Literal, NamedTuple

from tam.agents.logs import log_path
from tam.agents.processes import Family
from tam.agents.run.foundations import foundations
from tam.agents.run.hold import Hold
from tam.agents.run.options import RunOptions
from tam.agents.run.output import Output, passwords_of
from tam.agents.run.prompt import render
from tam.agents.worktrees import GitFailed, Unmergeable, Worktrees, branch_name, without_checkout
from tam.errors import TamError, Unavailable
from tam.text import one_line

_SHELL_CANNOT_RUN = (126, 127)
_LAST_OUTPUT_SECONDS = 0.5  # a daemon that the child left behind may keep the pipe open for good


class Verdict(NamedTuple):
    """`broken` means that no task could succeed; `impossible`, that this one cannot without a person."""

    kind: Literal["succeeded", "failed", "stopped", "impossible", "broken"]
    cause: str
    output: str = ""
    quick: bool = False
    unsaved: bool = False  # git could not commit the work

    @property
    def text(self) -> str:
        return f"{self.cause}. Its output ended:\n{self.output}" if self.output else self.cause


class Workshop(NamedTuple):
    """What all the attempts of a run share."""

    options: RunOptions
    command: list[str]
    family: Family
    worktrees: Worktrees | None


class _Ended(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


class Attempt:
    def __init__(self, workshop: Workshop, hold: Hold, earlier: Sequence["Attempt"]) -> None:
        """`earlier` are the attempts still running. One may have settled a task that this one needs."""
        self.hold = hold
        self.settings = hold.session.settings
        self.log = log_path(self.settings.home, self.settings.database, hold.task_id, hold.attempt)
        self.branch = branch_name(hold.task_id, hold.claim["task"]["created"]) if workshop.worktrees else None
        self.began = time.monotonic()
        self.command_began: float | None = None
        self.ended: float | None = None
        self._workshop = workshop
        self._options = workshop.options
        self._earlier = list(earlier)
        self._stopped_for: str | None = None
        self._wake = threading.Event()

    def stop(self, cause: str) -> None:
        """From any thread."""
        self._stopped_for = self._stopped_for or cause
        self._wake.set()

    def run(self) -> Verdict:
        try:
            with closing(Output(self.log, passwords_of(self.settings.database, os.environ))) as output:
                output.note(f"task {self.hold.task_id}, attempt {self.hold.attempt}, by {self.hold.agent}")
                try:
                    verdict = self._work(output)
                except _Ended as ended:
                    verdict = ended.verdict
                except Unmergeable as error:
                    verdict = Verdict("impossible", error.message, unsaved=True)
                except GitFailed as error:
                    verdict = Verdict("failed" if self.command_began else "broken", error.message, unsaved=True)
                except Unavailable as error:
                    verdict = Verdict("stopped", error.message)
                output.note(verdict.cause)
                return verdict
        except (OSError, ValueError, TamError) as error:
            return Verdict("broken", str(error))
        finally:
            self._earlier.clear()
            self.ended = time.monotonic()

    def _work(self, output: Output) -> Verdict:
        self._outwait({self.hold.task_id})
        folder = self._prepare()
        try:
            self._run_command(folder, output)
        finally:
            if self._workshop.worktrees and self.branch and self.command_began:
                message = f"{one_line(self.hold.title)}\n\nTask {self.hold.task_id}, attempt {self.hold.attempt}."
                if not self._stopped_for or self._has_own_result():
                    self._workshop.worktrees.save(self.branch, message)
        summary = output.tail
        if self._options.check is None or self._has_own_result():
            return Verdict("succeeded", "the command exited with 0", summary)
        output.note(f"check: {self._options.check}")
        code = self._run_child("check", self._options.check, folder, subprocess.DEVNULL, output)
        if code:
            kind: Literal["broken", "failed"] = "broken" if code in _SHELL_CANNOT_RUN else "failed"
            return Verdict(kind, f"the check `{self._options.check}` {_exit_words(code)}", output.tail)
        return Verdict("succeeded", "the check passed", summary)

    def _has_own_result(self) -> bool:
        try:
            ending = self.hold.ending()
        except Unavailable:
            return False
        return ending is not None and ending.is_own_result

    def _prepare(self) -> Path:
        worktrees = self._workshop.worktrees
        if not (worktrees and self.branch):
            return self.settings.folder
        branches = worktrees.branches()
        needed = self.hold.session.read(lambda tx: foundations(tx, self.hold.task_id, branches))
        self._outwait(set(needed))
        return worktrees.prepare(self.branch, list(needed.values()))

    def _outwait(self, task_ids: set[int]) -> None:
        for other in self._earlier:
            while other.hold.task_id in task_ids and other.ended is None:
                self._end_if_stopped()
                time.sleep(0.01)

    def _end_if_stopped(self, output: str = "") -> None:
        if self._stopped_for:
            raise _Ended(Verdict("stopped", self._stopped_for, output))

    def _run_command(self, folder: Path, output: Output) -> None:
        prompt = render(self._options.template, self.hold.claim, check=self._options.check, branch=self.branch)
        # A file, since a pipe would block on a child that does not read.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(prompt.encode(errors="replace"))
            stdin.seek(0)
            began = self.command_began = time.monotonic()
            code = self._run_child("command", self._workshop.command, folder, stdin, output)
        if code:
            quick = time.monotonic() - began < self._options.quick_seconds
            raise _Ended(Verdict("failed", f"the command {_exit_words(code)}", output.tail, quick))

    def _run_child(
        self, what: str, command: list[str] | str, folder: Path, stdin: IO[bytes] | int, output: Output
    ) -> int:
        """The exit code. The check is a line that the user typed, so it alone goes through a shell."""
        self._wake.clear()
        self._end_if_stopped()
        family, timeout = self._workshop.family, self._options.timeout
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
        try:
            child = family.start(command, self._env(folder), cwd=folder, shell=isinstance(command, str), **pipes)
        except OSError as error:
            program = self._options.command[0] if what == "command" else command
            hint = "; check its #! line" if what == "command" and os.path.exists(command[0]) else ""
            raise _Ended(Verdict("broken", f"cannot start '{program}': {error.strerror}{hint}")) from error

        def wake_at_exit() -> None:
            child.process.wait()
            self._wake.set()

        copier = threading.Thread(target=output.copy, args=[child.process.stdout], daemon=True)
        copier.start()
        threading.Thread(target=wake_at_exit, daemon=True).start()
        self._wake.wait(timeout and min(timeout, threading.TIMEOUT_MAX))
        code = child.process.returncode
        family.end(child, daemons=code is None or self._stopped_for is not None)
        copier.join(_LAST_OUTPUT_SECONDS)
        if code is None:
            self._end_if_stopped(output.tail)
            raise _Ended(Verdict("failed", f"the {what} timed out after {timeout:g} s", output.tail))
        return code

    def _env(self, folder: Path) -> dict[str, str]:
        env = without_checkout(os.environ) if self.branch else dict(os.environ)
        return env | {
            "TAM_DB": self.settings.database,
            "TAM_PROJECT": self.hold.claim["task"]["project"],
            "TAM_AGENT": self.hold.agent,
            "TAM_ROLE": "worker",
            "TAM_TASK_ID": str(self.hold.task_id),
            "TAM_ATTEMPT": str(self.hold.attempt),
            "PWD": str(folder),
            # Last, so that `tam` is found, and the project's own `python` is not hidden.
            "PATH": os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")]),
        }


def _exit_words(code: int) -> str:
    return f"exited with {code}" if code > 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
