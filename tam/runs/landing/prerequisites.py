"""Finds out whether the target holds the work of all that a task waited for."""

from tam.engine.request import Work
from tam.engine.task import TaskRow
from tam.git.history import commits
from tam.git.squashes import find_squashed
from tam.runs.landing.target import Target
from tam.runs.workspace import Obstacle
from tam.runs.worktrees.branches import branch_name, last_commit
from tam.service import Session, landings
from tam.service.queries.landings import Landing
from tam.service.queries.prerequisites import Prerequisite, prerequisites
from tam.times import iso


class Prerequisites:
    def __init__(self, session: Session, target: Target) -> None:
        self._session = session
        self._target = target
        self._repo = target.repo

    def of(self, task_id: int) -> list[Prerequisite]:
        """The completed tasks with work in git that a task waited for."""

        def has_branch(task: TaskRow) -> bool:
            return bool(task.attempt and last_commit(self._repo, _branch_of(task)))

        found = self._session.read(lambda tx: prerequisites(tx, task_id, has_branch))
        return [each for each in found if each.task.state == "completed"]

    def missing(self, tip: str, needed: list[Prerequisite]) -> Obstacle | None:
        """What `tip` lacks. Branches that were completed before tam had a queue are queued."""
        work = {each.landing.commit_id for each in needed if each.landing}
        absent, beyond = self._target.lacking(tip, work)
        obstacles = []
        for task, landing in needed:
            if landing and landing.state == "waiting":
                words = f"the work of task {task.id} has not landed yet"
                obstacles.append(Obstacle(f"{words}: {landing.why}" if landing.why else words, not landing.why))
            elif not (landing and landing.state == "landed"):
                obstacles += filter(None, [self._left_on_branch(tip, task, landing)])
            elif landing.commit_id in absent | beyond and not self._was_squashed(tip, landing, absent):
                there = f"{landing.target} in {landing.repository}"
                words = f"the work of task {task.id} landed on {there}, and is not on {self._target.name} here"
                obstacles.append(Obstacle(f"{words}. Merge {landing.commit_id[:12]} in, {_or_else(task)}", False))
        lasting = [each.words for each in obstacles if not each.passing]
        if lasting:
            return Obstacle("; ".join(lasting[:3]) + (f"; and {len(lasting) - 3} more" * (len(lasting) > 3)), False)
        return obstacles[0] if obstacles else None

    def _was_squashed(self, tip: str, landing: Landing, absent: set[str]) -> bool:
        if landing.commit_id not in absent and self._target.squashed(tip, landing.commit_id):
            return True
        # A squash that was made elsewhere is known only by its message. The title and date rule out other boards.
        later = (f"--since=@{landing.since + 1}", "--all-match", f"--grep={landing.title}")
        return self._mentions(tip, f"--grep={landing.commit_id}") or any(
            f"Tam-Task: {landing.task_id}" in map(str.strip, commit.message.split("\n"))
            for commit in commits(self._repo, "--fixed-strings", *later, "--grep=Tam-Task: ", tip)
        )

    def _left_on_branch(self, tip: str, task: TaskRow, landing: Landing | None) -> Obstacle | None:
        """For a task that was completed with nothing handed in to land."""
        name, branch = self._target.name, landing.branch if landing else _branch_of(task)
        before_queue = landing is None and task.run_id is None
        if (commit := last_commit(self._repo, branch)) is None:
            saved_as = ("--all-match", f"--grep={task.title}", f"--grep=Task {task.id}, attempt ")
            if not before_queue or self._mentions(tip, f"--grep={branch}") or self._mentions(tip, *saved_as):
                return None
            words = f"the work of task {task.id} was left on the branch {branch}, which is not here, nor on {name}"
            return Obstacle(f"{words} unless squashed. Fetch that branch, {_or_else(task)}", False)
        base = self._repo.merge_base(tip, commit)
        if base and self._repo.tree(base) == self._repo.tree(commit):
            return None
        if find_squashed(self._repo, commit, tip) == commit:
            return None
        if before_queue:
            landings.adopt(self._session, task.id, Work(str(self._repo.root), branch, commit, base, name))
            return Obstacle(f"the work of task {task.id} has not landed yet", True)
        words = f"task {task.id} was completed, but {branch} has work that is not on {name}"
        return Obstacle(f"{words}. Merge or delete that branch, {_or_else(task)}", False)

    def _mentions(self, tip: str, *search: str) -> bool:
        return bool(commits(self._repo, "--max-count=1", "--fixed-strings", *search, tip))


def _branch_of(task: TaskRow) -> str:
    return branch_name(task.id, iso(task.created))


def _or_else(task: TaskRow) -> str:
    return f"reopen task {task.id}, or remove the dependency"
