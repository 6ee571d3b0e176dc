"""Keeps the target up with the user's branch. A conflict between the two becomes a task."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from tam.engine.request import Work
from tam.errors import Conflict
from tam.git.moving import CannotMove, listed
from tam.git.squashes import remember_landed
from tam.runs.commands import Stop
from tam.runs.landing.checks import Checks
from tam.runs.landing.events import Reporter
from tam.runs.landing.following import CatchUp, catch_up, rewritten_commit
from tam.runs.landing.target import Target
from tam.runs.worktrees.branches import branch_name, short_digest
from tam.service import Session, landings
from tam.service.operations import review, tasks
from tam.service.queries.landings import Landing
from tam.text import clip


class Upkeep:
    """Any thread may use it."""

    def __init__(
        self, session: Session, target: Target, checks: Checks | None, report: Reporter, tags: Sequence[str], stop: Stop
    ) -> None:
        self._session = session
        self._target = target
        self._repo = target.repo
        self._checks = checks
        self._report = report
        self._tags = tags
        self._stop = stop
        self._lock = threading.Lock()
        self._handled: dict[str, tuple[str, list[int]]] = {}  # each branch's commit, and the merge tasks open then
        self._refusal: str | None = None

    def start_afresh(self) -> None:
        """If the target has only commits that the user has since amended or dropped, let it drop them too."""
        target, branch = self._target, self._target.users_branch
        tip, theirs = target.tip(), branch and self._repo.tip(branch)
        if not (branch and theirs) or theirs == tip or target.remote:
            return
        if rewritten_commit(self._repo, tip, branch, theirs) == tip and not self._repo.checkout_of(target.name):
            self._repo.move_branch(target.name, theirs, tip)

    def keep_up(self) -> None:
        """Take in whatever the user has committed since the last call."""
        with self._lock:
            for branch in self._target.followed:
                if (theirs := self._repo.tip(branch)) is None:
                    continue
                handled, open_before = self._handled.get(branch, (None, []))
                if handled == theirs and (not open_before or open_before == _ids(self._merge_tasks())):
                    continue
                try:
                    while not self._take_in(branch, theirs):
                        pass
                    self._handled[branch] = theirs, _ids(self._merge_tasks())
                except CannotMove as refusal:
                    if refusal.message != self._refusal:
                        self._report("landing_waits", None, f"{branch} cannot be merged in: {refusal.message}")
                    self._refusal = refusal.message

    def _take_in(self, branch: str, theirs: str) -> bool:
        """Returns False if the target moved meanwhile."""
        tip = self._target.tip(max_age=1.0)
        found = catch_up(self._repo, self._target.name, tip, branch, theirs)
        if found and (trouble := self._trouble(found, theirs)):
            if not self._merge_tasks():
                self._add_task(branch, theirs, found.source, trouble)
            return True
        if found and found.commit:
            if not self._target.move(tip, found.commit):
                return False
            if found.commit != theirs:
                remember_landed(self._repo, found.commit)
        for landing in self._merge_tasks():
            if landing.state == "returned" and landing.worked_for is None and self._repo.resolve(landing.commit_id):
                with suppress(Conflict):
                    if self._repo.is_ancestor(landing.details["follows"], self._target.tip(max_age=1.0)):
                        review.cancel(self._session, landing.task_id, f"{branch} has been merged in without it")
        return True

    def _trouble(self, found: CatchUp, theirs: str) -> str | None:
        """What needs an agent. A commit of the user's that fails the check by itself is taken as it is."""
        if found.commit is None:
            return f"They conflict in {listed(found.conflicts)}."
        if not (found.is_new and self._checks):
            return None
        for commit in (found.commit, theirs, found.commit):  # the last in case the check is flaky
            finished = self._checks.run_to_end(commit, self._stop)
            if finished.passed != (commit == theirs):
                return None
        return f"They merge cleanly, but the check then {finished.words}. Its output ended:\n\n{finished.output}"

    def _add_task(self, branch: str, theirs: str, source: str, trouble: str) -> None:
        name = self._target.name
        title = clip(f"Merge {branch} into {name}", 200)
        description = (
            f"The user's commits on {branch} cannot be merged into {name}, where the tasks' work lands. {trouble}\n\n"
            "The merge is under way in your worktree. Finish it so that what both sides meant is kept."
        )

        def add(together: Session) -> int | None:
            key = f"tam-merge-{short_digest(name)}-{theirs}"
            added = tasks.add(together, title, description, priority=1, tags=list(self._tags), idempotency_key=key)
            if added["deduplicated"]:
                return None
            task_id, created = added["task"]["id"], added["task"]["created"]
            work = Work(str(self._repo.root), branch_name(task_id, created), source, target=name)
            landings.start_with(together, task_id, work._replace(details={"follows": theirs}))
            return task_id

        task_id = self._session.together(add)
        if landing := task_id and landings.get(self._session, task_id):
            self._target.publish(landing.branch, source)
            self._report("merge_task", landing, trouble.partition("\n")[0])

    def _merge_tasks(self) -> list[Landing]:
        return landings.merge_tasks(self._session, self._target.name)


def _ids(found: Sequence[Landing]) -> list[int]:
    return [each.task_id for each in found]
