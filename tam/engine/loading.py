"""Reading tasks, with their links and what they wait for."""

from collections import defaultdict
from collections.abc import Sequence

from peewee import JOIN, SQL, Table, fn

from tam.engine.task import COLUMNS, TaskRow
from tam.rules import FINISHED
from tam.store import Tx
from tam.store.base import Row
from tam.store.models import LIVE, Link, Project, Task
from tam.store.models.attempts import Attempt
from tam.store.statement import Columns, Dialect, Param, Query, Select, statement

_LONG_TEXT = ("submission", "content")  # the last of the columns
_SHORT_CHARACTERS = 8_000
_PAGE_CHARACTERS = 16 << 20

UNMET = LIVE & (Task.state != "completed")  # of a dependency
UNFINISHED = LIVE & Task.state.not_in(FINISHED)  # of a child


def _select(dialect: Dialect, characters: int | None) -> Select:
    """Tasks with only so many characters of each long text, or with all of them."""

    def long_text(name: str) -> Query:
        whole: Query = getattr(Task, name)
        if characters is None:
            return whole
        return fn.SUBSTR(whole, 1, characters) if characters else SQL("NULL")

    # Plain tables are quicker to define than a model or its alias, and every command runs this.
    other, landing = Table("task").alias("other"), Table("landing")
    query = Task.select(
        Columns(Task, COLUMNS[: -len(_LONG_TEXT)]),
        *map(long_text, _LONG_TEXT),
        Project.name,
        Project.review,
        Attempt.select(Attempt.run_id).where(Attempt.task_id == Task.id, Attempt.number == Task.attempt),
        *(landing.c.state, landing.c.target, landing.c.landed_commit),
        other.select(other.c.id).where(other.c.id == Task.parent_id, other.c.is_deleted == 0),
        Link.select(dialect.comma_list(Link.on_id))
        .join(other, on=other.c.id == Link.on_id)
        .where(Link.task_id == Task.id, other.c.is_deleted == 0),
    ).join(Project, on=Project.id == Task.project_id)
    return query.join(landing, JOIN.LEFT_OUTER, on=landing.c.task_id == Task.id)


@statement
def _one(dialect: Dialect, lock: bool) -> Query:
    query = _select(dialect, None).where(Task.id == Param("id"))
    return dialect.locked(query, Task, False) if lock else query


@statement
def _many(dialect: Dialect, characters: int | None) -> Query:
    return _select(dialect, characters).where(dialect.one_of(Task.id, "ids"))


@statement
def unmet_dependencies(dialect: Dialect) -> Query:
    query = Link.select(Link.task_id, Link.on_id).join(Task, on=Task.id == Link.on_id)
    return query.where(dialect.one_of(Link.task_id, "ids"), UNMET)


@statement
def _open_children(dialect: Dialect) -> Query:
    return Task.select(Task.parent_id, Task.id).where(dialect.one_of(Task.parent_id, "ids"), UNFINISHED)


@statement
def _first_open_children(_: Dialect) -> Query:
    return Task.select(Task.id).where(Task.parent_id == Param("id"), UNFINISHED).order_by(Task.id).limit(Param("limit"))


@statement
def _gated_ancestors(dialect: Dialect) -> Query:
    gated = LIVE & (Task.gates > 0)
    first = Task.select(Task.id, Task.parent_id).where(dialect.one_of(Task.id, "ids"), gated)
    chain = first.cte("chain", recursive=True, columns=("id", "parent_id"))
    above = Task.select(Task.id, Task.parent_id).join(chain, on=Task.id == chain.c.parent_id).where(gated)
    chain = chain.union(above)
    return chain.select_from(chain.c.id, chain.c.parent_id)


def load_task(tx: Tx, task_id: int, *, waits: bool = True) -> TaskRow | None:
    """One task, deleted or not. In a transaction that writes, its row is locked.

    Without `waits`, `waiting_for` is left empty, which saves listing a parent's children.
    """
    tasks = _tasks(tx.rows(_one(tx.mode == "write"), id=task_id))
    return next(iter(_with_waits(tx, tasks) if waits else tasks), None)


def load_tasks(tx: Tx, ids: Sequence[int], *, long_text: bool = True) -> list[TaskRow]:
    """In the order of `ids`. Without `long_text`, descriptions and submissions are not read."""
    return _load(tx, ids, None if long_text else 0)


def load_page(tx: Tx, ids: Sequence[int]) -> list[TaskRow]:
    """The first of these tasks, whole. The page ends early once its long texts pass 16 MiB, which bounds memory."""
    page, room = [], _PAGE_CHARACTERS
    for task in _load(tx, ids, _SHORT_CHARACTERS):
        if _SHORT_CHARACTERS in (len(task.content or ""), len(task.submission or "")):
            if room < 0:
                break
            (task,) = _load(tx, [task.id], None)
            room -= len(task.content or "") + len(task.submission or "")
        page.append(task)
    return page


def _load(tx: Tx, ids: Sequence[int], characters: int | None) -> list[TaskRow]:
    if not ids:
        return []
    found = {task.id: task for task in _with_waits(tx, _tasks(tx.rows(_many(characters), ids=list(ids))))}
    return [found[task_id] for task_id in ids if task_id in found]


def _tasks(rows: list[Row]) -> list[TaskRow]:
    return [
        TaskRow._make((*row[:-1], tuple(sorted(map(int, row[-1].split(",")))) if row[-1] else (), (), 0))
        for row in rows
    ]


def _with_waits(tx: Tx, tasks: list[TaskRow]) -> list[TaskRow]:
    if not (waiting := [task for task in tasks if task.gates or task.open_children]):
        return tasks
    waits = _waiting_for(tx, waiting)
    return [
        task._replace(waiting_for=waits[task.id], waiting_for_more=_unlisted_children(tx, task))
        if task.id in waits
        else task
        for task in tasks
    ]


def _waiting_for(tx: Tx, tasks: Sequence[TaskRow]) -> dict[int, tuple[int, ...]]:
    """The ids behind the counts of these tasks."""
    own: defaultdict[int, set[int]] = defaultdict(set)
    gated = [task for task in tasks if task.gates]
    parents = [task.parent for task in gated if task.parent]
    above: dict[int, int] = dict(tx.rows(_gated_ancestors(), ids=parents)) if parents else {}
    if gated:
        for task_id, needed in tx.rows(unmet_dependencies(), ids=list({task.id for task in gated} | set(above))):
            own[task_id].add(needed)
    inherited: dict[int | None, set[int]] = {}
    for parent in sorted(set(parents)):
        found: set[int] = set()
        ancestor, walked = parent, set()
        while ancestor in above and ancestor not in inherited and ancestor not in walked:
            walked.add(ancestor)
            found |= own[ancestor]
            ancestor = above[ancestor]
        inherited[parent] = found | inherited.get(ancestor, set())
    waits = {task.id: own[task.id] | inherited.get(task.parent, set()) for task in tasks}
    for task in tasks:
        if _unlisted_children(tx, task):
            waits[task.id].update(tx.column(_first_open_children(), id=task.id, limit=tx.most_children))
    if epics := [task.id for task in tasks if task.open_children and not _unlisted_children(tx, task)]:
        for epic, child in tx.rows(_open_children(), ids=epics):
            waits[epic].add(child)
    return {task_id: tuple(sorted(ids)) for task_id, ids in waits.items()}


def _unlisted_children(tx: Tx, task: TaskRow) -> int:
    return max(0, task.open_children - tx.most_children) if tx.most_children else 0
