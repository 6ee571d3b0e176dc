"""Removes the worktrees, branches and logs that nothing needs, and says what it kept and why."""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from tam.engine.guards import check_leader
from tam.git.command import GitFailed, GitInterrupted
from tam.git.merges import has_all_of
from tam.git.repository import Repository
from tam.git.squashes import merged_commits
from tam.runs.logs import logs_folder
from tam.runs.worktrees.branches import CLEANED, PREFIX, Screened, branch_name, task_id_of
from tam.runs.worktrees.taking import may_hold_work
from tam.runs.worktrees.worktree import CHECK, WORKER, Worktree, tams_worktrees, worktrees_folder
from tam.service.core.session import Session
from tam.service.queries.task_progress import Progress, progress_of

LOG_DAYS = 14
Kind = Literal["worktree", "branch", "log"]
_UNFINISHED = "the task is not finished"
_TASK_LOG = re.compile(r"task-(\d{1,18})\.")


class Removed(TypedDict):
    kind: Kind
    name: str


class Kept(Removed):
    reason: str


class CleanReport(TypedDict):
    dry_run: bool
    removed: list[Removed]
    kept: list[Kept]


class _Verdict(NamedTuple):
    kind: Kind
    name: str
    kept_because: str | None


def clean(
    session: Session, repository: Repository | None, *, dry_run: bool = False, log_days: int = LOG_DAYS
) -> CleanReport:
    """Clean the board's logs, and a repository if one is given. It is safe while runs are going."""
    verdicts = list(_Cleaner(session, repository, dry_run).clean()) if repository else []
    verdicts += _clean_logs(session, dry_run, log_days)
    return {
        "dry_run": dry_run,
        "removed": [{"kind": kind, "name": name} for kind, name, reason in verdicts if not reason],
        "kept": [{"kind": kind, "name": name, "reason": reason} for kind, name, reason in verdicts if reason],
    }


def clean_here(session: Session, *, dry_run: bool, log_days: int | None) -> CleanReport:
    """Clean the repository that a leader is in, if they are in one."""
    check_leader(session.caller, "clean")
    folder = session.settings.folder.resolve()
    is_in_repository = any((each / ".git").exists() for each in (folder, *folder.parents))
    repository = Repository(folder) if is_in_repository else None
    return clean(session, repository, dry_run=dry_run, log_days=LOG_DAYS if log_days is None else log_days)


class _Cleaner:
    def __init__(self, session: Session, repository: Repository, dry_run: bool) -> None:
        self._repository, self._home, self._dry_run = repository, session.settings.home, dry_run
        self._branches = repository.branches()
        ids = set(filter(None, map(task_id_of, self._branches)))
        self._tasks: dict[str | None, Progress] = {
            branch_name(id, task.created): task for id, task in progress_of(session, ids).items()
        }

    def clean(self) -> Iterator[_Verdict]:
        gone, needed = set(), set()
        for worktree in self._worktrees():
            try:
                reason = self._clean_worktree(worktree)
            except GitInterrupted:
                raise
            except (GitFailed, OSError) as error:
                reason = f"cannot be removed: {error}"
            if not reason:
                gone.add(worktree.path)
            elif worktree.usage.kept:
                needed.add(worktree.usage.branch)
            yield _Verdict("worktree", str(worktree.path), reason)
        needed |= {each.branch for each in self._repository.worktrees() if each.path not in gone}
        yield from self._clean_branches(needed)

    def _worktrees(self) -> list[Worktree]:
        listed = tams_worktrees(self._repository, self._home)
        folders = set(worktrees_folder(self._repository, self._home).glob("*/")) - {each.path for each in listed}
        return listed + [Worktree(self._repository, folder) for folder in sorted(folders)]

    def _clean_worktree(self, worktree: Worktree) -> str | None:
        with worktree.locked() as is_mine:
            if not is_mine or worktree.is_in_a_pool():
                return "in use by a run"
            usage, task = worktree.usage, self._tasks.get(worktree.usage.branch)
            if usage.kept and worktree.path.exists() and not worktree.exists():
                return "not a worktree that git knows; look inside before you delete it"
            is_unscreened = usage.start and self._branches.get(usage.branch or "") not in (usage.start, None)
            if may_hold_work(worktree) or (is_unscreened and task and not task.is_over):
                return f"some work is not saved on {usage.branch}"
            if worktree.path.exists():
                if task and not task.is_over and not worktree.path.name.startswith((WORKER, CHECK)):
                    return _UNFINISHED
                if any(worktree.processes()):
                    return "in use as a process's working folder"
            if not self._dry_run:
                worktree.remove()
        return None

    def _clean_branches(self, needed: set[str | None]) -> Iterator[_Verdict]:
        ours = {name: commit for name, commit in self._branches.items() if task_id_of(name)}
        unfinished = {name for name, task in self._tasks.items() if not task.is_over}
        unmerged = self._unmerged({name: ours[name] for name in ours.keys() - unfinished - needed})
        for name in sorted(ours, key=lambda name: (task_id_of(name), name)):
            if name in unfinished:
                yield _Verdict("branch", name, _UNFINISHED)
            elif name in needed:
                yield _Verdict("branch", name, "in use by a worktree")
            elif name in unmerged:
                yield _Verdict("branch", name, "the work is in no branch of yours")
            else:
                yield _Verdict("branch", name, None if self._dry_run else self._delete(name, ours[name]))

    def _delete(self, name: str, commit: str) -> str | None:
        try:
            if not self._has_landed(name):
                # The board has no commit for this work, and a task that depends on it must be able to find it.
                self._repository.git.run("update-ref", CLEANED + name.removeprefix(PREFIX), commit)
            self._repository.delete_branch(name, commit)
            Screened(self._repository, name).forget()
        except GitFailed as error:
            return error.message
        return None

    def _unmerged(self, branches: dict[str, str]) -> set[str]:
        """The branches whose work the user's branches lack, even squashed or rebased."""
        if not branches:
            return set()
        repository = self._repository
        users = {name: commit for name, commit in self._branches.items() if not name.startswith(PREFIX)}
        # A squash is costly to find, so only the branches that tam has worked for are searched.
        current = repository.current_branch()
        searched = {tip for name, tip in users.items() if name == current or PREFIX + name in self._branches}
        holders = {*users.values(), *(commit for tip in searched for commit in merged_commits(repository, tip))}
        revisions = "".join(f"{each}\n" for each in (*branches.values(), *(f"^{holder}" for holder in holders)))
        lacking = set(repository.git.lines("rev-list", "--stdin", stdin=revisions.encode()))
        return {
            name
            for name, commit in branches.items()
            if commit in lacking
            and (self._has_landed(name) or not any(has_all_of(repository, tip, commit) for tip in searched))
        }

    def _has_landed(self, branch: str) -> bool:
        return branch in self._tasks and self._tasks[branch].has_landed


def _clean_logs(session: Session, dry_run: bool, days: int) -> Iterator[_Verdict]:
    logs = sorted(logs_folder(session.settings.home, session.settings.database).glob("*.log"))
    ids = {log: int(found[1]) for log in logs if (found := _TASK_LOG.match(log.name))}
    # The log of a run or a check has no task to say whether it is still being written.
    old = {log for log in logs if time.time() - _written(log) >= (days if log in ids else max(days, 1)) * 86_400}
    tasks = progress_of(session, {ids[log] for log in old & ids.keys()})
    for log in logs:
        if log not in old:
            yield _Verdict("log", str(log), "recent")
        elif (task := tasks.get(ids.get(log, 0))) and not task.is_over:
            yield _Verdict("log", str(log), _UNFINISHED)
        else:
            if not dry_run:
                log.unlink(missing_ok=True)
            yield _Verdict("log", str(log), None)


def _written(log: Path) -> float:
    try:
        return log.stat().st_mtime
    except FileNotFoundError:  # another run has just cleaned it
        return 0
