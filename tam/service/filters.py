"""Which tasks a list, the queue or the dashboard wants, and which shelf to read them from."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from peewee import SQL, NodeList, chunked, fn

from tam.service.census import FEW_LAPSED, IN_PROJECT, LAPSED, Census, take_census
from tam.store import Tx
from tam.store.models import FREE_STATES, LIVE, NOT_WAITING, SearchText, Task
from tam.store.shelves import (
    EVERY_TASK,
    FAILURES_AT_LAST_LEASE,
    HOLDER_MARK,
    LAST_LEASE,
    LEASE,
    LEASES,
    NO_WAIT,
    TAG_MARK,
    UNHELD,
    standings,
)
from tam.store.statement import Dialect, Param, Query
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

    def of_row(self, dialect: Dialect) -> list[Query]:
        tests = []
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

    def of_text(self, dialect: Dialect, task_id: Query) -> list[Query]:
        tests = [dialect.contains(SearchText.folded, f"word{number}") for number in range(self.words)]
        return [fn.EXISTS(SearchText.select(SQL("1")).where(SearchText.id == task_id, *tests))] if tests else []

    def of_task(self, dialect: Dialect) -> list[Query]:
        """All of it, for a query on the tasks themselves."""
        return [IN_PROJECT, *self.of_row(dialect), *self.of_text(dialect, Task.id)]


class Plan(NamedTuple):
    """How a part is read."""

    shape: Shape
    kind: str
    # "shelf": its places are enough. "tested": each place's task is looked at.
    # "tasks": from an index of the tasks, that of the lapses if they are the kind, and else that of their age.
    way: str


class Part(NamedTuple):
    """Some of the tasks that a filter wants. No task is in two parts."""

    plan: Plan
    shelf: str
    standings: list[str]
    priorities: list[int]
    places: int  # on the shelf, with those standings and priorities

    @property
    def is_tallied(self) -> bool:
        """Whether it has just as many tasks as places."""
        shape, kind, way = self.plan
        return not shape.words and way != "tested" and kind not in _LAPSED_KINDS

    def from_tasks(self) -> "Part":
        return self._replace(plan=self.plan._replace(way="tasks"))


class Filter(NamedTuple):
    shape: Shape
    values: dict[str, Any]
    shelves: list[str]  # a wanted task is on them all
    census: Census

    def parts(self, wanted: Collection[str], kind: str = "any", *, holder: str | None = None) -> list[Part]:
        """The tasks with these standings, from the shelf with the fewest: one part, or none if it would be empty."""
        shelves = self.shelves if holder is None else [*self.shelves, HOLDER_MARK + holder]
        way = "tested" if len(shelves) > 1 or kind in _LAPSED_KINDS else "shelf"
        if self.shape.assigned == "nobody":
            wanted = standings(holds=(UNHELD,)).intersection(wanted)
        only, found = self.values["priority"], []
        for shelf in shelves or [EVERY_TASK]:
            cells = [
                (standing, priority, tasks)
                for standing, sizes in self.census.shelves[shelf].items()
                if standing in wanted
                for priority, tasks in sizes.items()
                if only in (None, priority)
            ]
            if not cells:
                return []
            names, priorities, counts = zip(*cells, strict=True)
            plan = Plan(self.shape, kind, way)
            found.append(Part(plan, shelf, sorted(set(names)), sorted(set(priorities)), sum(counts)))
        return [min(found, key=lambda part: part.places)]

    def listed(self, among: Collection[str]) -> list[Part]:
        """As `parts`. Every task is quicker to read from one index, above all for a search."""
        parts = self.parts(among)
        if among == standings() and self.shape == Shape(words=self.shape.words):
            return [part.from_tasks() for part in parts]
        return parts

    def candidates(self, among: Collection[str] = standings(), *, last_leases: bool = False) -> list[Part]:
        """What `next` may hand out. `last_leases` adds the lapsed ones that it would block instead."""

        def ready(**which: tuple[str, ...]) -> frozenset[str]:
            return standings(**which, waits=(NO_WAIT,)).intersection(among)

        agent, census = self.values["agent"], self.census
        parts = self.parts(ready(states=("assigned",)), "assigned", holder=agent) if agent else []
        parts += self.parts(ready(states=FREE_STATES), "free")
        if not census.lapsed:
            return parts
        kind = "lapsed" if last_leases else "takeable"
        for part in self.parts(ready(holds=LEASES), kind):
            # A shelf makes the reader pass over valid leases, and the index of lapses makes it sort the lapsed.
            if census.lapsed < max(FEW_LAPSED, min(census.valid, part.places)):
                parts.append(part.from_tasks())
            else:
                parts += self.parts(ready(holds=(LEASE,)), kind) + self.parts(ready(holds=(LAST_LEASE,)), kind)
        return parts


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
    """`assigned` is an agent's name or "unassigned". Only `candidates` needs `leases`."""
    how = assigned and ("nobody" if assigned == "unassigned" else "to")
    values = {"project": project_id, "agent": agent or "", "now": int(tx.now), "priority": priority}
    values["assigned"] = assigned
    values |= {f"tag{number}": f",{tag}," for number, tag in enumerate(tags)}
    values |= {f"word{number}": fold(word) for number, word in enumerate(words)}
    shelves = [TAG_MARK + tag for tag in tags]
    if assigned and how == "to":
        shelves.append(HOLDER_MARK + assigned)
    census = take_census(tx, project_id, [*shelves, HOLDER_MARK + agent] if agent else shelves, leases=leases)
    return Filter(Shape(len(tags), len(words), priority is not None, how), values, shelves, census)
