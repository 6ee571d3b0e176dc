"""Conditions on tasks that lists, the queue and the dashboard share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from peewee import SQL, Select, fn

from tam.store import Tx
from tam.store.models import HELD, LEASED, LIVE, NOT_WAITING, READY, SearchText, StateCount, Tag, Task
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

    tags: int = 0
    rare_tag: bool = False
    search: bool = False
    priority: bool = False
    assigned: str | None = None  # "to" or "nobody"

    def where(self, dialect: Dialect, base: Query = LIVE) -> Query:
        condition = IN_PROJECT & base
        if self.rare_tag:
            # Adding zero keeps the planner off the project's indexes.
            condition = Task.id.in_(_tagged("tag0", Tag.task_id)) & (Task.project_id + 0 == Param("project")) & base
        for place in range(self.rare_tag, self.tags):
            condition &= fn.EXISTS(_tagged(f"tag{place}", SQL("1")).where(Tag.task_id == Task.id))
        if self.priority:
            condition &= Task.priority == Param("priority")
        if self.assigned:
            to = HELD & (Task.assigned_agent == Param("assigned"))
            condition &= to if self.assigned == "to" else Task.assigned_agent.is_null()
        if self.search:
            found = SearchText.select(SQL("1")).where(SearchText.id == Task.id)
            condition &= fn.EXISTS(found.where(dialect.contains(SearchText.folded, "search")))
        return condition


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
    named = {f"tag{place}": tag for place, tag in enumerate(tags)}
    sizes = dict(zip(tags, tx.rows(_tag_sizes(len(tags)), project=project_id, **named)[0], strict=True)) if tags else {}
    shape = Shape(
        tags=len(tags),
        rare_tag=any(size < _RARE_TAG for size in sizes.values()),
        search=bool(search),
        priority=priority is not None,
        assigned=assigned and ("nobody" if assigned == "unassigned" else "to"),
    )
    values = {"project": project_id, "agent": agent or "", "now": int(tx.now), "priority": priority}
    values |= {"assigned": assigned, "search": fold(search or "")}
    values |= {f"tag{place}": tag for place, tag in enumerate(sorted(sizes, key=sizes.__getitem__))}
    return Filter(shape, values)


def state_counts(tx: Tx, project_id: int) -> dict[str, int]:
    return dict.fromkeys(STATES, 0) | dict(tx.rows(_counts(), project=project_id))


@statement
def _counts(_: Dialect) -> Query:
    return StateCount.select(StateCount.state, StateCount.tasks).where(StateCount.project_id == Param("project"))


def _tagged(parameter: str, column: Query) -> Query:
    return Tag.select(column).where(Tag.project_id == Param("project"), Tag.tag == Param(parameter))


@statement
def _tag_sizes(_: Dialect, tags: int) -> Query:
    samples = (_tagged(f"tag{place}", Tag.task_id).limit(_RARE_TAG).alias("some") for place in range(tags))
    return Select(columns=[some.select_from(fn.COUNT(SQL("*"))) for some in samples])
