"""Which task comes next."""

from operator import itemgetter
from typing import Annotated, Literal, NotRequired, TypedDict

from tam.engine.caller import missing_agent
from tam.engine.loading import load_tasks
from tam.engine.request import Request
from tam.rules import FINISHED, STATES
from tam.service.actions import (
    TO_READ,
    Applied,
    apply,
    renewed_for_runner,
)
from tam.service.core.arguments import Lease, TagFilter, Wait
from tam.service.core.operation import operation
from tam.service.core.parameter import Arg
from tam.service.core.session import Session
from tam.service.queries.handover import HandoverReply
from tam.service.queries.tasks import TaskReply, task_data
from tam.store import Tx
from tam.store.index.buckets import buckets
from tam.store.index.counts import FRESHLY_RESERVED, IN_PROJECT, first_lapse
from tam.store.index.filters import Filter, task_filter
from tam.store.index.ranges import first_picks, newest
from tam.store.models import Task
from tam.store.statement import Dialect, Param, Query, statement

_UNFINISHED = buckets(tuple(state for state in STATES if state not in FINISHED))


NoTask = Literal["all_done", "no_match", "held", "needs_human"]


class NextReply(TypedDict):
    task: TaskReply | None
    reason: NotRequired[NoTask]  # when there is no task
    changed: NotRequired[bool]  # these come with a claim
    handover: NotRequired[HandoverReply]


@statement
def _any_fresh_assignment(_: Dialect) -> Query:
    return Task.select(Task.id).where(IN_PROJECT, FRESHLY_RESERVED, Task.assigned_agent != Param("agent")).limit(1)


@operation(
    "task.next",
    effect="write",
    says="Claimed",
    lease="takes",
    found=itemgetter("task"),
    trimming=TO_READ,
    tool="tam_task_next",
    examples=("tam task next", "tam task next --claim --wait 60 --agent ada --json"),
)
def next_task(
    session: Session,
    claim: Annotated[bool, Arg("Claim it in the same step")] = False,
    lease_seconds: Lease = None,
    tags: TagFilter = None,
    wait: Wait = 0,
) -> NextReply:
    """Find the next ready task, or why there is none. Claim it to work on it.

    Your assignments come first, then priority, then age. The reason is all_done, no_match (the tags
    exclude all the rest), held (agents are at work, so more may come) or needs_human.
    """
    if claim and session.caller.agent is None:
        raise missing_agent("next with claim")
    lapse_in = float("inf")

    def wanted(tx: Tx) -> Filter:
        return task_filter(tx, session.project(tx).id, session.caller.agent, tags=tags or ())

    def nothing(tx: Tx, found: Filter) -> NextReply:
        nonlocal lapse_in
        lapse = tx.value(first_lapse(), **found.values)
        lapse_in = float("inf") if lapse is None else lapse - tx.now
        return {"task": None, "reason": _reason(tx, found, any_lease=lapse is not None)}

    def peek(tx: Tx) -> NextReply:
        found = wanted(tx)
        tasks = load_tasks(tx, first_picks(tx, found, found.candidates(), 1))
        return {"task": task_data(tasks[0], tx.now)} if tasks else nothing(tx, found)

    def take(tx: Tx) -> Applied | None:
        found = wanted(tx)
        ranges = found.candidates(last_leases=True)
        # A row that another caller has locked may not be the one that it takes, so look again before giving up.
        while picked := first_picks(tx, found, ranges, 1, "skip") or first_picks(tx, found, ranges, 1, "wait"):
            task = session.task(tx, picked[0])
            if renewed_for_runner(session, tx, task):
                continue
            applied = apply(session, tx, task, Request("claim", lease_seconds=lease_seconds))
            if applied.outcome.task.state != "blocked":
                return applied
        return None

    def look() -> NextReply:
        """Only a snapshot can tell why there is nothing: others commit between the queries of a write."""
        while (seen := session.read(peek))["task"] and claim:
            if taken := session.write(take):
                return _claimed(taken)
        return seen

    taken = session.write(take) if claim else None
    data = _claimed(taken) if taken else look()
    if data["task"] is None and wait:
        for _ in session.changes(wait, lambda: lapse_in):
            data = look()  # a waiter takes the write lock only when there is something to take
            if data["task"]:
                break
    return data


def _claimed(applied: Applied) -> NextReply:
    claim = applied.as_data()
    return {"task": claim["task"], "changed": claim["changed"], "handover": claim["handover"]}


def _reason(tx: Tx, wanted: Filter, *, any_lease: bool) -> NoTask:
    if not wanted.counts.count(_UNFINISHED):
        return "all_done"
    if not any(
        index_range.is_counted or newest(tx, wanted, index_range, 1) for index_range in wanted.ranges(_UNFINISHED)
    ):
        return "no_match"
    return "held" if any_lease or tx.rows(_any_fresh_assignment(), **wanted.values) else "needs_human"
