"""A run's worktrees. Each is used for task after task, so their number follows the workers, not the tasks."""

import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from filelock import BaseFileLock, Timeout

from tam.git.command import GitFailed
from tam.git.hooks import pre_commit_hook, run_hook
from tam.git.repository import Repository
from tam.git.submodules import update_submodules
from tam.runs.commands import Commands
from tam.runs.output import Output
from tam.runs.worktrees import taking
from tam.runs.worktrees.branches import PREFIX, Screened
from tam.runs.worktrees.elsewhere import UsersCheckout
from tam.runs.worktrees.git_wrapper import SETTINGS_FILE, SETTINGS_VARIABLE, write_git_wrapper
from tam.runs.worktrees.history import stash_entries
from tam.runs.worktrees.ports import reserved_port
from tam.runs.worktrees.preparing import Preparation, Preparer, SetupFailed, check_out, working_folder
from tam.runs.worktrees.records import Usage
from tam.runs.worktrees.saving import Saved, save
from tam.runs.worktrees.starting import begin_merge, catch_up, starting_point
from tam.runs.worktrees.worktree import CHECK, WORKER, Worktree, ignore_rules, tams_worktrees

# A task's check and the next task are prepared at the same moment, and slow each other. The agent goes first.
_RIGHT_OF_WAY_SECONDS = 0.15


class CleanCheckout(NamedTuple):
    """A commit, with what `--copy` and `--setup` put beside it."""

    folder: Path  # where to run commands
    env: Mapping[str, str]  # what to add to their environment


@dataclass
class AttemptWorktree:
    """The worktree of one attempt."""

    folder: Path
    env: Mapping[str, str]
    notice: str | None  # what an earlier attempt left unsaved
    _worktree: Worktree
    _hook: Path | None
    _users: UsersCheckout
    _is_saved: bool = False

    def save(self, message: str) -> Saved:
        """Commit the work, once the attempt's processes have ended."""
        tip = self._worktree.usage.tip
        assert tip
        hooks_env = {name: value for name, value in self.env.items() if name != SETTINGS_VARIABLE}
        saved = save(self._worktree, message, tip, self._hook, hooks_env)
        self._is_saved = True
        return saved

    def edits_elsewhere(self) -> list[str]:
        """What has changed in the user's checkout since the attempt began. The user may have done it."""
        return self._users.edits()

    def give_back(self) -> None:
        if self._is_saved:
            self._worktree.give_back()


class Pool:
    """Gives out worktrees, to any thread. Closing it removes those that hold nobody's work."""

    def __init__(
        self,
        repository: Repository,
        home: Path,
        preparation: Preparation,
        commands: Commands,
        target: str | None = None,
    ) -> None:
        """Agents are kept from checking out the branch `target`."""
        repository.require_room_for(f"{PREFIX}task-…")
        self.repository, self._home, self._commands, self._target = repository, home, commands, target
        self.preparation = preparation
        self._preparer = Preparer(repository, home, preparation, commands)
        self._hook = pre_commit_hook(repository) if preparation.hooks else None
        self._ignore_rules = ignore_rules(repository)
        self._adopted: dict[Path, BaseFileLock] = {}
        self._prepared: threading.Event | None = None  # set once the latest attempt has its worktree
        self._wrapper_folder = Path(tempfile.mkdtemp(dir=commands.scratch))
        write_git_wrapper(repository, target, self._wrapper_folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._adopted:
            path, lock = self._adopted.popitem()
            lock.release()
            worktree = Worktree(self.repository, path)
            # What cannot be removed now is left to `tam clean`, which says why.
            with worktree.locked() as is_mine, suppress(GitFailed, OSError):
                if is_mine and taking.is_idle(worktree):
                    worktree.remove()

    @contextmanager
    def for_check(self, commit: str, log: Output) -> Iterator[CleanCheckout]:
        """A checkout of a commit in which no agent has worked. It raises `SetupFailed`."""
        with self._clean_worktree(commit, log) as (worktree, env):
            yield CleanCheckout(working_folder(worktree), env)

    def hook_failure(self, tip: str, log: Output) -> str | None:
        """What the pre-commit hook prints, if it refuses even with no work to commit."""
        if self._hook is None:
            return None
        with self._clean_worktree(tip, log) as (worktree, env):
            return run_hook(self._hook, worktree.checkout, env)

    def save_abandoned(self, tip: str) -> list[tuple[str, str]]:
        """Save what the attempts of dead runners left. Returns each branch that has work, with its commit."""
        found = []
        for worktree in tams_worktrees(self.repository, self._home):
            if not (worktree.usage.running and worktree.usage.branch):
                continue
            with worktree.locked() as is_mine:
                if is_mine and worktree.usage.running and worktree.usage.branch:
                    saved = self._save_leftovers(worktree, tip, {})
                    if saved.changed:
                        found.append((worktree.usage.branch, saved.commit))
        return found

    @contextmanager
    def for_attempt(
        self, branch: str, tip: str, log: Output, *, resume: str | None = None
    ) -> Iterator[AttemptWorktree]:
        """A worktree on a task's branch, which holds its earlier work, `resume` and the target's tip.

        If those conflict, the merge is under way. A worktree that is not saved is kept for the next attempt.
        """
        with ExitStack() as stack:
            self._prepared = prepared = threading.Event()
            stack.callback(prepared.set)
            port = {"TAM_PORT": str(stack.enter_context(reserved_port(self._home)))}
            worktree, notice = self._take_over(stack, branch, tip, port)
            if worktree and notice:
                notice += catch_up(self.repository, worktree.checkout, tip)
                head = worktree.usage.start or self.repository.tip(branch)
            else:
                worktree = worktree or stack.enter_context(taking.idle_worktree(self.repository, self._home, WORKER))
                self._adopt(worktree)
                head = self._start(worktree, branch, [resume, tip], tip, port, log)
            merged = [*worktree.usage.merged, *filter(None, [resume])]
            stashes = stash_entries(self.repository, branch)
            start = Screened(self.repository, branch).begin_attempt(head or tip, tip)
            worktree.record(
                Usage(
                    branch,
                    running=True,
                    kept=True,
                    head=head,
                    start=start,
                    target=self._target,
                    tip=tip,
                    merged=merged,
                    stashes=stashes,
                )
            )
            path = os.pathsep.join([str(self._wrapper_folder), *os.get_exec_path(self._commands.env)])
            settings = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._wrapper_folder)), SETTINGS_FILE)
            given = AttemptWorktree(
                working_folder(worktree),
                self._environment(worktree, port) | {"PATH": path, SETTINGS_VARIABLE: str(settings)},
                notice,
                worktree,
                self._hook,
                UsersCheckout(self.repository, self._home, since=worktree.recorded_at()),
            )
            stack.callback(given.give_back)
            prepared.set()
            yield given

    @contextmanager
    def _clean_worktree(self, commit: str, log: Output) -> Iterator[tuple[Worktree, dict[str, str]]]:
        if self._prepared:
            self._prepared.wait(_RIGHT_OF_WAY_SECONDS)
        with reserved_port(self._home) as number, taking.idle_worktree(self.repository, self._home, CHECK) as worktree:
            port = {"TAM_PORT": str(number)}
            self._adopt(worktree)
            worktree.record(Usage(running=True))
            try:
                self._preparer.prepare(worktree, commit, port, log)
                yield worktree, self._environment(worktree, port)
            finally:
                worktree.record(Usage())

    def _adopt(self, worktree: Worktree) -> None:
        """Keep a locked worktree until the pool closes, unless another run's pool already does."""
        if worktree.path not in self._adopted:
            with suppress(Timeout):
                (lock := worktree.pool_lock()).acquire()
                self._adopted[worktree.path] = lock

    def _take_over(
        self, stack: ExitStack, branch: str, tip: str, env: Mapping[str, str]
    ) -> tuple[Worktree | None, str | None]:
        """Save what earlier attempts and people left of a branch's work. Returns a worktree to go on in, if any.

        If some of the work cannot be saved, the worktree is to be used as it is, and the refusal comes with it.
        """
        reusable = None
        for worktree in taking.worktrees_of(self.repository, self._home, branch):
            is_mine = stack.enter_context(worktree.locked(taking.wait_for(worktree)))
            if worktree.usage.branch != branch or not worktree.exists():
                worktree.unlock()
            elif not is_mine:
                if worktree.usage.running:
                    worktree.supersede()
            elif not taking.is_idle(worktree) and (refusal := self._save_leftovers(worktree, tip, env).refusal):
                self._adopt(worktree)
                return worktree, refusal
            elif reusable is None and worktree.path.name.startswith(WORKER):
                reusable = worktree
            else:
                worktree.unlock()
        return reusable, None

    def _save_leftovers(self, worktree: Worktree, tip: str, env: Mapping[str, str]) -> Saved:
        saved = save(worktree, "Save unfinished work", tip, self._hook, self._environment(worktree, env))
        worktree.give_back()
        return saved

    def _start(
        self, worktree: Worktree, branch: str, wanted: list[str | None], tip: str, env: Mapping[str, str], log: Output
    ) -> str:
        """Put the worktree on the branch, with the wanted commits merged in. Returns the branch's commit."""
        repository = self.repository
        if last := repository.tip(branch):
            taking.free_branch(repository, self._home, branch)
        start = starting_point(repository, branch, list(filter(None, [last, *wanted])))
        as_saved = worktree.usage if worktree.is_as_saved else None
        worktree.assign(Usage(running=True), self._ignore_rules)
        # The agent is there to mend its work, so a set-up that the work has broken is done on the tip instead.
        prepared_at = tip if start.conflicting else start.commit
        try:
            self._preparer.prepare(worktree, prepared_at, env, log, as_saved)
        except SetupFailed as error:
            if prepared_at == tip or error.finished.stopped:
                raise
            self._preparer.prepare(worktree, prepared_at := tip, env, log)
        if prepared_at != start.commit:
            check_out(worktree, start.commit)
        if start.conflicting:
            begin_merge(worktree.checkout, start.conflicting)
            update_submodules(worktree.checkout, repository.root)
        if last != start.commit:
            repository.move_branch(branch, start.commit, last)
        worktree.checkout.attach(branch)
        return start.commit

    def _environment(self, worktree: Worktree, env: Mapping[str, str]) -> dict[str, str]:
        if not worktree.prepared.python_path:
            return dict(env)
        path = filter(None, [*worktree.prepared.python_path, self._commands.env.get("PYTHONPATH")])
        return {**env, "PYTHONPATH": os.pathsep.join(path)}
