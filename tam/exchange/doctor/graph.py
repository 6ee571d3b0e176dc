"""Checks of the links between tasks. Which link should go is a person's choice, so none is repaired."""

from itertools import islice

from tam.exchange.doctor.finding import RESTORE, Finding, about
from tam.exchange.links import WaitGraph, child_of, is_dependency
from tam.store import Tx
from tam.store.models import Link, PlanKey, Project, Task
from tam.store.statement import Dialect, Query, statement

_MOST = 20


@statement
def _tasks(_: Dialect) -> Query:
    return Task.select(Task.id, Task.project_id, Task.parent_id).order_by(Task.id)


@statement
def _links(_: Dialect) -> Query:
    return Link.select(Link.task_id, Link.on_id).order_by(Link.task_id, Link.on_id)


@statement
def _projects(_: Dialect) -> Query:
    return Project.select(Project.id)


@statement
def _keyed(_: Dialect) -> Query:
    return PlanKey.select(PlanKey.task_id)


def _drop_parent(task_id: int | None) -> str:
    return f"run `tam task update {task_id} --no-parent`"


def _drop_dependency(task_id: int, needed: int) -> str:
    return f"run `tam task depend {task_id} --on {needed} --remove`"


def check_links(tx: Tx) -> list[Finding]:
    tasks, links = tx.rows(_tasks()), tx.rows(_links())
    project_of = {task_id: project_id for task_id, project_id, _ in tasks}
    projects = set(tx.column(_projects()))
    homeless = [task_id for task_id, project_id in project_of.items() if project_id not in projects]
    lost = {*(task_id for task_id, _ in links), *tx.column(_keyed())} - project_of.keys()
    stray = [
        Finding(f"task {task_id}: its parent {parent} is not a task of its project", _drop_parent(task_id))
        for task_id, project_id, parent in tasks
        if parent is not None and project_of.get(parent) != project_id
    ] + [
        Finding(
            f"task {task_id}: its dependency {needed} is not a task of its project", _drop_dependency(task_id, needed)
        )
        for task_id, needed in links
        if task_id in project_of and project_of.get(needed) != project_of[task_id]
    ]
    return [
        *about(homeless, "the project is missing", RESTORE),
        *about(sorted(lost, key=str), "missing, though a link or a plan's key belongs to it", RESTORE),
        *stray[:_MOST],
        *_deadlocks(tx),
    ]


def _deadlocks(tx: Tx) -> list[Finding]:
    graph = WaitGraph()
    graph.add_stored(tx)
    cycles = list(islice(graph.cycles(is_dependency), _MOST))
    # A loop of parents shows once upward and once downward.
    cycles += islice(graph.cycles(lambda waiter, awaited: waiter < 0 and awaited < 0), _MOST)
    return [
        Finding(
            "a deadlock, each task waiting for the next: " + " → ".join(str(task or "…") for task in path),
            _drop_dependency(-edge[0], edge[1]) if is_dependency(*edge) else _drop_parent(child_of(*edge)),
        )
        for edge, path in cycles
    ]
