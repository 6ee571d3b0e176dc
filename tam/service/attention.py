"""The tasks that will not move until someone looks at them."""

from typing import NamedTuple

from peewee import SQL, fn

from tam.service.census import FRESHLY_RESERVED, IN_PROJECT, LAPSED, Census, places_on
from tam.service.operation import Data
from tam.store import Tx
from tam.store.models import RESERVED, STRANDED, UNDER_WAY, Place, Task
from tam.store.shelves import EVERY_TASK, LEASES, NO_WAIT, RESERVATION, STRANDING, standings
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import ACK_WITHIN

MOST_SHOWN = 50

_COUNT = fn.COUNT(SQL("*"))
_OVERDUE = Task.since <= Param("now") - ACK_WITHIN
_STRANDED_LEASES = standings(holds=LEASES, waits=(STRANDING,))


class _Cause(NamedTuple):
    standings: frozenset[str]  # which every task with this cause has
    condition: Query
    began: Query  # the column to sort by
    delay: int = 0


def _in(state: str) -> _Cause:
    return _Cause(standings((state,)), UNDER_WAY & (Task.state == state), Task.since)


_CAUSES = {
    "submitted": _in("submitted"),
    "revision": _in("revision"),
    "blocked": _in("blocked"),
    "lease_lapsed": _Cause(standings(holds=LEASES), LAPSED, Task.lease_expires_at),
    "waits_on_cancelled": _Cause(standings(waits=(STRANDING,)), STRANDED & ~LAPSED, Task.stranded_since),
    "not_acknowledged": _Cause(
        standings(holds=(RESERVATION,), waits=(NO_WAIT,)), RESERVED & _OVERDUE, Task.since, ACK_WITHIN
    ),
}


@statement
def _oldest(_: Dialect, reason: str) -> Query:
    cause = _CAUSES[reason]
    query = Task.select(cause.began, Task.id).where(IN_PROJECT, cause.condition)
    return query.order_by(cause.began).limit(Param("limit"))


@statement
def _fresh_assignments(_: Dialect) -> Query:
    return Task.select(_COUNT).where(IN_PROJECT, FRESHLY_RESERVED)


@statement
def _stranded_and_lapsed(_: Dialect) -> Query:
    lapsed = Task.select(SQL("1")).where(Task.id == Place.task_id, LAPSED)
    return places_on(EVERY_TASK, _COUNT).where(Place.standing.in_(sorted(_STRANDED_LEASES)), SQL("1") == lapsed)


def attention(tx: Tx, census: Census, limit: int = MOST_SHOWN) -> Data:
    """Oldest first."""
    values = {"project": census.project, "now": int(tx.now), "limit": limit}
    found, total = [], 0
    for reason, cause in _CAUSES.items():
        at_most = census.lapsed if reason == "lease_lapsed" else census.count(cause.standings)
        rows = tx.rows(_oldest(reason), **values) if at_most else []
        found += [(began + cause.delay, task_id, reason) for began, task_id in rows]
        # A long list is not counted. Its size is the tally, less the few that do not have the cause.
        if len(rows) < limit:
            total += len(rows)
        elif reason == "not_acknowledged":
            total += at_most - tx.value(_fresh_assignments(), **values)
        elif reason == "waits_on_cancelled" and census.lapsed and census.count(_STRANDED_LEASES):
            total += at_most - tx.value(_stranded_and_lapsed(), **values)
        else:
            total += at_most
    shown = [{"task_id": task_id, "reason": reason} for _, task_id, reason in sorted(found)[:limit]]
    return {"attention": shown, "attention_total": total}
