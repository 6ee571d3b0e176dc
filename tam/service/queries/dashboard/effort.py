"""What the attempts at a task have taken, and when its agent was last heard."""

from collections.abc import Iterable
from typing import NamedTuple

from peewee import Case, fn

from tam.engine.task import TaskRow
from tam.store import Tx
from tam.store.models import Event
from tam.store.models.attempts import Attempt
from tam.store.statement import Dialect, Query, statement
from tam.times import seconds_of


class Effort(NamedTuple):
    """The totals of a task's attempts. What no attempt reported is None."""

    seconds: int = 0  # of the attempts that have ended
    cost_usd: float | None = None
    tokens: int | None = None
    started: int | None = None  # of the attempt under way
    heard: float | None = None  # in that attempt
    outcome: str | None = None  # of the latest that has ended

    def at_work(self, now: float) -> float:
        """Add up the seconds of all the attempts, with the one under way."""
        return self.seconds + (now - self.started if self.started else 0)


@statement
def _totals(dialect: Dialect) -> Query:
    # A runner renews its agent's lease, so those heartbeats are not the agent's voice.
    own_voice = (Event.actor == Attempt.agent) & (Attempt.run_id.is_null() | (Event.event != "heartbeat"))
    wrote = Event.select(Event.created).where(Event.task_id == Attempt.task_id, own_voice)
    of_open = (Attempt.started, Attempt.heard, wrote.order_by(Event.id.desc()).limit(1))
    ended = Attempt.alias("ended_attempt")
    outcome = ended.select(ended.outcome).where(ended.task_id == Attempt.task_id, ended.ended.is_null(False))
    outcome = outcome.order_by(ended.number.desc()).limit(1)
    query = Attempt.select(
        Attempt.task_id,
        *map(fn.SUM, (Attempt.ended - Attempt.started, Attempt.cost_usd, Attempt.tokens)),
        *(fn.MAX(Case(None, [(Attempt.ended.is_null(), column)])) for column in of_open),
        outcome,
    )
    return query.where(dialect.one_of(Attempt.task_id, "ids")).group_by(Attempt.task_id)


def efforts_of(tx: Tx, tasks: Iterable[TaskRow]) -> dict[int, Effort]:
    """Read the effort of each of these tasks that has had an attempt."""
    ids = [task.id for task in tasks if task.attempt]
    efforts = {}
    for task_id, seconds, cost, tokens, started, output, wrote, outcome in tx.rows(_totals(), ids=ids) if ids else ():
        heard = started and max(started, output or 0, stored_seconds(wrote))
        efforts[task_id] = Effort(int(seconds or 0), cost, tokens and int(tokens), started, heard, outcome)
    return efforts


def stored_seconds(stored: str) -> float:
    """Read an event's time, or give 0 if it cannot be read; `tam doctor` reports those."""
    try:
        return seconds_of(stored)
    except (ValueError, TypeError):
        return 0.0
