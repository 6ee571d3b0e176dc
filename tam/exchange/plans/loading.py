"""Loading a plan in one transaction: its new tasks, the changes to its old ones, and what recognises it next time."""

import json
from typing import cast

from tam.errors import Invalid
from tam.exchange.batch import NO_LINKS
from tam.exchange.loader import load_batch
from tam.exchange.plans.batch import PlanBatch
from tam.exchange.plans.earlier import Clues, Links, find_earlier
from tam.exchange.plans.ordering import add_order, settle_group_states
from tam.exchange.plans.places import place_of
from tam.exchange.plans.plan import Plan
from tam.exchange.plans.preview import preview
from tam.exchange.plans.reply import Order, PlanReply
from tam.exchange.plans.updating import Updater
from tam.exchange.source import Source
from tam.service.core.session import Session
from tam.store import Tx
from tam.store.models.plans import PlanKey
from tam.store.statement import delete, insert


class _DryRun(Exception):
    """Rolls the transaction back, and carries the answer out."""

    def __init__(self, reply: PlanReply) -> None:
        self.reply = reply


def load_plan(
    session: Session,
    plan: Plan,
    source: Source,
    file: str | None,
    *,
    order: Order = "numbered",
    update: bool = False,
    dry_run: bool = False,
) -> PlanReply:
    """Add the tasks that the board lacks, all or none. `file` is where the plan was read, if it was in a file."""
    clues = Clues(plan, place_of(file, session.settings.folder) if file else None)
    if update and plan.is_strict and not (plan.name or clues.of_file):
        raise Invalid("an update must say which plan it is of: give the plan a name, or load it from its file")
    settle_group_states(plan)
    add_order(plan, order)
    batch = PlanBatch(source, session, plan)
    with source.locating_errors():
        for _ in batch.read():
            pass

    def work(tx: Tx) -> PlanReply:
        reply = _load(tx, batch, clues, update)
        if dry_run:
            keys = {node.id: node.label for node in batch.nodes}
            unborn = dict.fromkeys(node.label for node in batch.nodes if node.is_new)
            raise _DryRun({**reply, "ids": reply["ids"] | unborn, **preview(tx, keys)})
        return reply

    try:
        return session.write(work, exclusive=True)
    except _DryRun as rehearsal:
        return rehearsal.reply


def _load(tx: Tx, batch: PlanBatch, clues: Clues, update: bool) -> PlanReply:
    project_id = batch.session.project(tx).id
    batch.before = find_earlier(tx, project_id, clues, update)
    loaded = load_batch(tx, batch)
    updater = Updater(tx, batch, update)
    differences = updater.run()
    _remember(tx, project_id, batch, clues, updater.asked)
    ids: dict[str, int | None] = {node.label: node.id for node in batch.nodes}
    reply = cast(PlanReply, {"ids": ids, "created": loaded["created"], "existing": loaded["existing"], **differences})
    if warnings := [*filter(None, [batch.before.warning]), *loaded["warnings"], *updater.warnings]:
        reply["warnings"] = warnings
    return reply


def _remember(tx: Tx, project_id: int, batch: PlanBatch, clues: Clues, asked: dict[str, Links]) -> None:
    """Store the task of each key. One that is gone from the file keeps its key, unless another item has taken it."""
    before, scope = batch.before, {"project_id": project_id, "plan": batch.before.identity}
    now = {node.label: (node.id, asked[node.label]) for node in batch.nodes}
    in_file = {node.id for node in batch.nodes}
    for known in before.tasks:
        if known.task_id not in in_file:
            now[f"{known.key}#{known.task_id}" if known.key in now else known.key] = known.task_id, known.asked
    stored = {known.key: (known.task_id, known.asked) for known in before.tasks if before.is_stored}
    outdated = [scope | {"key": key} for key, value in stored.items() if now.get(key) != value]
    rows = [
        scope | {"key": key, "task_id": task_id, "links": json.dumps(links)}
        for key, (task_id, links) in now.items()
        if stored.get(key) != (task_id, links)
    ]
    if in_file:
        clue = {"project_id": project_id, "task_id": max(in_file), "links": NO_LINKS}
        left = [clue | {"plan": name, "key": key} for name, key in clues.to_leave(before.identity)]
        outdated += left
        rows += left
    tx.run_many(delete(PlanKey, (*scope, "key")), outdated)
    tx.run_many(insert(PlanKey, (*scope, "key", "task_id", "links")), rows)
