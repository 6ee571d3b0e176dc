"""Reading a whole board a page at a time, as the lines of an export."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from peewee import NodeList

from tam.errors import Invalid, TamError
from tam.exchange import lines
from tam.exchange.projects import every_project, former_names
from tam.store import Tx
from tam.store.base import Row, T
from tam.store.models import Event, Link, PlanKey, Task
from tam.store.paging import page_of, pages
from tam.store.statement import Dialect, Param, Query, statement

Shown = dict[str, Any]


def _in_project(query: Query, one_project: bool) -> Query:
    # Adding zero keeps the planner on the ids, and off the project's indexes.
    return query.where(Task.project_id + 0 == Param("project")) if one_project else query


@statement
def task_page(_: Dialect, one_project: bool) -> Query:
    return _in_project(page_of(Task, *(getattr(Task, name) for name in lines.TASK.columns)), one_project)


@statement
def _events(_: Dialect, one_project: bool) -> Query:
    query = page_of(Event, *(getattr(Event, name) for name in lines.EVENT.columns))
    # Given a join, either database may choose to read every task for each page.
    project = NodeList([Task.select(Task.project_id).where(Task.id == Event.task_id)])
    return query.where(project == Param("project") if one_project else project.is_null(False))


@statement
def _links(dialect: Dialect) -> Query:
    return Link.select(Link.task_id, Link.on_id).where(dialect.one_of(Link.task_id, "ids"))


@statement
def _keys(_: Dialect, one_project: bool) -> Query:
    query = PlanKey.select(PlanKey.task_id, PlanKey.plan, PlanKey.key, PlanKey.links)
    return _in_project(query.join(Task, on=Task.id == PlanKey.task_id), one_project)


class Snapshot:
    """One project, or all for None. Everything comes in the order of ids, whichever database holds it."""

    def __init__(self, tx: Tx, project_id: int | None) -> None:
        self.tx = tx
        self.project_id = project_id
        self.is_one = project_id is not None

    def projects(self) -> list[Shown]:
        rows = [row for row in self.tx.rows(every_project()) if self.project_id in (None, row[0])]
        return [_shown(lines.PROJECT, row) | {"former_names": former_names(self.tx, row[0])} for row in rows]

    def tasks(self) -> Iterator[Shown]:
        for page in pages(self.tx, task_page(self.is_one), project=self.project_id):
            needs = defaultdict(list)
            for task_id, needed in sorted(self.tx.rows(_links(), ids=[row[0] for row in page])):
                needs[task_id].append(needed)
            for row in page:
                task = _shown(lines.TASK, row)
                # The long text stays last, so that the start of a line shows what changed.
                task.update(depends_on=needs[row[0]], description=task.pop("description"))
                yield task

    def plan_keys(self) -> Iterator[str]:
        for row in sorted(self.tx.run(_keys(self.is_one), project=self.project_id)):
            yield _converted("a plan's key for task", _key_text, row)

    def events(self) -> Iterator[str]:
        """A page of lines at a time."""
        for page in pages(self.tx, _events(self.is_one), project=self.project_id):
            yield "\n".join([_converted("event", lines.EVENT.text, row) for row in page])


def _shown(kind: lines.Line, row: Row) -> Shown:
    return _converted(kind.name, kind.shown, row)


def _key_text(row: Row) -> str:
    try:
        parent, depends_on = json.loads(row[-1]) or (None, [])
    except (ValueError, TypeError):
        raise Invalid("its links cannot be read") from None
    return lines.KEY.text((*row[:-1], parent, depends_on))


def _converted(noun: str, convert: Callable[[Row], T], row: Row) -> T:
    try:
        return convert(row)
    except Invalid as error:
        raise TamError(f"{noun} {row[0]} is damaged: {error.message}; run `tam doctor`") from None
