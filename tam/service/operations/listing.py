"""Lists of tasks."""

from collections.abc import Sequence
from typing import Annotated, TypedDict, cast

from tam.engine.caller import missing_agent
from tam.engine.loading import load_page, load_tasks
from tam.errors import Invalid
from tam.rules import STATES, STATES_OF_STATUS, State, Status
from tam.service.core.arguments import Cursor, Priority, TagFilter, clamped, optional_name, task_id
from tam.service.core.budget import CURSOR_BYTES, NEXT_PAGE, Room, leading
from tam.service.core.cursors import make_cursor, read_cursor
from tam.service.core.operation import Arguments, Trimming, operation
from tam.service.core.parameter import Arg
from tam.service.core.session import Session
from tam.service.queries.tasks import TASK_FIELDS, WHOLE_DESCRIPTIONS, TaskReply, only, preview, task_data
from tam.store import Tx
from tam.store.base import Row
from tam.store.index.buckets import buckets
from tam.store.index.filters import KINDS, Filter, Shape, task_filter
from tam.store.index.ranges import newest, size_of
from tam.store.models import Task
from tam.store.paging import key_values
from tam.store.statement import Dialect, Param, Query, statement
from tam.text import checked_tags
from tam.times import as_stored

_DEFAULT_LIMIT, _MORE_THAN_FIT = 100, 30
_CURSOR_FIELDS = ("project_id", "created", "id")

ListLimit = Annotated[int, Arg("At most this many, up to 1000", clamped(1000), metavar="N")]


def _field_names(texts: list[str], name: str) -> list[str]:
    fields = checked_tags(texts, name)
    for field in fields:
        if field not in TASK_FIELDS:
            raise Invalid(f"unknown field '{field}'; a task has: {', '.join(TASK_FIELDS)}")
    return fields


def cursor_after(project_id: int, created: str, task_id: int) -> str:
    """Resumes a list after this task; `created` may be in either spelling."""
    return make_cursor("tasks", project_id, as_stored(created), task_id)


class TaskPage(TypedDict):
    tasks: list[TaskReply]  # with `fields`, each has only those keys
    count: int
    limit: int
    truncated: bool
    total: int
    next_cursor: str | None


@statement
def _matching_children(dialect: Dialect, shape: Shape, ready: bool) -> Query:
    kind = (KINDS["assigned"] | KINDS["free"] | KINDS["takeable"]) if ready else (Task.is_deleted + 0 == 0)
    tests = (*shape.of_row(dialect), *shape.of_text(dialect, Task.id), dialect.one_of(Task.state, "states"))
    return Task.select(Task.created, Task.id).where(Task.parent_id == Param("parent"), kind, *tests)


def _children(tx: Tx, wanted: Filter, parent: int, states: Sequence[State], ready: bool) -> list[Row]:
    """Rows of (created, id). The list index knows no parents, so all of one's children are read."""
    return tx.rows(_matching_children(wanted.shape, ready), parent=parent, states=list(states), **wanted.values)


def _fields_of(arguments: Arguments) -> list[str]:
    return cast(list[str], list_tasks.checked({"fields": arguments.get("fields")}).get("fields", []))


def _narrow(arguments: Arguments) -> Arguments:
    fields = _fields_of(arguments)
    return {**arguments, "fields": [*fields, *_CURSOR_FIELDS]} if fields else {**arguments, "limit": _MORE_THAN_FIT}


def _as_asked(page: TaskPage, room: Room) -> TaskPage:
    """Undo `_narrow`."""
    if fields := _fields_of(room.arguments):
        return {**page, "tasks": [only(task, fields) for task in page["tasks"]]}
    return {**page, "limit": _DEFAULT_LIMIT}


def _fit(fetched: TaskPage, room: Room) -> object:
    page = _as_asked(fetched, room)
    rest = {**page, "tasks": [], "cut": f"{WHOLE_DESCRIPTIONS} {NEXT_PAGE} With fields, a page has more tasks."}
    tasks = leading(map(preview, page["tasks"]), room.beside(rest) - CURSOR_BYTES)
    if len(tasks) < len(page["tasks"]):
        last = fetched["tasks"][len(tasks) - 1]
        rest |= {"truncated": True, "next_cursor": cursor_after(last["project_id"], last["created"], last["id"])}
    return rest | {"tasks": tasks, "count": len(tasks)}


@operation(
    "task.list",
    effect="read",
    explains=("assigned",),
    trimming=Trimming(_fit, _as_asked, _narrow),
    tool="tam_task_list",
    alias="l",
    examples=("tam task list --ready", "tam task list --tag bug --search login --fields id,title --json"),
)
def list_tasks(
    session: Session,
    status: Annotated[Status | None, Arg("Only this status")] = None,
    state: Annotated[State | None, Arg("Only this state")] = None,
    ready: Annotated[bool, Arg("Only what can be claimed now")] = False,
    assigned: Annotated[str | None, Arg("me, unassigned or an agent", optional_name, metavar="WHO")] = None,
    priority: Priority = None,
    tag: TagFilter = None,
    parent: Annotated[int | None, Arg("Only this task's children", task_id, metavar="ID")] = None,
    search: Annotated[str | None, Arg("Text in the title or description")] = None,
    fields: Annotated[list[str] | None, Arg("Only these keys of each task", _field_names, metavar="A,B")] = None,
    limit: ListLimit = _DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> TaskPage:
    """List tasks, newest first."""
    if assigned == "me" and not (assigned := session.caller.agent):
        raise missing_agent("assigned me")
    states = tuple(s for s in (STATES_OF_STATUS[status] if status else STATES) if state in (None, s))
    among = buckets(states)

    def work(tx: Tx) -> TaskPage:
        project = session.project(tx)
        words, agent = [search] if search else [], session.caller.agent if ready else None
        wanted = task_filter(
            tx, project.id, agent, tags=tag or (), words=words, priority=priority, assigned=assigned, leases=ready
        )
        position = read_cursor(cursor, "tasks", project.id, str, int) if cursor else None
        before = key_values(position) if position else None
        found: list[Row] = []
        total = 0
        if parent:
            found = _children(tx, wanted, session.task(tx, parent, waits=False).id, states, ready)
            total = len(found)
            found = [row for row in found if not position or row < tuple(position)]
        for index_range in () if parent else wanted.candidates(among) if ready else wanted.listed(among):
            page = newest(tx, wanted, index_range, limit + 1, before)
            total += size_of(tx, wanted, index_range) if cursor or len(page) > limit else len(page)
            found += page
        found.sort(reverse=True)
        long_text = not fields or "description" in fields or "submission" in fields
        ids = [row[1] for row in found[:limit]]
        loaded = load_page(tx, ids) if long_text else load_tasks(tx, ids, long_text=False)
        tasks = [task_data(task, tx.now) for task in loaded]
        more = len(found) > len(tasks)
        return {
            "tasks": [only(task, fields) for task in tasks] if fields else tasks,
            "count": len(tasks),
            "limit": limit,
            "truncated": more,
            "total": total,
            "next_cursor": cursor_after(project.id, *found[len(tasks) - 1]) if more else None,
        }

    return session.read(work)
