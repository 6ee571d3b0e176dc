"""The branch on which tasks' work lands, here or on a remote."""

import threading
import time
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise

from filelock import FileLock, Timeout

from tam.errors import Conflict, Invalid
from tam.git.command import GitFailed
from tam.git.diffs import is_branch_name
from tam.git.moving import CannotMove, advance
from tam.git.remotes import Remote
from tam.git.repository import Repository
from tam.git.squashes import merged_commits
from tam.runs.worktrees.branches import PREFIX

_LOCK_SECONDS = 10.0
_TRUNKS = {"main", "master", "trunk"}


def default_target(repo: Repository) -> str:
    """`tam/` and the name of the user's branch."""
    head = repo.head()
    branch = repo.current_branch() or next((each.branch for each in repo.worktrees() if each.path == repo.root), None)
    if branch is None:
        return f"{PREFIX}detached-{head[:7]}"
    return branch if branch.startswith(PREFIX) else PREFIX + branch


class Target:
    """Fixed when it is made, so the user may switch branches. Any thread may use it."""

    def __init__(
        self, repo: Repository, into: str | None = None, remote: str | None = None, hooks: bool = True
    ) -> None:
        self.repo = repo
        self.hooks = hooks
        self._first_commit: str | None = repo.head()
        self.name = default_target(repo) if into is None else into.removeprefix("refs/heads/")
        if not is_branch_name(repo, self.name):
            raise Invalid(f"'{self.name}' cannot be the name of a branch")
        if self.name.startswith(f"{PREFIX}task-") and not repo.tip(self.name.removeprefix(PREFIX)):
            raise Invalid(f"{self.name} is a task's branch; switch to your own, or name the target with --into")
        if repo.git.run("symbolic-ref", "--quiet", f"refs/heads/{self.name}", ok=None).status == 0:
            raise Invalid(f"{self.name} is another name for a branch; give --into the branch itself")
        repo.require_room_for(self.name)
        if below := list(repo.branches(f"{self.name}/")):
            raise Invalid(f"git cannot have a branch {self.name} beside {below[0]}; rename that, or use --into")
        self.remote = None if remote is None else Remote(repo, remote, hooks=hooks)
        self.users_branch = self.name.removeprefix(PREFIX) if self.name.startswith(PREFIX) else None
        self._lock = threading.RLock()
        self._fetched: tuple[float, str] | None = None
        self._squashed: tuple[str, list[str]] | None = None
        self.notice = None if into is None else self._notice_if_new()

    @property
    def followed(self) -> list[str]:
        """The local branches whose commits the target takes in. A run without the remote may have landed work here."""
        if self.users_branch is None:
            return []
        return [self.name, self.users_branch] if self.remote else [self.users_branch]

    def tip(self, max_age: float = 0.0) -> str:
        """The target's commit, which is created if need be. A remote's answer is reused for `max_age` seconds."""
        if self.remote is None:
            return self.repo.tip(self.name) or self._create()
        if (fetched := self._fetched) and time.monotonic() - fetched[0] < max_age:
            return fetched[1]
        with self._lock:
            return self._remote_is_at(self.remote.fetch(self.name) or self._create())

    def move(self, old: str, new: str) -> bool:
        """Move forward. Returns False if the target has moved meanwhile, and raises `CannotMove` if it is held up."""
        with self._lock:
            if self.remote is None:
                return self._advance(old, new)
            try:
                moved = self.remote.push(new, self.name)
            except GitFailed as error:
                raise CannotMove(error.message) from error
            finally:
                self._fetched = None
            if moved:
                self._remote_is_at(new)
            return moved

    def publish(self, branch: str, commit: str) -> str | None:
        """Put a task's commit on the remote, if there is one. Returns why that failed."""
        try:
            if self.remote and not self.remote.push(commit, branch):
                self.remote.push(commit, _spare_branch(branch, commit))
        except GitFailed as error:
            return error.message
        return None

    def fetch_work(self, branch: str, commit: str | None = None) -> str | None:
        """Fetch a task's branch and return its tip. With `commit`, fetch only if that is not here."""
        if not self.remote or (commit and self.repo.resolve(commit)) or not is_branch_name(self.repo, branch):
            return None
        tip = self.remote.fetch(branch)
        if commit and not self.repo.resolve(commit):
            self.remote.fetch(_spare_branch(branch, commit))
        return tip

    def lacking(self, tip: str, commits: Collection[str]) -> tuple[set[str], set[str]]:
        """Of these commits, those that this clone does not have, and those that it has but `tip` does not."""
        if not commits:
            return set(), set()
        asked = "".join(f"{commit}\n" for commit in commits).encode()
        kinds = (line.split() for line in self.repo.git.lines("cat-file", "--batch-check", stdin=asked))
        here = {commit for commit, kind, *_ in kinds if kind == "commit"}
        beyond = "".join(f"{commit}\n" for commit in (*here, f"^{tip}")).encode()
        return set(commits) - here, here.intersection(self.repo.git.lines("rev-list", "--stdin", stdin=beyond))

    def squashed(self, tip: str, commit: str) -> bool:
        """Whether a landed commit that `tip` does not descend from was squashed or rebased into it."""
        if self._squashed is None or self._squashed[0] != tip:
            self._squashed = tip, merged_commits(self.repo, tip)[1:]
        return any(self.repo.is_ancestor(commit, squashed) for squashed in self._squashed[1])

    def _notice_if_new(self) -> str | None:
        """What to tell a user who has named a branch that is nowhere. Raises `Invalid` if they surely meant another."""
        repo, name = self.repo, self.name
        if self.users_branch or repo.tip(name) or self._on_a_remote() or (self.remote and self.remote.fetch(name)):
            return None
        meant = [name.partition("/")[2]] if "/" in name and repo.resolve(f"refs/remotes/{name}") else []
        if meant := meant or [other for other in repo.branches() if _is_slip_for(name, other)]:
            advice = f"give --into {meant[0]}, or make it first with `git branch {name}`"
            raise Invalid(f"there is no branch {name}, but there is {meant[0]}; {advice}")
        return f"There was no branch {name}, so it is made from {repo.current_branch() or 'HEAD'}. Work lands there."

    def _on_a_remote(self) -> str | None:
        """The commit of the branch of this name, if just one remote is known to have it."""
        theirs = self.repo.git.lines("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{self.name}")
        return theirs[0] if len(theirs) == 1 else None

    def _advance(self, old: str, new: str) -> bool:
        # Git updates a checkout and its branch in two steps, and another tam must not come between them.
        try:
            with FileLock(self.repo.common_dir / "tam-landing.lock", timeout=_LOCK_SECONDS):
                return advance(self.repo, self.name, old, new)
        except Timeout as error:
            raise CannotMove(f"another tam is moving a branch in {self.repo.root}") from error

    def _create(self) -> str:
        with self._lock:
            start = self.repo.tip(self.name) or self._starting_point()
            self._first_commit = None
            if self.remote:
                self.remote.push(start, self.name)
                return self.remote.fetch(self.name) or start
            try:
                self.repo.move_branch(self.name, start, None)
            except GitFailed:
                if not self.repo.tip(self.name):  # or another process has made it
                    raise
            return self.repo.tip(self.name) or start

    def _starting_point(self) -> str:
        if self.users_branch and (commit := self.repo.tip(self.users_branch)):
            return commit
        # As `git switch` does, take a branch that only a remote has.
        if commit := self._on_a_remote() or self._first_commit:
            return commit
        raise Conflict(f"the target {self.name} has been deleted")

    def _remote_is_at(self, tip: str) -> str:
        """Note the remote's tip, and bring the local branch up to it if nothing is in the way."""
        self._fetched, self._first_commit = (time.monotonic(), tip), None
        local = self.repo.tip(self.name)
        with suppress(CannotMove, GitFailed):
            if local is None:
                self.repo.move_branch(self.name, tip, None)
            elif local != tip and self.repo.is_ancestor(local, tip):
                self._advance(local, tip)
        return tip


def _is_slip_for(name: str, other: str) -> bool:
    """Whether two names are both a trunk's, or differ only in case or by a swap of two neighbouring letters."""
    name, other = name.lower(), other.lower()
    swaps = (name[:at] + b + a + name[at + 2 :] for at, (a, b) in enumerate(pairwise(name)) if (a + b).isalpha())
    return {name, other} <= _TRUNKS or other in (name, *swaps)


def _spare_branch(branch: str, commit: str) -> str:
    """Where a commit goes if its branch on the remote has other work, since no push is forced."""
    return f"{branch}-{commit[:8]}"
