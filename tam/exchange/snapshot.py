"""Reading a whole board a page at a time, as the lines of an export."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypedDict, cast

from tam.errors import Invalid, TamError
from tam.exchange import lines
from tam.exchange.projects import every_project, former_names
from tam.store import Tx
from tam.store.base import Row, T
from tam.store.models import Event, Link, Task
from tam.store.models.plans import PlanKey
from tam.store.paging import pages
from tam.store.statement import Dialect, Query, statement

KEY_COLUMNS = ("task_id", "plan", "key", "links")


class ProjectLine(TypedDict):
    """The fields of a project's line that other formats use."""

    id: int
    name: str
    deleted: bool
    review: bool


class TaskLine(TypedDict):
    """The fields of a task's line that other formats use."""

    id: int
    project_id: int
    title: str
    state: str
    priority: int
    tags: list[str]
    parent: int | None
    depends_on: list[int]
    review: bool
    group: bool
    deleted: bool
    updated: str
    assigned_agent: str | None
    description: str | None


@statement
def _links(dialect: Dialect) -> Query:
    return Link.select(Link.task_id, Link.on_id).where(dialect.one_of(Link.task_id, "ids"))


@statement
def _deleted(_: Dialect) -> Query:
    return Task.select(Task.id).where(Task.is_deleted != 0)


class Snapshot:
    """One project, or all for None. Everything comes in the order of ids, whichever database holds it."""

    def __init__(self, tx: Tx, project_id: int | None) -> None:
        self.tx = tx
        self.project_id = project_id
        self.task_ids: set[int] = set()  # that `tasks` has read. Rows of a task that is lost are left out

    def projects(self) -> list[ProjectLine]:
        former = former_names(self.tx)
        return [
            cast(ProjectLine, _converted("project", lines.PROJECT.shown, row) | {"former_names": former[row[0]]})
            for row in self.tx.rows(every_project())
            if self.project_id in (None, row[0])
        ]

    def tasks(self) -> Iterator[TaskLine]:
        for page in pages(self.tx, Task, lines.TASK.columns, self.project_id):
            ids, needs = [row[0] for row in page], defaultdict(list)
            self.task_ids.update(ids)
            for task_id, needed in sorted(self.tx.rows(_links(), ids=ids)):
                needs[task_id].append(needed)
            for row in page:
                task = _converted("task", lines.TASK.shown, row)
                # The long text stays last, so that the start of a line shows what changed.
                task.update(depends_on=needs[row[0]], description=task.pop("description"))
                yield cast(TaskLine, task)

    def live_tasks(self) -> Iterator[TaskLine]:
        """The tasks as the board shows them: nothing deleted, no link to what is, and review as the project asks."""
        deleted = set(self.tx.column(_deleted()))
        reviewed = {project["id"] for project in self.projects() if project["review"]}
        for task in self.tasks():
            if not task["deleted"]:
                task["review"] |= task["project_id"] in reviewed
                task["parent"] = None if task["parent"] in deleted else task["parent"]
                task["depends_on"] = [needed for needed in task["depends_on"] if needed not in deleted]
                yield task

    def plan_keys(self) -> Iterator[str]:
        found = pages(self.tx, PlanKey, KEY_COLUMNS, self.project_id)
        for row in sorted(row for page in found for row in page if row[0] in self.task_ids):
            yield key_text(row)

    def records(self) -> Iterator[str]:
        """The rows of every other table that is exported."""
        for line in lines.RECORDS.values():
            task = line.columns.index(line.task) if line.task else None
            for page in pages(self.tx, line.model, line.columns, self.project_id):
                kept = (row for row in page if task is None or row[task] in self.task_ids)
                yield from (_converted(line.name, line.text, row) for row in kept)

    def events(self) -> Iterator[str]:
        """A page of lines at a time."""
        for page in pages(self.tx, Event, lines.EVENT.columns, self.project_id):
            if kept := [row for row in page if row[1] is None or row[1] in self.task_ids]:
                yield "\n".join([_converted("event", lines.EVENT.text, row) for row in kept])


def key_text(row: Row) -> str:
    """The line of a plan's key, from its `KEY_COLUMNS`."""

    def convert(row: Row) -> str:
        try:
            parent, depends_on = json.loads(row[-1]) or (None, [])
        except (ValueError, TypeError):
            raise Invalid("its links cannot be read") from None
        return lines.KEY.text((*row[:-1], parent, depends_on))

    return _converted("a plan's key for task", convert, row)


def _converted(noun: str, convert: Callable[[Row], T], row: Row) -> T:
    try:
        return convert(row)
    except Invalid as error:
        raise TamError(f"{noun} {row[0]} is damaged: {error.message}; run `tam doctor`") from None
