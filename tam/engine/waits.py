"""What each task waits for, kept as two counts on its row so that picking work never walks the graph.

`gates` is the number of its unfinished dependencies, plus one if its parent has any gate.
`open_children` is the number of its children that are neither completed nor cancelled.
A deleted task counts for nothing in the counts of others, but its own are kept up.
The counts change by differences, which commute, so two writers can finish two dependencies at once.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from peewee import fn

from tam.engine.loading import UNFINISHED, UNMET, unmet_dependencies
from tam.engine.request import Request
from tam.engine.task import TaskRow
from tam.rules import FINISHED, TERMINAL
from tam.store import Tx
from tam.store.base import Values
from tam.store.cancelled_dependencies import children, mark_cancelled_dependencies
from tam.store.index.rows import ROW_SOURCES, move_tasks, reindex_all, task_columns
from tam.store.models import LIVE, NOT_WAITING, Link, Task
from tam.store.statement import Dialect, Param, Query, statement

# What a change means for other tasks: those that no longer wait, and the groups that may complete or must reopen.
Consequences = tuple[list[int], list[int]]


@statement
def dependents(_: Dialect) -> Query:
    return Link.select(Link.task_id).where(Link.on_id == Param("id")).order_by(Link.task_id)


@statement
def _gated_or_unmet(dialect: Dialect, gated: bool) -> Query:
    condition = LIVE & (Task.gates > 0) if gated else UNMET
    return Task.select(fn.COUNT(Task.id)).where(dialect.one_of(Task.id, "ids"), condition)


@statement
def _under_gated_parent(dialect: Dialect) -> Query:
    child = Task.alias("child")
    query = child.select(child.id).join(Task, on=Task.id == child.parent_id)
    return query.where(dialect.one_of(child.id, "ids"), LIVE, Task.gates > 0)


@statement
def _parents_held_up(dialect: Dialect) -> Query:
    return Task.select(Task.parent_id).where(dialect.one_of(Task.id, "ids"), Task.parent_id.is_null(False), UNFINISHED)


@statement
def _shift(dialect: Dialect, count: str) -> Query:
    column = getattr(Task, count)
    query = Task.update({column: column + Param("by")}).where(dialect.one_of(Task.id, "ids"))
    return query.returning(*task_columns(ROW_SOURCES))


@statement
def _restart_clock(dialect: Dialect) -> Query:
    return Task.update(since=Param("now")).where(dialect.one_of(Task.id, "ids"), Task.lease_expires_at.is_null())


@statement
def _zero_all(_: Dialect) -> Query:
    return Task.update(gates=0, open_children=0, stranded_since=None).where(
        ~NOT_WAITING | Task.stranded_since.is_null(False)
    )


@statement
def _all_ids(_: Dialect) -> Query:
    return Task.select(Task.id)


def count_new(tx: Tx, ids: Sequence[int]) -> list[int]:
    """Count in tasks that were just inserted, with both counts at zero. Returns groups for `settle_groups`."""
    ids = list(ids)
    gates = Counter(task_id for task_id, _ in tx.rows(unmet_dependencies(), ids=ids))
    gates.update(tx.column(_under_gated_parent(), ids=ids))
    _, groups = _apply(tx, gates, Counter(tx.column(_parents_held_up(), ids=ids)))
    mark_cancelled_dependencies(tx, gates)
    return groups


def rebuild_all(tx: Tx) -> None:
    """The counts, and the derived tables, whose buckets follow from the counts."""
    tx.run(_zero_all())
    reindex_all(tx)
    count_new(tx, tx.column(_all_ids()))


def follow_change(tx: Tx, before: TaskRow, after: TaskRow, request: Request) -> Consequences:
    """Update the counts after one task was written."""
    if _seen_by_others(before) == _seen_by_others(after) and not (request.link or request.unlink):
        return [], []
    gates: Counter[int] = Counter()
    open_children: Counter[int] = Counter()
    if step := _is_unmet(after) - _is_unmet(before):
        gates.update(dict.fromkeys(tx.column(dependents(), id=after.id), step))
    if before.gates and (step := before.is_deleted - after.is_deleted):
        gates.update(dict.fromkeys(tx.column(children(), ids=[after.id]), step))
    for step, task, links in ((-1, before, request.unlink), (1, after, request.link)):
        if links:
            gates[task.id] += step * tx.value(_gated_or_unmet(False), ids=list(links))
        if task.parent_id and not task.is_deleted and task.state not in FINISHED:
            open_children[task.parent_id] += step
        if task.parent_id and before.parent_id != after.parent_id:
            gates[task.id] += step * tx.value(_gated_or_unmet(True), ids=[task.parent_id])
    consequences = _apply(tx, gates, open_children)
    if _is_cancelled(before) != _is_cancelled(after):
        mark_cancelled_dependencies(tx, tx.column(dependents(), id=after.id))
    if before.stranded_since is not None and before.is_deleted != after.is_deleted:
        mark_cancelled_dependencies(tx, tx.column(children(), ids=[after.id]))
    if request.link or request.unlink or before.parent_id != after.parent_id:
        mark_cancelled_dependencies(tx, [after.id])
    return consequences


def _seen_by_others(task: TaskRow) -> object:
    return task.is_deleted, task.parent_id, task.state in FINISHED and task.state


def _is_unmet(task: TaskRow) -> bool:
    return not task.is_deleted and task.state != "completed"


def _is_cancelled(task: TaskRow) -> bool:
    return not task.is_deleted and task.state == "cancelled"


def _apply(tx: Tx, gates: Mapping[int, int], open_children: Mapping[int, int]) -> Consequences:
    free: dict[int, str] = {}
    unsettled: set[int] = set()

    def shift(count: str, changes: Mapping[int, int]) -> dict[int, list[int]]:
        """Returns the tasks that gained their first gate (under 1) or lost their last (under -1)."""
        groups, flipped = defaultdict(list), defaultdict(list)
        moved: list[tuple[Values, Values]] = []
        for task_id, change in changes.items():
            if change:
                groups[change].append(task_id)
        for change, ids in groups.items():
            for row in tx.rows(_shift(count), by=change, ids=ids):
                task = dict(zip(ROW_SOURCES, row, strict=True))
                free.pop(task["id"], None)
                if task["is_deleted"]:
                    continue
                waits = task["gates"] + task["open_children"]
                if task["is_group"]:
                    if task["open_children"] if task["state"] in TERMINAL else not waits:
                        unsettled.add(task["id"])
                elif not waits and not task["open_questions"] and task["state"] not in TERMINAL:
                    free[task["id"]] = task["state"]
                if waits in (0, change):
                    moved.append((task | {count: task[count] - change}, task))
                if task["gates"] in (0, change):
                    flipped[1 if change > 0 else -1].append(task["id"])
        move_tasks(tx, moved)
        return flipped

    if open_children:
        shift("open_children", open_children)
    while gates:  # a level of the tree at a time
        below: Counter[int] = Counter()
        for step, parents in shift("gates", gates).items():
            below.update(dict.fromkeys(tx.column(children(), ids=parents), step))
        gates = below
    # An assignee's time to acknowledge runs from when the task can be started.
    if assigned := [task_id for task_id, state in free.items() if state in ("assigned", "in_progress")]:
        tx.run(_restart_clock(), ids=assigned, now=int(tx.now))
    return sorted(free), sorted(unsettled)
