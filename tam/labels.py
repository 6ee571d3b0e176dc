"""The marks and words that every front end uses for states, for spending, and for what needs attention."""

from typing import Literal, NamedTuple

from tam.rules import State
from tam.text import counted

STATE_MARKS: dict[State, str] = {
    "planned": "○",
    "prepared": "◌",
    "assigned": "◐",
    "in_progress": "●",
    "submitted": "◆",
    "completed": "✓",
    "revision": "↺",
    "blocked": "■",
    "cancelled": "✗",
}
NEEDS_YOU = "▲"

Reason = Literal[
    "submitted", "revision", "blocked", "lease_lapsed", "not_acknowledged", "waits_on_cancelled",
    "question", "empty_group", "silent", "not_landed", "run_stopped",
]  # fmt: skip


class ReasonLabel(NamedTuple):
    """What happened, and the command to start from. `{}` stands for the id of the task or run."""

    words: str
    command: str


REASONS: dict[Reason, ReasonLabel] = {
    "submitted": ReasonLabel("awaits review", "tam task show {}"),
    "revision": ReasonLabel("was sent back", "tam task reopen {}"),
    "blocked": ReasonLabel("is blocked", "tam task show {}"),
    "lease_lapsed": ReasonLabel("has a lapsed lease", "tam task release {} --force"),
    "not_acknowledged": ReasonLabel("was not acknowledged", "tam task release {} --force"),
    "waits_on_cancelled": ReasonLabel("waits for a cancelled task", "tam task show {}"),
    "question": ReasonLabel("has a question", 'tam task answer {} "TEXT"'),
    "empty_group": ReasonLabel("is a group with no work", "tam task show {}"),
    "silent": ReasonLabel("has a silent agent", "tam task log {}"),
    "not_landed": ReasonLabel("has not landed", "tam land"),
    "run_stopped": ReasonLabel("stopped early", "tam runs"),
}


def money(dollars: float) -> str:
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def spent(tokens: int | None, cost_usd: float | None) -> str:
    """Put what is known of an agent's spending, such as `1,200 tokens, $0.42`."""
    known = ("" if tokens is None else counted(tokens, "token"), "" if cost_usd is None else money(cost_usd))
    return ", ".join(filter(None, known))
