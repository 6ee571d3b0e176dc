"""Lists of tasks."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from peewee import SQL, Tuple, fn

from tam.engine.guards import missing_agent
from tam.engine.loading import load_tasks
from tam.errors import Invalid
from tam.service.arguments import Cursor, Priority, StateName, StatusName, TagFilter, clamped, optional_name
from tam.service.cursors import make_cursor, read_cursor
from tam.service.filters import CANDIDATES, LAST_CHANCE, Shape, state_counts, tally, task_filter
from tam.service.operation import Data, operation
from tam.service.parameter import Arg
from tam.service.session import Session
from tam.service.shapes import TASK_FIELDS, only, task_data
from tam.store import Tx
from tam.store.derived import holder_tally, priority_tally, tag_tally
from tam.store.models import Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import STATES, STATES_OF_STATUS
from tam.text import checked_tags
from tam.times import as_stored

ListLimit = Annotated[int, Arg("At most this many, up to 1000", clamped(1000), metavar="N")]
# A list is the union of sources that do not overlap, each read in order from its own index.
Source = tuple[str | None, tuple[str, ...]]  # (a kind of candidate or None, the states or () for all)


def _field_names(texts: list[str], name: str) -> list[str]:
    fields = checked_tags(texts, name)
    for field in fields:
        if field not in TASK_FIELDS:
            raise Invalid(f"unknown field '{field}'; a task has: {', '.join(TASK_FIELDS)}")
    return fields


def _matching(dialect: Dialect, shape: Shape, source: Source, *columns: Query) -> Query:
    candidate, states = source
    condition = shape.candidates(dialect, candidate) if candidate else shape.where(dialect)
    if candidate == "lapsed":
        condition &= ~LAST_CHANCE
    if states:
        condition &= Task.state == states[0] if len(states) == 1 else Task.state.in_(states)
    return Task.select(*columns).where(condition)


@statement
def _page(dialect: Dialect, shape: Shape, source: Source, resumed: bool) -> Query:
    query = _matching(dialect, shape, source, Task.created, Task.id)
    if resumed:
        query = query.where(Tuple(Task.created, Task.id) < Tuple(Param("created"), Param("id")))
    return query.order_by(Task.created.desc(), Task.id.desc()).limit(Param("limit"))


@statement
def _total(dialect: Dialect, shape: Shape, source: Source) -> Query:
    return _matching(dialect, shape, source, fn.COUNT(SQL("*")))


def cursor_after(project_id: int, created: str, task_id: int) -> str:
    """Resumes a list after this task; `created` may be in either spelling."""
    return make_cursor("tasks", project_id, as_stored(created), task_id)


@operation(
    "task.list",
    effect="read",
    tool="tam_task_list",
    alias="l",
    examples=("tam task list --ready", "tam task list --tag bug --search login --fields id,title --json"),
)
def list_tasks(
    session: Session,
    status: Annotated[StatusName | None, Arg("Only this status")] = None,
    state: Annotated[StateName | None, Arg("Only this state")] = None,
    ready: Annotated[bool, Arg("Only what can be claimed now")] = False,
    assigned: Annotated[str | None, Arg("me, unassigned or an agent", optional_name, metavar="WHO")] = None,
    priority: Priority = None,
    tag: TagFilter = None,
    search: Annotated[str | None, Arg("Text in the title or description")] = None,
    fields: Annotated[list[str] | None, Arg("Only these keys of each task", _field_names, metavar="A,B")] = None,
    limit: ListLimit = 100,
    cursor: Cursor = None,
) -> Data:
    """List tasks, newest first."""
    if assigned == "me" and not (assigned := session.caller.agent):
        raise missing_agent("assigned me")
    states = tuple(s for s in (STATES_OF_STATUS[status] if status else STATES) if state in (None, s))

    def work(tx: Tx) -> Data:
        project = session.project(tx)
        shape, values = task_filter(
            tx, project.id, session.caller.agent, tags=tag or (), search=search, priority=priority, assigned=assigned
        )
        if cursor:
            values["created"], values["id"] = read_cursor(cursor, "tasks", project.id, str, int)
        counts = state_counts(tx, project.id)
        sources = _sources(states, counts, ready)
        pages = [tx.rows(_page(shape, source, bool(cursor)), limit=limit + 1, **values) for source in sources]
        found = sorted((row for page in pages for row in page), reverse=True)
        total = 0
        for source, page in zip(sources, pages, strict=True):
            total += _size(tx, shape, source, values, counts) if cursor or len(page) > limit else len(page)
        long_text = not fields or "description" in fields or "submission" in fields
        tasks = [task_data(t, tx.now) for t in load_tasks(tx, [row[1] for row in found[:limit]], long_text=long_text)]
        more = len(found) > limit
        return {
            "tasks": [only(task, fields) for task in tasks] if fields else tasks,
            "count": len(tasks),
            "limit": limit,
            "truncated": more,
            "total": total,
            "next_cursor": cursor_after(project.id, *found[limit - 1]) if more else None,
        }

    return session.read(work)


def _size(tx: Tx, shape: Shape, source: Source, values: dict[str, Any], counts: dict[str, int]) -> int:
    """From a tally if there is one; a mix of filters has to be counted."""
    stored = partial(tally, tx, values["project"])
    candidate, states = source
    if shape == Shape() and not candidate:
        return sum(counts[state] for state in states or STATES)
    if shape == Shape() and source == ("free", ()):
        return stored("ready")
    if source == (None, ()):
        if shape == Shape(tag=shape.tag):
            return stored(tag_tally(values["tag"]))
        if shape == Shape(priority=True):
            return stored(priority_tally(values["priority"]))
        if shape == Shape(assigned="to"):
            return stored(holder_tally(values["assigned"]))
        if shape == Shape(assigned="nobody"):
            return sum(counts.values()) - stored("held")
    size: int = tx.value(_total(shape, source), **values)
    return size


def _sources(states: tuple[str, ...], counts: dict[str, int], ready: bool) -> Sequence[Source]:
    if not states:
        return []
    if ready:
        return [(candidate, () if states == STATES else states) for candidate in CANDIDATES]
    return [(None, ())] if states == STATES else [(None, (state,)) for state in states if counts[state]]
