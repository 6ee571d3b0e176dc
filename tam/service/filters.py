"""Conditions on tasks that lists, the queue and the dashboard share."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from peewee import SQL, fn

from tam.store import Tx
from tam.store.derived import tag_tally
from tam.store.models import HELD, LEASED, LIVE, NOT_WAITING, READY, SearchText, Tag, Tally, Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import FAILURES_BEFORE_BLOCK, STATES
from tam.text import fold

# Below this many tasks, it is quicker to start from a tag's tasks than from an index in the wanted order.
_RARE_TAG = 500

IN_PROJECT = Task.project_id == Param("project")
LAPSED = LEASED & (Task.lease_expires_at <= Param("now"))
# Another agent that took this lease would count the last failure, and block the task.
LAST_CHANCE = (Task.failures >= FAILURES_BEFORE_BLOCK - 1) & (Task.assigned_agent != Param("agent"))

# What `next` may hand out. Each has an index of its own, so they are asked one by one and merged.
CANDIDATES = {
    "assigned": HELD & (Task.assigned_agent == Param("agent")) & (Task.state == "assigned") & NOT_WAITING,
    "free": READY,
    "lapsed": LAPSED & NOT_WAITING,
}


class Shape(NamedTuple):
    """Which filters a query has. Their values are bound when it runs."""

    tag: str | None = None  # whether the least used of the tags is "rare" or "common"
    more_tags: bool = False
    search: bool = False
    priority: bool = False
    assigned: str | None = None  # "to" or "nobody"

    def where(self, dialect: Dialect, base: Query = LIVE) -> Query:
        condition = IN_PROJECT & base
        with_rarest = _tags_in_project(Tag.task_id).where(Tag.tag == Param("tag"))
        if self.tag == "rare":
            # Adding zero keeps the planner off the project's indexes.
            condition = Task.id.in_(with_rarest) & (Task.project_id + 0 == Param("project")) & base
        elif self.tag:
            condition &= fn.EXISTS(with_rarest.where(Tag.task_id == Task.id))
        if self.more_tags:
            own = _tags_in_project(fn.COUNT(SQL("*"))).where(dialect.one_of(Tag.tag, "tags"), Tag.task_id == Task.id)
            condition &= Param("tag_count") == own
        if self.priority:
            condition &= Task.priority == Param("priority")
        if self.assigned:
            to = HELD & (Task.assigned_agent == Param("assigned"))
            condition &= to if self.assigned == "to" else Task.assigned_agent.is_null()
        if self.search:
            found = SearchText.select(SQL("1")).where(SearchText.id == Task.id)
            condition &= fn.EXISTS(found.where(dialect.contains(SearchText.folded, "search")))
        return condition

    def candidates(self, dialect: Dialect, kind: str) -> Query:
        # Assignments and lapsed leases are fewer still than the tasks of a rare tag.
        shape = self._replace(tag="common") if self.tag and kind != "free" else self
        return shape.where(dialect, CANDIDATES[kind])


class Filter(NamedTuple):
    shape: Shape
    values: dict[str, Any]


def task_filter(
    tx: Tx,
    project_id: int,
    agent: str | None,
    *,
    tags: Sequence[str] = (),
    search: str | None = None,
    priority: int | None = None,
    assigned: str | None = None,
) -> Filter:
    """`assigned` is an agent's name or "unassigned"."""
    sizes = tallies(tx, project_id, map(tag_tally, tags)) if tags else {}
    rarest = min(tags, key=lambda tag: sizes[tag_tally(tag)], default=None)
    shape = Shape(
        tag=rarest and ("rare" if sizes[tag_tally(rarest)] < _RARE_TAG else "common"),
        more_tags=len(sizes) > 1,
        search=bool(search),
        priority=priority is not None,
        assigned=assigned and ("nobody" if assigned == "unassigned" else "to"),
    )
    values = {"project": project_id, "agent": agent or "", "now": int(tx.now), "priority": priority}
    values |= {"assigned": assigned, "search": fold(search or "")}
    values |= {"tag": rarest, "tags": list(tags), "tag_count": len(sizes)}
    return Filter(shape, values)


def tallies(tx: Tx, project_id: int, names: Iterable[str]) -> dict[str, int]:
    found = dict.fromkeys(names, 0)
    return found | dict(tx.rows(_tallies(), project=project_id, names=list(found)))


def tally(tx: Tx, project_id: int, name: str) -> int:
    return tallies(tx, project_id, [name])[name]


def state_counts(tx: Tx, project_id: int) -> dict[str, int]:
    return tallies(tx, project_id, STATES)


@statement
def _tallies(dialect: Dialect) -> Query:
    query = Tally.select(Tally.name, Tally.tasks)
    return query.where(Tally.project_id == Param("project"), dialect.one_of(Tally.name, "names"))


@statement
def first_lapse(_: Dialect) -> Query:
    """When the next valid lease runs out, which no commit announces."""
    return Task.select(fn.MIN(Task.lease_expires_at)).where(IN_PROJECT, LEASED, Task.lease_expires_at > Param("now"))


def _tags_in_project(column: Query) -> Query:
    return Tag.select(column).where(Tag.project_id == Param("project"))
