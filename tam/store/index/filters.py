"""Which tasks a list, the queue or the dashboard wants, and which scope to read them from."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from peewee import SQL, ColumnBase, NodeList, chunked, fn

from tam.store import Tx
from tam.store.index.buckets import (
    EVERY_TASK,
    FAILURES_AT_LAST_LEASE,
    HOLDER_MARK,
    LAST_LEASE,
    LEASE,
    LEASES,
    NO_WAIT,
    TAG_MARK,
    UNHELD,
    buckets,
)
from tam.store.index.counts import FEW_LAPSED, IN_PROJECT, LAPSED, Counts
from tam.store.models import FREE_STATES, LIVE, NOT_WAITING, SearchText, Task
from tam.store.statement import Dialect, Param
from tam.text import fold

ON_LAST_LEASE = Task.failures >= FAILURES_AT_LAST_LEASE

# What a task's own row says if it is of each kind.
KINDS = {
    "any": LIVE,
    "assigned": LIVE & (Task.state == "assigned") & (Task.assigned_agent == Param("agent")) & NOT_WAITING,
    "free": LIVE & Task.state.in_(FREE_STATES) & NOT_WAITING,
    "lapsed": LAPSED & NOT_WAITING,
    # Another agent that took a last lease would count the last failure, and block the task.
    "takeable": LAPSED & NOT_WAITING & (~ON_LAST_LEASE | (Task.assigned_agent == Param("agent"))),
}
_LAPSED_KINDS = ("lapsed", "takeable")


class Shape(NamedTuple):
    """Which filters a query has. Their values are bound when it runs."""

    tags: int = 0
    words: int = 0
    priority: bool = False
    assigned: str | None = None  # "to" or "nobody"

    def of_row(self, dialect: Dialect) -> list[ColumnBase]:
        tests: list[ColumnBase] = []
        tags = SQL("','").concat(Task.tags).concat(",")
        # In groups, since SQLite limits the depth of an expression.
        for group in chunked(range(self.tags), 50):
            tests.append(NodeList([dialect.contains(tags, f"tag{number}") for number in group], " AND ", parens=True))
        if self.priority:
            tests.append(Task.priority == Param("priority"))
        if self.assigned:
            holder = Task.assigned_agent
            tests.append(holder == Param("assigned") if self.assigned == "to" else holder.is_null())
        return tests

    def of_text(self, dialect: Dialect, task_id: ColumnBase) -> list[ColumnBase]:
        tests = [dialect.contains(SearchText.folded, f"word{number}") for number in range(self.words)]
        return [fn.EXISTS(SearchText.select(SQL("1")).where(SearchText.id == task_id, *tests))] if tests else []

    def of_task(self, dialect: Dialect) -> list[ColumnBase]:
        """Every condition, for a query on the tasks themselves."""
        return [IN_PROJECT, *self.of_row(dialect), *self.of_text(dialect, Task.id)]


class AccessPath(NamedTuple):
    """How an index range is read."""

    shape: Shape
    kind: str
    # "rows": its index rows are enough. "tested": each row's task is looked at.
    # "tasks": from an index of the tasks, that of the lapses if they are the kind, and else that of their age.
    source: str


class IndexRange(NamedTuple):
    """Some of the tasks that a filter wants. No task is in two ranges."""

    path: AccessPath
    scope: str
    buckets: list[str]
    priorities: list[int]
    rows: int  # in the scope, with those buckets and priorities

    @property
    def is_counted(self) -> bool:
        """Whether it has just as many tasks as index rows."""
        shape, kind, source = self.path
        return not shape.words and source != "tested" and kind not in _LAPSED_KINDS

    def from_tasks(self) -> "IndexRange":
        return self._replace(path=self.path._replace(source="tasks"))


class Filter:
    """What a caller asked for, with the counts from which the cheapest ranges are chosen."""

    def __init__(self, shape: Shape, values: dict[str, object], scopes: list[str], counts: Counts) -> None:
        self.shape, self.values, self.counts = shape, values, counts
        self.scopes = scopes  # a wanted task is in them all

    def ranges(self, wanted: Collection[str], kind: str = "any", *, holder: str | None = None) -> list[IndexRange]:
        """The tasks in these buckets, from the smallest scope: one range, or none if it would be empty."""
        scopes = self.scopes if holder is None else [*self.scopes, HOLDER_MARK + holder]
        source = "tested" if len(scopes) > 1 or kind in _LAPSED_KINDS else "rows"
        if self.shape.assigned == "nobody":
            wanted = buckets(holds=(UNHELD,)).intersection(wanted)
        only, found = self.values["priority"], []
        for scope in scopes or [EVERY_TASK]:
            cells = [
                (bucket, priority, tasks)
                for bucket, sizes in self.counts.scopes[scope].items()
                if bucket in wanted
                for priority, tasks in sizes.items()
                if only in (None, priority)
            ]
            if not cells:
                return []
            names, priorities, counts = zip(*cells, strict=True)
            path = AccessPath(self.shape, kind, source)
            found.append(IndexRange(path, scope, sorted(set(names)), sorted(set(priorities)), sum(counts)))
        return [min(found, key=lambda index_range: index_range.rows)]

    def listed(self, among: Collection[str]) -> list[IndexRange]:
        """The ranges for a list. Every task is quicker to read from one index, above all for a search."""
        ranges = self.ranges(among)
        if among == buckets() and self.shape == Shape(words=self.shape.words):
            return [index_range.from_tasks() for index_range in ranges]
        return ranges

    def candidates(self, among: Collection[str] = buckets(), *, last_leases: bool = False) -> list[IndexRange]:
        """What `next` may hand out. `last_leases` adds the lapsed ones that it would block instead."""

        def ready(**which: tuple[str, ...]) -> frozenset[str]:
            return buckets(**which, waits=(NO_WAIT,)).intersection(among)

        agent, counts = str(self.values["agent"]), self.counts
        ranges = self.ranges(ready(states=("assigned",)), "assigned", holder=agent) if agent else []
        ranges += self.ranges(ready(states=FREE_STATES), "free")
        if not counts.lapsed:
            return ranges
        kind = "lapsed" if last_leases else "takeable"
        for index_range in self.ranges(ready(holds=LEASES), kind):
            # A scope makes the reader pass over valid leases, and the index of lapses makes it sort the lapsed.
            if counts.lapsed < max(FEW_LAPSED, min(counts.valid, index_range.rows)):
                ranges.append(index_range.from_tasks())
            else:
                ranges += self.ranges(ready(holds=(LEASE,)), kind) + self.ranges(ready(holds=(LAST_LEASE,)), kind)
        return ranges


def task_filter(
    tx: Tx,
    project_id: int,
    agent: str | None,
    *,
    tags: Sequence[str] = (),
    words: Sequence[str] = (),
    priority: int | None = None,
    assigned: str | None = None,
    leases: bool = True,
) -> Filter:
    """Make a filter. `assigned` is an agent's name or "unassigned". Only `candidates` needs `leases`."""
    how = assigned and ("nobody" if assigned == "unassigned" else "to")
    values: dict[str, object] = {"project": project_id, "agent": agent or "", "now": int(tx.now), "priority": priority}
    values["assigned"] = assigned
    values |= {f"tag{number}": f",{tag}," for number, tag in enumerate(tags)}
    values |= {f"word{number}": fold(word) for number, word in enumerate(words)}
    scopes = [TAG_MARK + tag for tag in tags]
    if assigned and how == "to":
        scopes.append(HOLDER_MARK + assigned)
    counts = Counts(tx, project_id, [*scopes, HOLDER_MARK + agent] if agent else scopes, leases=leases)
    return Filter(Shape(len(tags), len(words), priority is not None, how), values, scopes, counts)
