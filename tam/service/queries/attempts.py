"""Reading the record of attempts."""

import json
from typing import NamedTuple, TypedDict

from tam.engine.attempts import CheckResult, HandedIn
from tam.store import Tx
from tam.store.base import Row
from tam.store.models.attempts import Attempt
from tam.store.statement import Columns, Dialect, Param, Query, Select, statement
from tam.times import iso_at


class AttemptReply(TypedDict):
    number: int
    agent: str
    run: int | None
    started: str
    ended: str | None
    outcome: str | None
    summary: str | None
    branch: str | None
    base: str | None
    commit: str | None
    check: CheckResult | None
    tokens: int | None
    cost_usd: float | None
    session: str | None


class AttemptRow(NamedTuple):
    """One stored attempt. Times are Unix seconds."""

    task_id: int
    number: int
    agent: str
    run_id: int | None
    started: int
    ended: int | None
    outcome: str | None
    summary: str | None
    branch: str | None
    base: str | None
    commit_id: str | None
    tokens: int | None
    cost_usd: float | None
    session: str | None
    log: str | None
    heard: int | None
    silent_since: int | None
    check_result: CheckResult | None
    handed_in: HandedIn | None

    def as_data(self) -> AttemptReply:
        return {
            "number": self.number,
            "agent": self.agent,
            "run": self.run_id,
            "started": iso_at(self.started),
            "ended": None if self.ended is None else iso_at(self.ended),
            "outcome": self.outcome,
            "summary": self.summary,
            "branch": self.branch,
            "base": self.base,
            "commit": self.commit_id,
            "check": self.check_result,
            "tokens": self.tokens,
            "cost_usd": self.cost_usd,
            "session": self.session,
        }


def select_attempts() -> Select:
    """A query whose rows `attempt_of` reads."""
    return Attempt.select(Columns(Attempt, AttemptRow._fields))


def attempt_of(row: Row) -> AttemptRow:
    return AttemptRow._make((*row[:-2], *(text and json.loads(text) for text in row[-2:])))


@statement
def _of_task(_: Dialect, one: bool) -> Query:
    query = select_attempts().where(Attempt.task_id == Param("id")).order_by(Attempt.number)
    return query.where(Attempt.number == Param("number")) if one else query


def attempts_of(tx: Tx, task_id: int, number: int | None = None) -> list[AttemptRow]:
    """A task's attempts, oldest first, or only the one with this number."""
    return list(map(attempt_of, tx.rows(_of_task(number is not None), id=task_id, number=number)))
