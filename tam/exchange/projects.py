"""The projects of an export of tam, on their way into a database. A reading transaction only rehearses."""

from typing import Any

from tam.errors import Invalid
from tam.exchange import lines
from tam.service.projects import ProjectRow, ensure_project, find_project
from tam.store import Tx
from tam.store.models import Project, Task
from tam.store.statement import Dialect, Query, insert, statement

_COLUMNS = lines.PROJECT.columns
_WITHOUT_ID = tuple(column for column in _COLUMNS if column != "id")


@statement
def _any_task(_: Dialect) -> Query:
    return Task.select(Task.id).limit(1)


@statement
def every_project(_: Dialect) -> Query:
    return Project.select(*(getattr(Project, column) for column in _COLUMNS)).order_by(Project.id)


@statement
def _drop_all(_: Dialect) -> Query:
    return Project.delete()


def has_tasks(tx: Tx) -> bool:
    return tx.value(_any_task()) is not None


def restore_projects(tx: Tx, projects: list[dict[str, Any]]) -> None:
    """Give each its exported id and times. Nothing refers to the projects here yet, so they can make way."""
    restored = {project["name"]: dict(project) for project in projects}
    if len(restored) < len(projects):
        raise Invalid("the export holds two projects of the same name")
    if tx.mode == "read":
        return
    here = [dict(zip(_COLUMNS, row, strict=True)) for row in tx.rows(every_project())]
    taken = {project["id"] for project in projects}
    free = max((project["id"] for project in here + projects), default=0)
    for project in here:
        if project["name"] in restored:
            restored[project["name"]]["review"] |= project["review"]
        else:
            free += 1
            restored[project["name"]] = project | {"id": free} if project["id"] in taken else project
    tx.run(_drop_all())
    tx.run_many(insert(Project, _COLUMNS), list(restored.values()))


def merge_projects(tx: Tx, projects: list[dict[str, Any]]) -> dict[int, ProjectRow]:
    """For each exported project's id, the project of that name here, which is made if need be."""
    targets = {}
    for project in projects:
        found = find_project(tx, project["name"])
        if tx.mode != "read" and not found:
            tx.run(insert(Project, _WITHOUT_ID), **project)
            found = find_project(tx, project["name"])
        elif tx.mode != "read" and not project["is_deleted"]:
            found = ensure_project(tx, project["name"])[0]
        targets[project["id"]] = found or ProjectRow(**project | {"id": -project["id"]})
    return targets
