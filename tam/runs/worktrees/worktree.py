"""One of tam's worktrees: its folder, its lock and its records.

A repository's worktrees are the folders of `~/.tam/worktrees/NAME-HASH/`: `worker-N` for attempts, `check-N` for
checks, and `task-ID-HASH` for a person. Only the holder of a worktree's lock changes it. The operating system holds
the lock, so it lasts while its process is suspended and ends when that dies.
"""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from tam.git.checkout import Checkout, Entry, exclude_rules, remove
from tam.git.command import GitFailed, GitInterrupted
from tam.git.repository import Repository
from tam.git.submodules import work_in_submodules
from tam.runs.worktrees.branches import PREFIX, short_digest, task_id_of
from tam.runs.worktrees.reads import folders_of
from tam.runs.worktrees.records import Prepared, Usage, read_record, write_record
from tam.runs.worktrees.restoring import signatures
from tam.settings.files import make_private_folder

WORKER, CHECK = "worker-", "check-"
JUST_NOW_SECONDS = 1.0
# Never anyone's work, and a conflict in them would cost an agent's run.
_CACHES = ("__pycache__", ".DS_Store")


def worktrees_folder(repository: Repository, home: Path) -> Path:
    return home.resolve() / "worktrees" / f"{repository.root.name}-{short_digest(str(repository.root))}"


def tams_worktrees(repository: Repository, home: Path) -> list["Worktree"]:
    """All of tam's worktrees that git knows, also those of runs in the repository's other checkouts."""
    top = worktrees_folder(repository, home).parent
    return [Worktree(repository, path) for path in sorted(repository.linked_git_dirs()) if path.parent.parent == top]


def ignore_rules(repository: Repository) -> bytes:
    return "".join(f"{name}\n" for name in _CACHES).encode() + exclude_rules(repository.git)


def is_cache(path: str) -> bool:
    return any(name in _CACHES for name in path.split("/"))


class Worktree:
    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self.path = path
        self.usage = self._read_usage()
        self.is_as_saved = False  # `has_unsaved_work` has found it just as a save left it

    @cached_property
    def checkout(self) -> Checkout:
        git_dir = self.repository.linked_git_dirs().get(self.path)
        if git_dir is None:
            raise GitFailed(f"{self.path} is no longer a worktree of {self.repository.root}")
        return Checkout(self.repository.committer, self.path, git_dir)

    @cached_property
    def _lock(self) -> BaseFileLock:
        return FileLock(self._file("lock"), thread_local=False)

    @cached_property
    def prepared(self) -> Prepared:
        return read_record(Prepared, self._file("prepared")) or Prepared()

    @property
    def excludes(self) -> Path:
        """The user's ignore rules from before an agent could add to `info/exclude`, which all worktrees share."""
        if not self._file("excludes").exists():
            self._file("excludes").write_bytes(ignore_rules(self.repository))
        return self._file("excludes")

    @property
    def spare(self) -> Path:
        """Where a copy of the prepared files may be kept."""
        return self._file("spare")

    @property
    def is_superseded(self) -> bool:
        return self._file("superseded").exists()

    @property
    def was_just_saved(self) -> bool:
        """Whether it was saved too recently for anyone to have reviewed it. That is no ground to discard a file."""
        return self.usage.leftovers is not None and 0 <= time.time() - self.recorded_at() / 1e9 < JUST_NOW_SECONDS

    def exists(self) -> bool:
        return self.path.is_dir() and self.path in self.repository.linked_git_dirs()

    @contextmanager
    def locked(self, wait: float = 0, *, unless_busy: bool = False) -> Iterator[bool]:
        """Hold the lock if it can be had, and say whether. It cannot while a dead runner's commands still run here.

        With `unless_busy`, wait only for a holder that is just looking at an idle worktree.
        """
        make_private_folder(self._file("lock").parent)
        deadline = time.monotonic() + wait
        try:
            while not (is_mine := self._try_lock()) and time.monotonic() < deadline:
                if unless_busy and (self.usage.running or self.usage.kept):
                    break
                if self.repository.git.stop.wait(0.01 if unless_busy else 0.1):
                    raise GitInterrupted(f"stopped while waiting for {self.path}")
            yield is_mine
        finally:
            self.unlock()

    def unlock(self) -> None:
        self._lock.release()

    def pool_lock(self) -> BaseFileLock:
        """A second lock, held by a run that will use the worktree again. It only keeps cleaning away."""
        return FileLock(self._file("pool.lock"), thread_local=False, blocking=False)

    def is_in_a_pool(self) -> bool:
        try:
            with self.pool_lock():
                return False
        except Timeout:
            return True

    def processes(self) -> Iterator[psutil.Process]:
        """The processes whose working folder is in here."""
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if Path(process.cwd()).is_relative_to(self.path):
                    yield process

    def record(self, usage: Usage) -> None:
        self.usage = usage
        write_record(usage, self._file("usage"))

    def record_prepared(self, prepared: Prepared) -> None:
        self.prepared = prepared
        write_record(prepared, self._file("prepared"))

    def recorded_at(self) -> int:
        return self._file("usage").stat().st_ctime_ns

    def assign(self, usage: Usage, rules: bytes) -> None:
        """Forget whose work it held. `rules` are the ignore rules for the work to come."""
        self.record(usage)
        self._file("excludes").write_bytes(rules)
        self._file("superseded").unlink(missing_ok=True)

    def supersede(self) -> None:
        """Take the branch from an attempt that has lost its task but still runs. This alone needs no lock."""
        self._file("superseded").touch()
        self.detach()
        # Its agent's commits are not screened yet, so they stay with its HEAD.
        if (branch := self.usage.branch) and (start := self.usage.start):
            self.repository.move_branch(branch, start, self.repository.tip(branch))

    def rename_branch(self, branch: str) -> None:
        self.usage.branch = branch
        self.record(self.usage)
        self._file("superseded").unlink(missing_ok=True)

    def give_back(self) -> None:
        """After a save: let go of the branch, unless work is kept here for it."""
        if self.usage.head and not self.usage.kept:
            self.checkout.detach(self.usage.head)
            self.usage.stamp = self.checkout.stamp()
        self.record(replace(self.usage, running=False))

    def detach(self) -> None:
        if head := self.checkout.head():
            self.checkout.detach(head)

    def create(self, commit: str) -> None:
        """Make it anew, with no files yet."""
        self._remove_folder()
        make_private_folder(self.path.parent)
        self.repository.add_worktree(self.path, commit)

    def remove(self) -> None:
        """Delete it, whatever it holds."""
        self.record(Usage())  # if this is killed, what is left is known to be nobody's work
        self._remove_folder()
        for kind in ("usage", "excludes", "superseded"):
            self._file(kind).unlink(missing_ok=True)

    def repair(self) -> str | None:
        """Mend the `.git` file, and remove a killed git's locks. Returns where a replacement of `.git` was moved to."""
        link, moved = self.path / ".git", None
        if link.is_dir():
            moved = str(link.rename(self.path.with_name(f"{self.path.name}.{secrets.token_hex(2)}.git")))
        if not link.exists():
            link.write_bytes(b"gitdir: " + os.fsencode(self.checkout.git_dir) + b"\n")
        # In a folder that was opened for a person, git may be running now.
        if self.usage.running:
            self.checkout.remove_locks()
            if self.usage.branch and not self.is_superseded:
                (self.repository.common_dir / "refs/heads" / f"{self.usage.branch}.lock").unlink(missing_ok=True)
        return moved

    def is_from_preparing(self, path: str) -> bool:
        """Whether `--copy` or `--setup` made this file, and nothing has changed it since."""
        if {path, *folders_of([path])}.isdisjoint(self.prepared.entries):
            return False
        # Git writes to a repository's .git even when it only looks.
        found = (each for each in signatures(self.path, [path]) if not ("/.git/" in each[0] or is_cache(each[0])))
        return all(self.prepared.files.get(file) == signature for file, signature in found)

    def new_files(self, untracked: list[str]) -> list[str]:
        """The files among `untracked` that are someone's work."""
        return [path for path in self.checkout.new_files(untracked, self.excludes) if not self.is_from_preparing(path)]

    def submodules_with_work(self, entries: list[Entry]) -> list[str]:
        found = work_in_submodules(self.checkout, entries, self.excludes)
        relative = {path: [each.relative_to(self.path).as_posix() for each in work] for path, work in found.items()}
        return sorted(path for path, work in relative.items() if not all(map(self.is_from_preparing, work)))

    def has_unsaved_work(self) -> bool:
        """Whether it holds a commit, a change or a file, other than an ignored one, that may exist nowhere else."""
        self.is_as_saved = False
        if not self.usage.branch or not self.path.is_dir():
            return False
        checkout = self.checkout
        if checkout.unfinished() or checkout.merge_heads() or not (self.path / ".git").is_file():
            return True
        self.is_as_saved = self._is_as_saved()
        if self.is_as_saved:
            return False
        head = checkout.head()
        if head and head != self.usage.head and checkout.git.text("rev-list", "-1", head, "--not", "--branches", "--"):
            return True
        checkout.reveal(entries := checkout.unusual_entries())
        return bool(
            checkout.has_tracked_changes() or self.new_files(checkout.untracked()) or self.submodules_with_work(entries)
        )

    def _is_as_saved(self) -> bool:
        """A quicker look, which is enough while git has not been used here since the save."""
        with suppress(FileNotFoundError):
            if self.usage.leftovers is not None and self.usage.stamp == self.checkout.stamp():
                found, known = self.checkout.untracked_if_unedited(), {*self.usage.leftovers, *self.prepared.entries}
                return found is not None and known.issuperset(found) and not self.new_files(found)
        return False

    def _remove_folder(self) -> None:
        self._file("prepared").unlink(missing_ok=True)
        remove(self.spare)
        remove(self.path)
        self.repository.forget_worktree(self.path)
        for cached in ("checkout", "prepared"):
            vars(self).pop(cached, None)

    def _try_lock(self) -> bool:
        with suppress(Timeout):
            self._lock.acquire(blocking=False)
        self.usage = self._read_usage()
        if self._lock.is_locked and self.usage.running and any(map(_is_a_runs_command, self.processes())):
            self.unlock()
        return self._lock.is_locked

    def _read_usage(self) -> Usage:
        if usage := read_record(Usage, self._file("usage")):
            return usage
        if not self.path.exists():
            return Usage()
        # Nothing is known of it, so nothing in it may be discarded. tam 2 named its worktrees for their branches.
        branch = PREFIX + self.path.name
        return Usage(branch if task_id_of(branch) else f"{PREFIX}unsaved-{self.path.name}", kept=True)

    def _file(self, kind: str) -> Path:
        return self.path.parents[2] / "worktree-records" / self.path.parent.name / f"{self.path.name}.{kind}"


def _is_a_runs_command(process: psutil.Process) -> bool:
    try:
        return "TAM_PORT" in process.environ()
    except psutil.Error:
        return False
