"""How many tasks a project has of each kind, read from a few rows whatever its size."""

from collections.abc import Collection, Iterable

from peewee import SQL, ColumnBase, fn

from tam.rules import ACK_WITHIN, STATES, State
from tam.store import Tx
from tam.store.index.buckets import EVERY_TASK, HOLDER_MARK, LEASES, buckets, state_of
from tam.store.models import LEASED, RESERVED, BucketCount, IndexRow, Task
from tam.store.statement import Dialect, Param, Query, Select, statement

# A lease lapses with no write to keep a count by. Up to this many lapsed ones are counted. Past that, they are
# what is left when the valid ones are counted, and those are only as many as the agents at work.
FEW_LAPSED = 32

IN_PROJECT = Task.project_id == Param("project")
LAPSED = LEASED & (Task.lease_expires_at <= Param("now"))
VALID = LEASED & (Task.lease_expires_at > Param("now"))
FRESHLY_RESERVED = RESERVED & (Task.since > Param("now") - ACK_WITHIN)

Cells = dict[str, dict[int, int]]  # how many tasks, by bucket and then by priority


def rows_in(scope: ColumnBase | str, *columns: ColumnBase) -> Select:
    return IndexRow.select(*columns).where(IndexRow.project_id == Param("project"), IndexRow.shelf == scope)


@statement
def _cells(_: Dialect, scopes: int, leases: bool) -> Query:
    query = BucketCount.select(BucketCount.shelf, BucketCount.standing, BucketCount.priority, BucketCount.tasks)
    named = BucketCount.shelf.in_([Param(f"scope{number}") for number in range(scopes)])
    query = query.where(BucketCount.project_id == Param("project"), named, BucketCount.tasks > 0)
    if not leases:
        return query
    few = Task.select(SQL("1")).where(IN_PROJECT, LAPSED).limit(FEW_LAPSED).alias("few")
    return query + few.select_from(SQL("NULL, NULL, NULL, count(*)"))


@statement
def _valid_leases(_: Dialect) -> Query:
    return Task.select(fn.COUNT(SQL("*"))).where(IN_PROJECT, VALID)


@statement
def _holders(_: Dialect) -> Query:
    held = (BucketCount.shelf > HOLDER_MARK) & (BucketCount.shelf < chr(ord(HOLDER_MARK) + 1))
    query = BucketCount.select(BucketCount.shelf, fn.SUM(BucketCount.tasks)).where(
        BucketCount.project_id == Param("project"), held
    )
    return query.where(BucketCount.tasks > 0).group_by(BucketCount.shelf)


@statement
def first_lapse(_: Dialect) -> Query:
    """When the next valid lease runs out, which no commit announces."""
    return Task.select(fn.MIN(Task.lease_expires_at)).where(IN_PROJECT, VALID)


class Counts:
    """The sizes of a project's buckets, and how many of its leases have lapsed."""

    def __init__(self, tx: Tx, project_id: int, scopes: Iterable[str] = (), *, leases: bool = True) -> None:
        """Count all of a project's tasks, and those of these scopes. Without `leases`, none counts as lapsed."""
        self.project = project_id
        self.scopes: dict[str, Cells] = {scope: {} for scope in (EVERY_TASK, *scopes)}
        names = {f"scope{number}": scope for number, scope in enumerate(self.scopes)}
        self.lapsed = 0
        values = {"project": project_id, "now": int(tx.now)}
        for scope, bucket, priority, tasks in tx.rows(_cells(len(names), leases), **values, **names):
            if scope is None:
                self.lapsed = tasks
            else:
                self.scopes[scope].setdefault(bucket, {})[priority] = tasks
        if self.lapsed == FEW_LAPSED:
            rest = self.count(buckets(holds=LEASES)) - tx.value(_valid_leases(), **values)
            self.lapsed = max(FEW_LAPSED, rest)  # in a write, others may have claimed between the two queries

    def count(self, wanted: Collection[str], scope: str = EVERY_TASK) -> int:
        """How many tasks of a scope are in these buckets."""
        return sum(sum(sizes.values()) for bucket, sizes in self.scopes[scope].items() if bucket in wanted)

    @property
    def states(self) -> dict[State, int]:
        counts = dict.fromkeys(STATES, 0)
        for bucket, sizes in self.scopes[EVERY_TASK].items():
            counts[state_of(bucket)] += sum(sizes.values())
        return counts

    @property
    def valid(self) -> int:
        return self.count(buckets(holds=LEASES)) - self.lapsed


def state_counts(tx: Tx, project_id: int) -> dict[State, int]:
    return Counts(tx, project_id, leases=False).states


def holder_counts(tx: Tx, project_id: int) -> dict[str, int]:
    """How many tasks each agent holds."""
    return {scope.removeprefix(HOLDER_MARK): tasks for scope, tasks in tx.rows(_holders(), project=project_id)}
