"""What came of an attempt, and the rules for work that an agent has finished. Pure."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tam.git.moving import listed
from tam.runs.clients import Outage
from tam.runs.commands import Finished
from tam.runs.output import with_output
from tam.runs.retries import same_failure
from tam.runs.workspace import Checked, Delivery

Kind = Literal[
    "delivered",  # it is on the board already
    "failed",
    "outage",
    "hung",  # a client went silent, which is seldom the task's doing
    "unpaid",  # a client stopped at its share of the budget
    "refused",  # the work could not all be committed
    "asked",
    "split",  # the task gained a dependency or a child
    "stopped",  # from outside, or by the agent's own write to the board
    "impossible",  # this task cannot succeed without a person
    "broken",  # no task could succeed
]
Suspect = Literal["agent", "check", "hook", "set-up"]

HOW_TO_PREPARE = "If it needs files that git ignores, such as .env or node_modules, give --copy PATH or --setup CMD."


class Verdict(NamedTuple):
    kind: Kind
    cause: str
    output: str = ""
    suspect: Suspect | None = None  # what may be at fault, in the task's place
    delivery: Delivery | None = None
    plain_success: bool = False
    outage: Outage | None = None
    cannot_run: bool = False  # the suspect found no program

    @property
    def text(self) -> str:
        return with_output(self.cause, self.output)


def failed_check(cause: str, output: str, without_work: Finished | None, ignored: Sequence[str] = ()) -> Verdict:
    """The verdict on a check that failed. It is suspect if it fails just the same without the work."""
    is_suspect = without_work and not without_work.passed and same_failure(output, without_work.output)
    if ignored:
        cause += f" in a clean checkout, which lacks the ignored files that the agent made ({listed(ignored)})"
    return Verdict("failed", cause, output, suspect="check" if is_suspect else None)


def stands_without_change(checked: Checked | None, *, said_done: bool, is_parent: bool) -> bool:
    """Whether an attempt that changed no file, and failed no check, completes its task."""
    made_it_pass = bool(checked and checked.without_work and not checked.without_work.passed)
    return said_done or is_parent or made_it_pass


def advice(suspect: Suspect, *, in_worktrees: bool) -> str:
    """What a person can do about failures that are not the tasks' own."""
    if suspect == "agent":
        return "The agent fails whatever its task, so the fault may be the agent's: is it logged in?"
    if suspect == "set-up":
        return "The set-up or git fails whatever the task."
    skip = " --no-hooks skips it." if suspect == "hook" else ""
    what = "pre-commit hook" if suspect == "hook" else "check"
    return f"The {what} fails in the same way without the tasks' work. {HOW_TO_PREPARE * in_worktrees}{skip}".strip()
