"""The tasks that will not move until someone looks at them."""

from collections.abc import Mapping
from typing import NamedTuple

from peewee import JOIN, SQL, fn

from tam.service.filters import IN_PROJECT, LAPSED
from tam.service.operation import Data
from tam.store import Tx
from tam.store.models import LIVE, RESERVED, UNDER_WAY, Link, Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import ACK_WITHIN, FINISHED

MOST_SHOWN = 50


class _Cause(NamedTuple):
    tally: str  # if it is zero, no task has this cause
    condition: Query
    began: Query  # the column to sort by
    delay: int = 0


def _in(state: str) -> Query:
    return UNDER_WAY & (Task.state == state)


_CAUSES = {
    "submitted": _Cause("submitted", _in("submitted"), Task.since),
    "revision": _Cause("revision", _in("revision"), Task.since),
    "blocked": _Cause("blocked", _in("blocked"), Task.since),
    "lease_lapsed": _Cause("leased", LAPSED, Task.lease_expires_at),
    "not_acknowledged": _Cause("held", RESERVED & (Task.since <= Param("now") - ACK_WITHIN), Task.since, ACK_WITHIN),
}


@statement
def _oldest(_: Dialect, reason: str) -> Query:
    cause = _CAUSES[reason]
    query = Task.select(cause.began, Task.id).where(IN_PROJECT, cause.condition)
    return query.order_by(cause.began).limit(Param("limit"))


@statement
def count_with(_: Dialect, reason: str) -> Query:
    return Task.select(fn.COUNT(SQL("*"))).where(IN_PROJECT, _CAUSES[reason].condition)


@statement
def _stranded(_: Dialect) -> Query:
    """Dependents of cancelled tasks and all below them, less those that another cause lists."""
    waiter, child = Task.alias("waiter"), Task.alias("child")
    # CROSS JOIN makes SQLite start from the cancelled tasks.
    first = Task.select(Link.task_id, Task.since).join(Link, JOIN.CROSS).join(waiter, JOIN.CROSS)
    first = first.where(IN_PROJECT, LIVE, Task.state == "cancelled", Link.on_id == Task.id)
    first = first.where(waiter.id == Link.task_id, waiter.is_deleted == 0)
    stuck = first.cte("stuck", recursive=True, columns=("id", "since"))
    below = child.select(child.id, stuck.c.since).join(stuck, on=child.parent_id == stuck.c.id)
    stuck = stuck.union(below.where(child.is_deleted == 0))
    listed = (*FINISHED, "submitted", "revision", "blocked")
    return (
        stuck.select_from(fn.MIN(stuck.c.since), stuck.c.id)
        .join(Task, JOIN.CROSS)
        .where(Task.id == stuck.c.id, Task.state.not_in(listed), ~LAPSED)
        .group_by(stuck.c.id)
    )


def attention(tx: Tx, project_id: int, counts: Mapping[str, int], limit: int = MOST_SHOWN) -> Data:
    """`counts` are the project's tallies, those of the states at least. Oldest first."""
    values = {"project": project_id, "now": int(tx.now), "limit": limit}
    stranded = tx.rows(_stranded(), **values) if counts["cancelled"] else []
    found = [(since, task_id, "waits_on_cancelled") for since, task_id in stranded]
    total = len(found)
    for reason, cause in _CAUSES.items():
        rows = tx.rows(_oldest(reason), **values) if counts.get(cause.tally, True) else []
        found += [(began + cause.delay, task_id, reason) for began, task_id in rows]
        if reason == cause.tally:
            total += counts[reason]
        else:
            total += len(rows) if len(rows) < limit else tx.value(count_with(reason), **values)
    shown = [{"task_id": task_id, "reason": reason} for _, task_id, reason in sorted(found)[:limit]]
    return {"attention": shown, "attention_total": total}
