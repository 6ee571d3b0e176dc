"""Making tasks: one, or a whole graph at once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tam.engine import waits
from tam.engine.attempts import new_generation
from tam.engine.caller import TAM, Caller
from tam.engine.events import append_event
from tam.engine.loading import load_tasks
from tam.engine.request import Request
from tam.engine.task import Metadata
from tam.engine.transition import settle_groups, transition
from tam.rules import GENERATIONS, INITIAL, STATUS_NUMBER
from tam.store import Tx
from tam.store.base import Values
from tam.store.index.rows import index_tasks
from tam.store.models import Link, Task
from tam.store.statement import insert
from tam.times import stamp


class Draft(NamedTuple):
    """A checked new task. Its id is from `Store.new_task_ids`, so that drafts can name each other."""

    id: int
    title: str
    description: str = ""
    priority: int = 3
    tags: Sequence[str] = ()
    review: bool = False
    parent: int | None = None
    depends_on: Sequence[int] = ()
    idempotency_key: str | None = None
    is_group: bool = False


def create_tasks(
    tx: Tx, caller: Caller, project_id: int, drafts: Sequence[Draft], names: Mapping[int, str] | None = None
) -> None:
    """Insert and record new tasks. Links need an `exclusive` transaction.

    `names` are what a deadlock's message calls the tasks.
    """
    moment, generation, groups = stamp(tx.now), new_generation(tx, caller), []
    shared: dict[str, object] = {
        "project_id": project_id,
        "state": INITIAL,
        "status": STATUS_NUMBER[INITIAL],
        "is_deleted": 0,
    }
    shared |= {"created": moment, "updated": moment, "since": int(tx.now), "event_count": 1, "entry_count": 1}
    rows = [
        {
            **shared,
            "id": draft.id,
            "title": draft.title,
            "content": draft.description,
            "priority": draft.priority,
            "tags": ",".join(draft.tags),
            "review": int(draft.review),
            "parent_id": draft.parent,
            "idempotency_key": draft.idempotency_key,
            "origin": None,
            "is_group": int(draft.is_group),
            "generation": generation,
        }
        for draft in drafts
    ]
    insert_tasks(tx, rows)
    links = [(draft.id, needed) for draft in drafts for needed in draft.depends_on]
    insert_links(tx, links)
    if linked := [draft.id for draft in drafts if draft.parent or draft.depends_on]:
        if len(drafts) > 1 or _may_close_cycle(drafts[0]):
            from tam.engine.deadlock import refuse_deadlock

            refuse_deadlock(tx, linked, names)
        groups = waits.count_new(tx, linked)
    common = {"project_id": project_id, "event": "created", "action": "create", "created": moment, "in_history": 1}
    for draft in drafts:
        metadata: Metadata = {"priority": draft.priority, "tags": ",".join(draft.tags)}
        append_event(tx, caller, None, INITIAL, metadata, task_id=draft.id, **common)
    settle_groups(tx, groups)
    stop_runaway(tx, generation, [draft.id for draft in drafts if not draft.is_group])


def stop_runaway(tx: Tx, generation: int, ids: Sequence[int]) -> None:
    """Block new, planned tasks of a generation that no run works without a person."""
    if generation > GENERATIONS:
        reason = f"Agents have added tasks for {generation} generations. Reopen this one to have it worked"
        for task in load_tasks(tx, ids):
            transition(tx, TAM, task, Request("block", note=reason))


def _may_close_cycle(lone: Draft) -> bool:
    """Only its parent waits for a new task, so any other cycle must run through that and a dependency."""
    return bool(lone.parent and lone.depends_on) or lone.id in (lone.parent, *lone.depends_on)


def insert_tasks(tx: Tx, rows: Sequence[Values]) -> None:
    """Insert rows that all have the same columns, with their tags, search text and counts."""
    if rows:
        tx.run_many(insert(Task, tuple(rows[0])), rows)
        index_tasks(tx, rows)


def insert_links(tx: Tx, links: Sequence[tuple[int, int]]) -> None:
    """Each pair is (task, the task it depends on). Follow with `waits.count_new`."""
    if links:
        tx.run_many(insert(Link, ("task_id", "on_id")), ({"task_id": task, "on_id": on} for task, on in links))
