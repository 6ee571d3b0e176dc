"""The one loader of plans and imports: it writes a batch that has been read and checked, in one transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TypedDict

from tam.engine.attempts import new_generation
from tam.engine.creation import insert_links, insert_tasks, stop_runaway
from tam.engine.deadlock import refuse_deadlock
from tam.engine.transition import settle_groups
from tam.engine.waits import count_new
from tam.exchange.batch import Batch, Insert, Progress, no_progress, size_of
from tam.exchange.links import settle_links
from tam.store import Tx
from tam.store.base import Values
from tam.store.models import Task
from tam.store.models.base import Table
from tam.store.models.plans import PlanKey
from tam.store.statement import Dialect, Param, Query, insert, last_id, statement

_ROWS_AT_ONCE = 2_000
_CHARACTERS_AT_ONCE = 4 << 20


class Loaded(TypedDict):
    created: int
    existing: int
    warnings: list[str]


@statement
def _keys(_: Dialect) -> Query:
    return PlanKey.select(PlanKey.plan, PlanKey.key).where(PlanKey.project_id == Param("project_id"))


def load_batch(tx: Tx, batch: Batch, progress: Progress = no_progress) -> Loaded:
    """Add the batch's new tasks. `tx` is exclusive; or it only reads, and the answer is what would be added."""
    progress("Linking", 0, None)
    warnings = list(batch.source.warnings)
    batch.place(tx, warnings)
    new = [node for node in batch.nodes if node.is_new]
    if new and not batch.keeps_ids:
        for node, task_id in zip(new, _new_ids(tx, len(new)), strict=True):
            node.id = task_id
    warnings += settle_links(tx, batch)
    batch.review_links(warnings)
    if tx.mode != "read":
        generation, planned = new_generation(tx, batch.session.caller), list[int]()
        rows = _of_generation(batch.rows(tx), generation, planned) if generation else batch.rows(tx)
        _write(tx, rows, lambda stage, done, _: progress(stage, done, len(new)))
        insert_links(tx, [(node.id, needed) for node in new for needed in node.depends_on])
        if linked := [node.id for node in new if node.parent or node.depends_on]:
            if batch.refuses_deadlocks:
                refuse_deadlock(tx, linked, {node.id: node.label for node in batch.nodes})
            settle_groups(tx, count_new(tx, linked))
        stop_runaway(tx, generation, planned)
    return {"created": len(new), "existing": len(batch.nodes) - len(new), "warnings": warnings}


def _new_ids(tx: Tx, count: int) -> Sequence[int]:
    if tx.mode != "read":
        return tx.store.new_task_ids(count)
    first = (tx.value(last_id(Task)) or 0) + 1
    return range(first, first + count)


def _of_generation(inserts: Iterable[Insert], generation: int, planned: list[int]) -> Iterator[Insert]:
    """Mark the tasks that a run's agent adds, and collect in `planned` those that could be worked."""
    for model, row in inserts:
        if model is Task and row["state"] == "planned" and not row["is_group"]:
            planned.append(row["id"])
        yield model, {**row, "generation": generation} if model is Task else row


def _write(tx: Tx, inserts: Iterable[Insert], progress: Progress) -> None:
    """Events are written at once, not at the commit: the loader runs alone, and they may not fit in memory."""
    pending: defaultdict[type[Table], list[Values]] = defaultdict(list)
    characters = tasks = 0
    taken_keys = cache(lambda project_id: set(tx.run(_keys(), project_id=project_id)))

    def flush() -> None:
        insert_tasks(tx, pending.pop(Task, []))  # first, since the other rows refer to them
        for model, rows in pending.items():
            tx.run_many(insert(model, tuple(rows[0])), rows)
        pending.clear()
        progress("Writing", tasks, None)

    for model, row in inserts:
        if model is PlanKey:  # a key that is taken stays with its task
            taken, key = taken_keys(row["project_id"]), (row["plan"], row["key"])
            if key in taken:
                continue
            taken.add(key)
        pending[model].append(row)
        tasks += model is Task
        characters += size_of(row)
        if len(pending[model]) >= _ROWS_AT_ONCE or characters > _CHARACTERS_AT_ONCE:
            flush()
            characters = 0
    flush()
