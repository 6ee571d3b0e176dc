"""Recognising a plan that was loaded before, and the task that each of its items became.

A plan's keys are stored under its identity: its name, or else the fingerprint that it first had. An unnamed plan also
leaves clues by which it is found after an edit: its later fingerprints, its file and its title. Each clue is stored as
a plan of its own, whose keys are identities.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tam.engine.loading import load_tasks
from tam.exchange.plans.plan import GROUP_KEY, Plan
from tam.exchange.record import digest
from tam.rules import FINISHED, State
from tam.store import Tx
from tam.store.models import Task
from tam.store.models.plans import PlanKey
from tam.store.statement import Dialect, Param, Query, statement

UNSTARTED = ("planned", "prepared", "assigned")
_MOST_CANDIDATES = 20


class Links(NamedTuple):
    parent: int | None
    depends_on: list[int]


class Known(NamedTuple):
    """A task that the plan made, and the links that the plan has asked for so far."""

    key: str
    task_id: int
    asked: Links
    title: str
    state: State
    is_deleted: bool
    is_group: bool


class Earlier(NamedTuple):
    identity: str
    tasks: list[Known]
    is_stored: bool = True
    warning: str = ""


@statement
def _tasks_of(_: Dialect) -> Query:
    columns = (PlanKey.key, PlanKey.task_id, PlanKey.links, Task.title, Task.state, Task.is_deleted, Task.is_group)
    query = PlanKey.select(*columns).join(Task, on=Task.id == PlanKey.task_id)
    return query.where(PlanKey.project_id == Param("project_id"), PlanKey.plan == Param("plan"))


class Clues:
    """What is known of where a plan comes from. `file` is empty for text with no file."""

    def __init__(self, plan: Plan, file: str) -> None:
        self.plan = plan
        self.identity = f"name:{plan.name}" if plan.name else f"content:{plan.fingerprint()}"
        self.of_content = f"clue:{self.identity}"
        self.of_file = f"clue:file:{digest(file)}" if file else ""
        # Two files are two plans, however alike. Text with no file may be any plan of that title.
        any_plan, fileless = (
            "" if plan.is_strict else f"clue:{kind}:{digest(plan.title)}" for kind in ("title", "text")
        )
        self.sought = [self.of_file, fileless] if file else [any_plan]
        self._left = [self.of_file or fileless, any_plan]

    def to_leave(self, identity: str) -> list[str]:
        content = self.of_content if identity != self.identity else ""
        return [] if self.plan.name else [clue for clue in (content, *self._left) if clue]


def find_earlier(tx: Tx, project_id: int, clues: Clues, is_update: bool) -> Earlier:
    """The plan as it was last loaded; or, if it is new, its identity with no tasks."""

    def stored(identity: str) -> Earlier:
        rows = tx.rows(_tasks_of(), project_id=project_id, plan=identity)
        known = (Known(key, task_id, Links(*json.loads(links)), *rest) for key, task_id, links, *rest in rows)
        return Earlier(identity, sorted(known, key=lambda task: task.task_id))

    def candidates(clue: str) -> Iterator[Earlier]:
        return (stored(found.key) for found in stored(clue).tasks[::-1][:_MOST_CANDIDATES] if clue)

    same = stored(clues.identity)
    if same.tasks or clues.plan.name:
        return same
    if found := next(candidates(clues.of_content), None):
        return found
    alike = (other for clue in clues.sought for other in candidates(clue) if _is_edit_of(clues.plan, other.tasks))
    found = next(alike, None)
    # A program may write one JSON file again and again, with the same keys for other work.
    if found and (is_update or not clues.plan.is_strict):
        return found
    # Who updates a file says that it is the same plan, unless that plan is over and the file has been used anew.
    latest = next(candidates(clues.of_file), None) if is_update and clues.of_file else None
    if latest and not _is_over(latest.tasks):
        return latest
    at_home, warning = _exported_from_here(tx, project_id, clues.plan), ""
    if found:
        warning = "this file held a similar plan before; this one is new, since only --update or a name edits a plan"
    elif is_update and not at_home:
        warning = "no earlier plan has this file, title or content, so there is nothing to update and all of it is new"
    return Earlier(clues.identity, at_home, is_stored=False, warning=warning)


def _is_over(tasks: list[Known]) -> bool:
    return all(task.state in FINISHED or task.is_deleted for task in tasks)


def _is_edit_of(plan: Plan, tasks: list[Known]) -> bool:
    """Whether at least half of the titles of the smaller plan are in the other.

    Any two plans may share "Write tests" and "Update the docs". So it takes all those titles if the plan has another
    title, or if the earlier one is over and this one has no tick.
    """
    now = Counter(record.title for record in plan.records if not record.is_group)
    before = Counter(task.title for task in tasks if not task.is_group)
    is_retitled = any(task.key == GROUP_KEY and task.is_group and task.title != plan.title for task in tasks)
    is_fresh = _is_over(tasks) and all(record.state == "planned" for record in plan.records)
    shared = (now & before).total()
    return shared * (1 if is_retitled or is_fresh else 2) >= max(1, min(now.total(), before.total()))


def _exported_from_here(tx: Tx, project_id: int, plan: Plan) -> list[Known]:
    """The tasks of a Markdown export, if it is an export of this very project."""
    titles = {record.tam_id: record.title for record in plan.records if record.tam_id}
    tasks = [task for task in load_tasks(tx, list(titles), long_text=False) if task.project_id == project_id]
    if 2 * sum(task.title == titles[task.id] for task in tasks) < len(titles):
        return []
    return [
        Known(
            str(task.id),
            task.id,
            Links(task.parent, list(task.depends_on)),
            task.title,
            task.state,
            bool(task.is_deleted),
            bool(task.is_group),
        )
        for task in tasks
    ]
