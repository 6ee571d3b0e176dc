"""What a runner may do to the board beyond the operations that everyone has."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from tam.engine.attempts import CheckResult, update_attempt
from tam.engine.loading import load_tasks
from tam.engine.request import Request
from tam.engine.task import TaskRow
from tam.engine.transition import completed_child, transition
from tam.service.core.session import Session
from tam.store import Tx
from tam.store.index.filters import task_filter
from tam.store.index.ranges import first_picks
from tam.text import to_json


class AttemptFacts(TypedDict, total=False):
    """What a runner learns about an attempt."""

    outcome: str
    summary: str | None
    branch: str | None
    base: str | None
    commit_id: str | None
    check_result: CheckResult | None
    tokens: int | None
    cost_usd: float | None
    session: str | None
    log: str | None
    heard: int | None
    silent_since: int | None


def ready(session: Session, tags: Sequence[str], limit: int) -> list[TaskRow]:
    """What the caller could claim, in the order of `next`. Claiming a task's last lapsed lease blocks it."""

    def work(tx: Tx) -> list[TaskRow]:
        wanted = task_filter(tx, session.project(tx).id, session.caller.agent, tags=tags)
        return load_tasks(tx, first_picks(tx, wanted, wanted.candidates(last_leases=True), limit), long_text=False)

    return session.read(work)


def note_attempt(board: Session, task_id: int, number: int, /, **facts: Unpack[AttemptFacts]) -> None:
    """Add to an attempt's record. Ending the attempt sets its `outcome` and `summary`, so set those afterwards."""
    columns = {name: to_json(value) if isinstance(value, dict) else value for name, value in facts.items()}
    board.write(lambda tx: update_attempt(tx, task_id, number, **columns))


def has_completed_child(session: Session, task_id: int) -> bool:
    return bool(session.read(lambda tx: tx.rows(completed_child(), id=task_id)))


def block(session: Session, task_id: int, reason: str) -> TaskRow:
    """Stop an open task for a person, with no failure counted."""
    return _as_tam(session, task_id, Request("block", note=reason))


def excuse(session: Session, task_id: int, note: str) -> TaskRow:
    """Take back one failure that was not the task's own, and reopen the task if its failures blocked it."""
    return _as_tam(session, task_id, Request("excuse", note=note))


def _as_tam(session: Session, task_id: int, request: Request) -> TaskRow:
    caller = session.caller._replace(internal=True)
    return session.write(lambda tx: transition(tx, caller, session.task(tx, task_id), request)).task
