"""Runs the check on a commit in a clean checkout, and remembers which trees have passed."""

import hashlib
import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress

from tam.runs.commands import Commands, Finished, Stop
from tam.runs.landing.batching import Status
from tam.runs.logs import logs_folder
from tam.runs.output import Output
from tam.runs.worktrees.pool import Pool
from tam.runs.worktrees.preparing import SetupFailed
from tam.service.run_records import MOST_WORKERS
from tam.settings import Settings
from tam.settings.files import make_private_folder, replace_file

_TREES_REMEMBERED = 500


class Checks:
    """The command is the pool's `preparation.check`. Any thread may run it."""

    def __init__(self, settings: Settings, commands: Commands, pool: Pool, timeout: float | None) -> None:
        repo, preparation = pool.repository, pool.preparation
        assert preparation.check is not None
        self.command = settings.without_password(preparation.check)
        self._line = preparation.check
        self._repo = repo
        self._commands = commands
        self._pool = pool
        self._timeout = timeout
        self._logs = logs_folder(settings.home, settings.database)
        # A pass says nothing about another command, another set-up or another folder.
        self._recipe = repr((preparation.check, preparation.setup, tuple(preparation.copy), repo.subfolder))
        self._file = settings.home / "checks" / _digest(str(repo.common_dir))
        self._lock = threading.Lock()

    def run(self, commit: str, log: Output | None = None, *, again: bool = False, stop: Stop | None = None) -> Finished:
        """Check a commit, unless the same files have passed before and `again` is not asked for."""
        key = _digest(self._repo.tree(commit) + self._recipe)
        if not again and (seconds := self._passes().get(key)):
            return Finished(0, "passed before on the same files", "", float(seconds))
        own_log = self._logs / f"check-{commit[:12]}.log"
        with nullcontext(log) if log else self._commands.log(own_log) as output:
            finished = self._run(commit, output, stop)
        if not finished.stopped:
            self._remember(key, finished)
        if log is None and (finished.passed or finished.stopped):
            own_log.unlink(missing_ok=True)
        return finished

    def run_to_end(self, commit: str, stop: Stop) -> Finished:
        """As `run`, but a check that was stopped raises `InterruptedError`."""
        if (finished := self.run(commit, stop=stop)).stopped:
            raise InterruptedError
        return finished

    def _run(self, commit: str, log: Output, stop: Stop | None) -> Finished:
        try:
            with self._pool.for_check(commit, log) as checkout:
                log.note(f"check of {commit[:12]}: {self.command}")
                folder, env = checkout.folder, checkout.env
                return self._commands.run(self._line, folder, log, env=env, timeout=self._timeout, stop=stop)
        except SetupFailed as error:
            setup = error.finished
            return setup._replace(words=f"could not run, as the set-up {setup.words}", cannot_run=not setup.stopped)

    def _passes(self) -> dict[str, str]:
        """The seconds that each passing check took, by its key, oldest first."""
        try:
            words = self._file.read_text().split()
        except FileNotFoundError:
            return {}
        return dict(zip(words[::2], words[1::2], strict=False))

    def _remember(self, key: str, finished: Finished) -> None:
        # Losing this costs only a check.
        with self._lock, suppress(OSError):
            passes = self._passes()
            passes.pop(key, None)
            if finished.passed:
                passes[key] = f"{finished.seconds:.3f}"
            lines = [f"{each} {seconds}\n" for each, seconds in passes.items()]
            make_private_folder(self._file.parent)
            replace_file(self._file, "".join(lines[-_TREES_REMEMBERED:]), private=True)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


class RunningChecks:
    """The checks of a batch, each on a thread of its own. They are known by the tree that they check."""

    def __init__(self, checks: Checks, on_finish: Callable[[], None]) -> None:
        self.checks = checks
        self._on_finish = on_finish
        self._threads = ThreadPoolExecutor(MOST_WORKERS)
        self._started: dict[str, tuple[Future[Finished], Stop]] = {}

    def start(self, tree: str, commit: str) -> None:
        stop = Stop()
        future = self._threads.submit(self.checks.run, commit, stop=stop)
        self._started[tree] = future, stop
        future.add_done_callback(lambda _: self._on_finish())

    def status(self, tree: str) -> Status:
        if tree not in self._started:
            return "unchecked"
        # A check that was stopped says nothing, and the queue is about to close.
        if not self._started[tree][0].done() or self.result(tree).stopped:
            return "running"
        return "passed" if self.result(tree).passed else "failed"

    def result(self, tree: str) -> Finished:
        return self._started[tree][0].result()

    def keep_only(self, trees: Collection[str]) -> None:
        """Forget the other checks, and end those of them that still run."""
        for tree in self._started.keys() - set(trees):
            self._started.pop(tree)[1].request("its result is no longer needed")

    def close(self) -> None:
        self.keep_only(())
        self._threads.shutdown()
