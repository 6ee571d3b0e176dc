"""Where agents work and how their work is checked and delivered: the interface that both kinds of run share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple

from tam.errors import TamError
from tam.runs.commands import Finished, Stop
from tam.runs.held_task import HeldTask
from tam.runs.output import Output
from tam.service import Session
from tam.service.actions import ActionReply

Delivery = Literal["completed", "submitted", "queued"]


class Broken(TamError):
    """No task can succeed until a person mends something, such as the set-up or the check."""


class Work(NamedTuple):
    """What an attempt left."""

    changed: bool | None  # whether the task has any change to a file; None outside a git repository
    commit: str | None = None
    base: str | None = None
    refusal: str | None = None  # why it could not all be committed
    unresolved: bool = False  # that is because a merge is still under way
    hook_output: str | None = None  # or because the pre-commit hook objected
    notes: tuple[str, ...] = ()  # for its summary
    ignored: tuple[str, ...] = ()  # files that it made, and that git leaves out
    progressed: bool = False  # this very attempt changed a file


class AttemptFolder(NamedTuple):
    """A folder that is ready for one attempt."""

    folder: Path
    env: Mapping[str, str]
    briefing: str  # what the agent must see to first, such as a conflict
    save: Callable[[str], Work]  # takes a commit message; call it once the agent's processes have ended


class Result(NamedTuple):
    """What is said of finished work."""

    summary: str
    deliverables: list[str]
    review: bool


class Checked(NamedTuple):
    """A run of the check, and how that ends without the attempt's work, if that is known."""

    result: Finished
    without_work: Finished | None


class Obstacle(NamedTuple):
    """Why a task that is ready on the board cannot start here."""

    words: str
    passing: bool  # it clears without a person


def cannot_run(check: str, result: Finished) -> str:
    """Why a check's trial stops the run, in words."""
    what = "cannot run: it " * (not result.words.startswith("could not")) + result.words
    return f"the check `{check}` {what}" + f":\n{result.output}" * bool(result.output)


class Workspace(ABC):
    """Gives attempts their folders, and checks and delivers their work. Any thread may call it."""

    target: str | None = None  # the branch that work lands on; the merge queue then runs the check
    warnings: Sequence[str] = ()  # for the user, as the run begins

    @abstractmethod
    def try_out(self, log: Output) -> None:
        """Run the set-up and the check before any agent is paid for. Raises `Broken`."""

    @abstractmethod
    def open(self, hold: HeldTask, log: Output) -> AbstractContextManager[AttemptFolder]: ...

    @abstractmethod
    def check(self, hold: HeldTask, work: Work, log: Output, stop: Stop) -> Checked: ...

    @abstractmethod
    def deliver(self, hold: HeldTask, work: Work, result: Result) -> Delivery: ...

    def branch(self, hold: HeldTask) -> str | None:
        return None

    def obstacle(self, task_id: int) -> Obstacle | None:
        return None

    def claim(self, worker: Session, task_id: int, claim: Callable[[Session], ActionReply]) -> ActionReply:
        """Claim a task that has just been found to have no obstacle. Raises `Conflict` if one has come."""
        return claim(worker)

    def keep(self, hold: HeldTask, work: Work) -> None:
        """Let the next attempt, on any machine, go on from work that is not delivered."""
        return

    def save_abandoned(self) -> None:
        """Save what dead runners' agents left, so that the next attempt, on any machine, goes on from it."""
        return

    def clean_up(self) -> None:
        """Remove what nothing needs any more."""
        return

    def hook_failure(self, log: Output) -> str | None:
        """What the pre-commit hook says against a commit with no work in it."""
        return None

    @property
    def fails_without_work(self) -> bool:
        """Whether the check has been seen to fail on the target itself."""
        return False

    @property
    def is_landing(self) -> bool:
        """Whether work that was delivered is being checked or landed."""
        return False

    @property
    def is_busy(self) -> bool:
        """Whether work that was delivered may still land without a person, perhaps after another attempt."""
        return False

    @property
    def fault(self) -> str | None:
        """Why no more work can land."""
        return None
