"""Which task comes next."""

from functools import reduce
from operator import add
from typing import Annotated

from peewee import SQL, Select

from tam.engine.guards import missing_agent
from tam.engine.loading import load_tasks
from tam.engine.task import Request
from tam.service.arguments import Lease, TagFilter, Wait
from tam.service.filters import (
    CANDIDATES,
    IN_PROJECT,
    LAST_CHANCE,
    Filter,
    Shape,
    first_lapse,
    state_counts,
    task_filter,
)
from tam.service.lifecycle import apply
from tam.service.operation import Data, operation
from tam.service.parameter import Arg
from tam.service.session import Session
from tam.service.shapes import task_data
from tam.store import Tx
from tam.store.models import LIVE, PICK_ORDER, RESERVED, Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import ACK_WITHIN, FINISHED, STATES


@statement
def _first_candidates(dialect: Dialect, shape: Shape, lock: str | None) -> Query:
    """Rows that sort in pick order: the caller's assignments, then priority, age and id."""
    parts = []
    for name in CANDIDATES:
        query = Task.select(SQL("0" if name == "assigned" else "1").alias("rank"), *PICK_ORDER)
        query = query.where(shape.candidates(dialect, name)).order_by(*PICK_ORDER).limit(Param("limit"))
        if lock:
            query = dialect.locked(query, Task, lock == "skip")
        elif name == "lapsed":
            query = query.where(~LAST_CHANCE)
        parts.append(Select([query.alias(name)], [SQL("*")]))
    return reduce(add, parts)


@statement
def _any_unfinished(dialect: Dialect, shape: Shape) -> Query:
    unfinished = LIVE & Task.state.in_([state for state in STATES if state not in FINISHED])
    return Task.select(Task.id).where(shape.where(dialect, unfinished)).limit(1)


@statement
def _any_fresh_assignment(_: Dialect) -> Query:
    fresh = RESERVED & (Task.since > Param("now") - ACK_WITHIN)
    return Task.select(Task.id).where(IN_PROJECT, fresh, Task.assigned_agent != Param("agent")).limit(1)


def upcoming(tx: Tx, wanted: Filter, limit: int, lock: str | None = None) -> list[int]:
    rows = tx.rows(_first_candidates(wanted.shape, lock), limit=limit, **wanted.values)
    return [row[-1] for row in sorted(rows)[:limit]]


@operation(
    "task.next",
    effect="write",
    tool="tam_task_next",
    examples=("tam task next", "tam task next --claim --wait 60 --agent ada --json"),
)
def next_task(
    session: Session,
    claim: Annotated[bool, Arg("Claim it in the same step")] = False,
    lease_seconds: Lease = None,
    tags: TagFilter = None,
    wait: Wait = 0,
) -> Data:
    """Find the next ready task; claim it to work on it. With none, the reply gives the reason.

    Your assignments come first, then priority, then age. The reason is all_done, no_match (the tags
    exclude all the rest), held (agents are at work, so more may come) or needs_human.
    """
    if claim and session.caller.agent is None:
        raise missing_agent("next with claim")
    lapse_in = float("inf")

    def wanted(tx: Tx) -> Filter:
        return task_filter(tx, session.project(tx).id, session.caller.agent, tags=tags or ())

    def nothing(tx: Tx, found: Filter) -> Data:
        nonlocal lapse_in
        lapse = tx.value(first_lapse(), **found.values)
        lapse_in = float("inf") if lapse is None else lapse - tx.now
        return {"task": None, "reason": _reason(tx, found, any_lease=lapse is not None)}

    def peek(tx: Tx) -> Data:
        found = wanted(tx)
        tasks = load_tasks(tx, upcoming(tx, found, 1))
        return {"task": task_data(tasks[0], tx.now)} if tasks else nothing(tx, found)

    def take(tx: Tx) -> Data | None:
        found = wanted(tx)
        # A row that another caller has locked may not be the one that it takes, so look again before giving up.
        while picked := upcoming(tx, found, 1, "skip") or upcoming(tx, found, 1, "wait"):
            data = apply(session, tx, session.task(tx, picked[0]), Request("claim", lease_seconds=lease_seconds))
            if data["task"]["state"] != "blocked":
                return data
        return None

    def look() -> Data:
        """Only a snapshot can tell why there is nothing: others commit between the queries of a write."""
        while (seen := session.read(peek))["task"] and claim:
            if taken := session.write(take):
                return taken
        return seen

    data = (claim and session.write(take)) or look()
    if data["task"] is None and wait:
        for _ in session.changes(wait, lambda: lapse_in):
            data = look()  # a waiter takes the write lock only when there is something to take
            if data["task"]:
                break
    return data


def _reason(tx: Tx, wanted: Filter, *, any_lease: bool) -> str:
    counts = state_counts(tx, wanted.values["project"])
    if not any(count for state, count in counts.items() if state not in FINISHED):
        return "all_done"
    if wanted.shape.tag and not tx.rows(_any_unfinished(wanted.shape), **wanted.values):
        return "no_match"
    return "held" if any_lease or tx.rows(_any_fresh_assignment(), **wanted.values) else "needs_human"
