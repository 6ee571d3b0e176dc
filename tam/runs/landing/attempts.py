"""What an attempt starts from, what its agent is told about that, and how its work is handed in."""

import time
from typing import NamedTuple

from tam.engine.request import Work
from tam.git.diffs import changed_paths
from tam.git.history import commits
from tam.git.merges import merge
from tam.git.moving import listed, overlap
from tam.runs.landing.events import Reporter
from tam.runs.landing.messages import account_of
from tam.runs.landing.results import MOST_PATHS
from tam.runs.landing.target import Target
from tam.runs.landing.upkeep import Upkeep
from tam.service import Session, landings
from tam.service.queries.landings import Details, Landing

_COMMITS_SEARCHED = 500
_COMMITS_NAMED = 10


class Start(NamedTuple):
    """A task's worktree is its branch, with all of these merged in."""

    tip: str
    resume: str | None  # earlier work that the branch may lack here
    briefing: str  # Markdown for the agent, if others' work is in its way


class Attempts:
    """Any thread may use it."""

    def __init__(self, session: Session, target: Target, upkeep: Upkeep, report: Reporter, *, checked: bool) -> None:
        self._session = session
        self._target = target
        self._repo = target.repo
        self._upkeep = upkeep
        self._report = report
        self._checked = checked
        self._began: dict[int, float] = {}

    def start(self, task_id: int, branch: str) -> Start:
        """What a task's attempt starts from: the target as it is now, with the user's latest commits."""
        self._upkeep.keep_up()
        tip, returned = self._target.tip(), self._returned(task_id)
        if returned:
            self._target.fetch_work(returned.branch, returned.commit_id)
        earlier = [returned and self._repo.resolve(returned.commit_id), self._target.fetch_work(branch)]
        resume = self._newest(earlier)
        work = self._newest([resume, self._repo.tip(branch)])
        self._began[task_id] = time.monotonic()
        return Start(tip, resume, self._briefing(tip, work, returned) if work else "")

    def publish(self, branch: str, commit: str) -> None:
        """Let the other machines see an attempt's commit. If that fails, this one can still land it."""
        if refusal := self._target.publish(branch, commit):
            self._report("landing_waits", None, f"{branch} is only on this machine: {refusal}")

    def work(self, task_id: int, branch: str, commit: str, base: str, *, review: bool) -> Work:
        """The work to hand in. Accepted work that was sent back needs no new review if only its conflicts changed."""
        before = self._returned(task_id)
        details = before.details.copy() if before else Details()
        paths = changed_paths(self._repo, base, commit)
        details.pop("paths", None)
        if len(paths) <= MOST_PATHS:
            details["paths"] = paths
        if began := self._began.pop(task_id, None):
            details["resolving_seconds" if "returns" in details else "work_seconds"] = round(
                time.monotonic() - began, 3
            )
        was_accepted = before is not None and before.accepted
        stands = bool(before and was_accepted and self._checked and self._only_resolves(before, base, commit))
        queued = stands or not (review or was_accepted)
        return Work(str(self._repo.root), branch, commit, base, self._target.name, queued, stands, dict(details))

    def _returned(self, task_id: int) -> Landing | None:
        landing = landings.get(self._session, task_id)
        return landing if landing and landing.state == "returned" else None

    def _only_resolves(self, accepted: Landing, base: str, commit: str) -> bool:
        if not self._repo.resolve(accepted.commit_id):
            return False
        merged = merge(self._repo, base, accepted.commit_id)
        return set(changed_paths(self._repo, merged.tree, commit)) <= set(merged.conflicts)

    def _newest(self, candidates: list[str | None]) -> str | None:
        """The first of these commits, or a later one that continues it."""
        newest = None
        for commit in filter(None, candidates):
            if newest is None or self._repo.is_ancestor(newest, commit):
                newest = commit
        return newest

    def _briefing(self, tip: str, work: str, returned: Landing | None) -> str:
        name, base = self._target.name, self._repo.merge_base(tip, work)
        if base in (None, tip, work):
            return ""
        conflicts = merge(self._repo, tip, work).conflicts
        if not conflicts and not (returned and "returns" in returned.details):
            return ""
        since = ("--first-parent", f"--max-count={_COMMITS_SEARCHED}", tip, f"^{work}")
        others = commits(self._repo, *since, paths=True)
        own = "The user's branch" if returned and "follows" in returned.details else "Your earlier work on this task"
        if conflicts:
            others = [each for each in others if overlap(each.paths, conflicts)]
            opening = (
                f"{own} conflicts with what has reached {name} since, in: "
                f"{listed(conflicts, 50)}. The merge is under way in your worktree. Resolve each conflict so that "
                "what both sides meant is kept, and change no more than that needs. The other side is:"
            )
        else:
            opening = (
                f"{own} was sent back because of what has reached {name} since. That is now "
                "merged into your worktree. Make the two work together. The other side is:"
            )
        more = [f"- And {len(others) - _COMMITS_NAMED} earlier commits"] if len(others) > _COMMITS_NAMED else []
        return "\n".join([opening, "", *map(account_of, others[:_COMMITS_NAMED]), *more])
