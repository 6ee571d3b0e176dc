"""Bringing the tasks that a plan made earlier into line with it, as far as is asked and allowed."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cached_property

from tam.engine.deadlock import dependency_edge, refuse_deadlock
from tam.engine.loading import load_tasks
from tam.engine.request import Edits, Request
from tam.engine.task import TaskRow
from tam.engine.transition import transition
from tam.errors import TamError
from tam.exchange.links import WaitGraph, stored_parents
from tam.exchange.plans.batch import PlanBatch
from tam.exchange.plans.earlier import UNSTARTED, Links
from tam.exchange.plans.reply import Differences
from tam.exchange.record import Record
from tam.rules import FINISHED
from tam.service.core.links import first_reviewed, link_request
from tam.store import Tx


@dataclass
class _Change:
    """What the file says of one task that the board does not.

    Links are compared with what the plan asked for last time, so that a link changed on the board stays changed.
    """

    record: Record
    task: TaskRow
    link: set[int]
    unlink: set[int]
    edits: Edits
    finishes: bool

    def __bool__(self) -> bool:
        return bool(self.link or self.unlink or self.edits or self.finishes)


class Updater:
    """Compares a loaded batch with its earlier tasks, and edits them. `asked` ends as the links to remember, by key."""

    def __init__(self, tx: Tx, batch: PlanBatch, is_update: bool) -> None:
        self.tx, self.batch, self.is_update = tx, batch, is_update
        self.wanted = batch.links_wanted()
        self.asked = self.wanted | {key: known.asked for key, known in batch.matched.items()}
        self.warnings: list[str] = []
        self.left_alone: dict[str, str] = {}
        self._relinked: set[int] = set()  # tasks whose new links have not been checked for a deadlock

    def run(self) -> Differences:
        changes = self._changes() if self.batch.matched else []
        if self.is_update:
            self._update(changes)
            differing = list(self.left_alone)
        else:
            self._grow(changes)
            differing = [change.record.identity for change in changes if change]
        found = Differences()
        if self.is_update and (
            updated := [c.record.identity for c in changes if c.record.identity not in self.left_alone]
        ):
            found["updated"] = updated
        if differing:
            found["differing"] = differing
        if self.left_alone:
            found["left_alone"] = self.left_alone
        if deleted := [key for key, known in self.batch.matched.items() if known.is_deleted]:
            found["deleted"] = deleted
        # A named plan in tam's own shape may be given a part at a time.
        if (self.is_update or not self.batch.plan.is_strict) and (gone := self._gone()):
            found["gone"] = gone
        return found

    def _gone(self) -> list[int]:
        here = {known.task_id for known in self.batch.matched.values()}
        live = (known for known in self.batch.before.tasks if not known.is_deleted and known.state != "cancelled")
        return sorted({known.task_id for known in live} - here)

    def _changes(self) -> list[_Change]:
        batch, wanted = self.batch, self.wanted
        deleted = {known.task_id for known in batch.before.tasks if known.is_deleted}
        # A link to finished work holds nothing up, and the links that follow from an order shift with every tick.
        finished = {known.task_id for known in batch.before.tasks if known.state == "completed"}
        ignored = deleted if batch.plan.is_strict else deleted | finished
        live = {known.task_id: key for key, known in batch.matched.items() if not known.is_deleted}
        tasks = {live[task.id]: task for task in load_tasks(self.tx, list(live))}
        changes = []
        for record in batch.plan.records:
            if not (task := tasks.get(key := record.identity)):
                continue
            asked, now, edits = self.asked[key], wanted[key], _edits(record, task)
            if now.parent not in (asked.parent, task.parent, *deleted):
                edits["parent_id"] = now.parent
            link = set(now.depends_on).difference(asked.depends_on, task.depends_on) - ignored
            unlink = set(asked.depends_on).intersection(task.depends_on).difference(now.depends_on) - ignored
            if task.state in FINISHED and not batch.plan.is_strict:
                link, unlink = set(), set()
            finishes = record.state in FINISHED and task.state not in FINISHED and not task.is_group
            changes.append(_Change(record, task, link, unlink, edits, finishes))
        return list(filter(None, changes))

    def _grow(self, changes: list[_Change]) -> None:
        """Only add links: any in a strict plan, and elsewhere those from unstarted tasks to new ones."""
        old = {known.task_id for known in self.batch.before.tasks}
        for change in changes:
            if self.batch.plan.is_strict and change.edits.get("parent_id"):
                self._edit(change, Edits(parent_id=change.edits.pop("parent_id")))
        if self.batch.plan.is_strict:
            self._link([(change, set(change.link)) for change in changes])
        else:
            self._link([(change, change.link - old) for change in changes if change.task.state in UNSTARTED])

    def _update(self, changes: list[_Change]) -> None:
        for change in changes:
            if change.task.state not in UNSTARTED:
                self.left_alone[change.record.identity] = f"it is {change.task.state}"

        def allowed() -> Iterator[_Change]:
            return (change for change in changes if change.record.identity not in self.left_alone)

        # Old links go before new ones come, or two items that changed places would deadlock half-way.
        for change in allowed():
            self._edit(change, Edits(), unlink=change.unlink)
        for change in allowed():
            self._edit(change, change.edits)
        self._link([(change, set(change.link)) for change in allowed()])
        for change in allowed():
            if change.finishes:
                self._finish(change)

    def _link(self, links: list[tuple[_Change, set[int]]]) -> None:
        """Add dependencies. One that would deadlock refuses a strict plan, and is left out of any other."""
        edges = {dependency_edge(change.task.id, other): (change, ids) for change, ids in links for other in ids}
        keys = {node.id: node.label for node in self.batch.nodes}
        if edges and not self.batch.plan.is_strict:
            graph = WaitGraph()
            graph.add_stored(self.tx)
            graph.add(edges)
            for edge, _ in graph.cycles(lambda waiter, awaited: (waiter, awaited) in edges):
                change, ids = edges[edge]
                ids.remove(edge[1])
                other = keys.get(edge[1], f"task {edge[1]}")
                self.warnings.append(f"{change.record.identity}: left out its dependency on {other}: it would deadlock")
        for change, ids in links:
            self._edit(change, Edits(), link=ids)
            change.link -= ids
        if self._relinked:
            refuse_deadlock(self.tx, self._relinked, keys)

    @cached_property
    def _parents(self) -> dict[int, int]:
        return stored_parents(self.tx)

    def _is_within(self, task_id: int | None, ancestor: int) -> bool:
        while task_id and task_id != ancestor:
            task_id = self._parents.get(task_id)
        return bool(task_id)

    def _finish(self, change: _Change) -> None:
        if change.record.state == "completed":
            self._apply(change, Request("done", summary="Ticked in the plan"))
        else:
            self._apply(change, Request("cancel", note="Cancelled in the plan"))

    def _edit(
        self, change: _Change, edits: Edits, link: Set[int] = frozenset(), unlink: Set[int] = frozenset()
    ) -> None:
        request = None
        if link or unlink:
            request = link_request(self.tx, change.task, add=sorted(link), remove=sorted(unlink))
        elif edits:
            names = tuple({"content": "description", "parent_id": "parent"}.get(column, column) for column in edits)
            left = [change.task.parent] if "parent_id" in edits and change.task.parent else []
            request = Request("update", columns=edits, fields=names, unlinks_reviewed=first_reviewed(self.tx, left))
        # One search for deadlocks follows all the links. Only a task moved below itself is refused at once.
        is_circular = self._is_within(parent := edits.get("parent_id"), change.task.id)
        if request and self._apply(change, request._replace(checks_deadlock=is_circular)):
            if link or parent:
                self._relinked.add(change.task.id)
            if "parent_id" in edits:
                self._parents[change.task.id] = parent or 0
            asked = self.asked[change.record.identity]
            depends_on = sorted({*asked.depends_on, *link} - unlink)
            self.asked[change.record.identity] = Links(edits.get("parent_id", asked.parent), depends_on)

    def _apply(self, change: _Change, request: Request) -> bool:
        """Make a request of a task. In an update, a refusal by the rules leaves that task alone."""
        task = self.batch.session.task(self.tx, change.task.id)  # an edit of another task may have changed it
        try:
            transition(self.tx, self.batch.session.caller, task, request)
        except TamError as refusal:
            if not self.is_update or "allowed" not in refusal.details:  # only the rules refuse before any write
                raise
            self.left_alone[change.record.identity] = refusal.message
            return False
        return True


def _edits(record: Record, task: TaskRow) -> Edits:
    """The fields that differ. A priority, tags or a review that the file does not state stay as the board has them."""
    edits = Edits()
    if record.title != task.title:
        edits["title"] = record.title
    if (text := record.description("the plan")).strip() != (task.content or "").strip():
        edits["content"] = text
    if record.priority not in (None, task.priority):
        edits["priority"] = record.priority or task.priority
    if ",".join(record.tags) not in ("", task.tags):
        edits["tags"] = ",".join(record.tags)
    if record.review > task.needs_review:
        edits["review"] = 1
    return edits
