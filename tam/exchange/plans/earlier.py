"""Recognising a plan that was loaded before, and the task that each of its items became.

A plan's keys are stored under its identity: its name, or else the fingerprint that it first had. An unnamed plan also
leaves clues by which it is found after an edit: its later fingerprints, its file and its title. Each clue is stored as
a plan of its own, whose keys are identities. One more has the path of each file, to tell a move from a copy.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tam.engine.loading import load_tasks
from tam.errors import Conflict
from tam.exchange.plans.places import Place
from tam.exchange.plans.plan import GROUP_KEY, Plan
from tam.exchange.record import digest
from tam.rules import FINISHED, State
from tam.store import Tx
from tam.store.models import Task
from tam.store.models.plans import PlanKey
from tam.store.statement import Dialect, Param, Query, statement

UNSTARTED = ("planned", "prepared", "assigned")
_MOST_CANDIDATES = 20
_PATHS = "clue:paths"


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
    """What is known of where a plan comes from. `place` is None for text with no file."""

    def __init__(self, plan: Plan, place: Place | None) -> None:
        self.plan, self.place = plan, place
        self.identity = f"name:{plan.name}" if plan.name else f"content:{plan.fingerprint()}"
        self.of_content = f"clue:{self.identity}"
        self.of_file = f"clue:file:{digest(place.path)}" if place else ""
        # Two files are two plans, however alike. Text with no file may be any plan of that title.
        any_plan, fileless = (
            "" if plan.is_strict else f"clue:{kind}:{digest(plan.title)}" for kind in ("title", "text")
        )
        self.sought = [self.of_file, fileless] if place else [any_plan]
        self.of_title = any_plan
        self._left = [self.of_file or fileless, any_plan]

    def to_leave(self, identity: str) -> list[tuple[str, str]]:
        """Each clue to store, and its key."""
        content = self.of_content if identity != self.identity else ""
        clues = [(clue, identity) for clue in (content, *self._left)]
        clues.append((_PATHS, (self.place and self.place.key_for(identity)) or ""))
        return [] if self.plan.name else [(clue, key) for clue, key in clues if clue and key]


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
    if clues.place and not at_home and (is_update or not clues.plan.is_strict):
        paths = clues.place.left_paths(clue.key for clue in stored(_PATHS).tasks)
        if is_update:  # tam 2 stored no paths
            paths |= {each.key: "another file" for each in stored(clues.of_title).tasks if each.key not in paths}
        left = [(identity, path) for identity, path in paths.items() if path and path != clues.place.path]
        if moved := _moved(clues.plan, ((stored(each), path) for each, path in left[:_MOST_CANDIDATES]), is_update):
            return moved
    if found:
        warning = "this file held a similar plan before; this one is new, since only --update or a name edits a plan"
    elif is_update and not at_home:
        warning = "no earlier plan has this file, title or content, so there is nothing to update and all of it is new"
    return Earlier(clues.identity, at_home, is_stored=False, warning=warning)


def _moved(plan: Plan, left: Iterable[tuple[Earlier, str]], is_update: bool) -> Earlier | None:
    """Which of the plans that have left their paths this one is. A doubt is refused: a guess could lose work."""
    alike = [(earlier, path) for earlier, path in left if _resembles(plan, earlier.tasks)]
    if not alike:
        return None
    (earlier, path), *others = alike
    own = "or give it a --name to load it as a plan of its own"
    if others:
        raise Conflict(
            f"this may be the plan that was in any of {', '.join(path for _, path in alike)}; "
            f"load it once from its old path and then move it, {own}"
        )
    if not is_update and not _only_adds_to(plan, earlier.tasks):
        raise Conflict(f"this may be the plan that was in {path}, moved and edited; if so, use --update, {own}")
    return earlier._replace(warning=f"this is taken for the plan that has moved from {path}")


def _is_over(tasks: list[Known]) -> bool:
    return all(task.state in FINISHED or task.is_deleted for task in tasks)


def _is_fresh(plan: Plan, tasks: list[Known]) -> bool:
    """Whether the earlier plan is over, and this one has no tick."""
    return _is_over(tasks) and all(record.state == "planned" for record in plan.records)


def _titles(plan: Plan, tasks: list[Known]) -> tuple[int, int, int]:
    """How many titles the two plans share, how many the earlier has, and how many this one."""
    now = Counter(record.title for record in plan.records if not record.is_group)
    before = Counter(task.title for task in tasks if not task.is_group)
    return (now & before).total(), max(1, before.total()), max(1, now.total())


def _title_of(tasks: list[Known]) -> str | None:
    return next((task.title for task in tasks if task.key == GROUP_KEY and task.is_group), None)


def _is_retitled(plan: Plan, tasks: list[Known]) -> bool:
    return _title_of(tasks) not in (None, plan.title)


def _is_edit_of(plan: Plan, tasks: list[Known]) -> bool:
    """Whether at least half of the titles of the smaller plan are in the other.

    Any two plans may share "Write tests" and "Update the docs". So it takes all those titles if the plan has another
    title, or is fresh.
    """
    shared, *sizes = _titles(plan, tasks)
    return shared * (1 if _is_retitled(plan, tasks) or _is_fresh(plan, tasks) else 2) >= min(sizes)


def _resembles(plan: Plan, tasks: list[Known]) -> bool:
    """Whether a plan from another file may be this one. Without the same title, that takes half of the larger."""
    shared, *sizes = _titles(plan, tasks)
    if _is_fresh(plan, tasks) and (shared < min(sizes) or _is_retitled(plan, tasks)):
        return False
    return 2 * shared >= (min if _title_of(tasks) == plan.title else max)(sizes)


def _only_adds_to(plan: Plan, tasks: list[Known]) -> bool:
    """Whether this is the earlier plan with some more items. Plans from one template differ in a title or an item."""
    shared, before, now = _titles(plan, tasks)
    return shared == before and 2 * shared >= now and not (_is_retitled(plan, tasks) or _is_fresh(plan, tasks))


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
