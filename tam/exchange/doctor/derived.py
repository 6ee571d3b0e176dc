"""Checks of everything that is worked out from tasks, links and events, and its rebuilding."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from peewee import JOIN, Case, fn

from tam.engine.waits import rebuild_all
from tam.exchange.doctor.finding import FIX, Finding, about
from tam.exchange.doctor.history import lost_beginnings
from tam.exchange.lines import EVENT_COUNTS
from tam.exchange.snapshot import page_of, pages
from tam.store import Tx
from tam.store.derived import SOURCE_COLUMNS, indexed_tags, search_text, tallies_of
from tam.store.models import Event, Link, SearchText, Tag, Tally, Task
from tam.store.statement import Dialect, Query, statement, update_by_id
from tam.table import FINISHED


@statement
def _wrong_waits(_: Dialect) -> Query:
    """If each task's counts follow from its neighbours', all equal a recount, which would have to write."""
    other = Task.alias("other")
    others = other.select(fn.COUNT(other.id)).where(other.is_deleted == 0)
    unmet = others.join(Link, on=Link.on_id == other.id).where(Link.task_id == Task.id, other.state != "completed")
    gated_parent = others.where(other.id == Task.parent_id, other.gates > 0)
    children = others.where(other.parent_id == Task.id, other.state.not_in(FINISHED))
    wrong = (Task.gates - unmet != gated_parent) | (Task.open_children != children)
    return Task.select(Task.id).where(wrong).order_by(Task.id)


@statement
def _event_counts(_: Dialect) -> Query:
    def events_with(condition: Any) -> Query:
        return fn.COUNT(Case(None, [(condition, 1)]))

    actual = (fn.COUNT(Event.id), events_with(Event.in_history == 1), events_with(Event.event == "commented"))
    query = Task.select(Task.id, *(getattr(Task, name) for name in EVENT_COUNTS), *actual)
    return query.join(Event, JOIN.LEFT_OUTER, on=Event.task_id == Task.id).group_by(Task.id).order_by(Task.id)


@statement
def _sources(_: Dialect) -> Query:
    query = page_of(Task, *(getattr(Task, name) for name in SOURCE_COLUMNS), SearchText.folded)
    return query.join(SearchText, JOIN.LEFT_OUTER, on=SearchText.id == Task.id)


@statement
def _tags(_: Dialect) -> Query:
    return Tag.select(Tag.task_id, Tag.project_id, Tag.tag)


@statement
def _stray_search_text(_: Dialect) -> Query:
    return SearchText.select(SearchText.id).where(~fn.EXISTS(Task.select(Task.id).where(Task.id == SearchText.id)))


@statement
def _tallies(_: Dialect) -> Query:
    return Tally.select(Tally.project_id, Tally.name, Tally.tasks)


def _miscounted(tx: Tx) -> Iterator[dict[str, int]]:
    lost = set(tx.column(lost_beginnings()))  # a recount would wipe out the only sign of the loss
    for task_id, *counts in tx.run(_event_counts()):
        if counts[:3] != counts[3:] and task_id not in lost:
            yield {"id": task_id, **dict(zip(EVENT_COUNTS, counts[3:], strict=True))}


def check_derived(tx: Tx) -> list[Finding]:
    stored_tags = defaultdict(list)
    for task_id, *tag in tx.run(_tags()):
        stored_tags[task_id].append(tuple(tag))
    wrong_text, wrong_tags = tx.column(_stray_search_text()), []
    tallies = Counter({(project_id, name): -tasks for project_id, name, tasks in tx.run(_tallies())})
    for page in pages(tx, _sources()):
        for *row, folded in page:
            task = dict(zip(SOURCE_COLUMNS, row, strict=True))
            tallies.update(tallies_of(task))
            if folded != search_text(task):
                wrong_text.append(task["id"])
            if set(stored_tags.pop(task["id"], ())) != {(task["project_id"], tag) for tag in indexed_tags(task)}:
                wrong_tags.append(task["id"])
    wrong_waits = tx.column(_wrong_waits())  # which would put the tally of ready tasks out as well
    miscounted = {project for (project, name), off in tallies.items() if off and not (wrong_waits and name == "ready")}
    return [
        *about(wrong_waits, "the count of what it waits for is wrong", FIX),
        *about([row["id"] for row in _miscounted(tx)], "the count of its events is wrong", FIX),
        *about(wrong_text, "the text that search uses is out of date", FIX),
        *about([*wrong_tags, *stored_tags], "the tag index is out of date", FIX),
        *about(sorted(miscounted, key=str), "the count of tasks by state, tag or priority is wrong", FIX, "project"),
    ]


def rebuild_derived(tx: Tx) -> None:
    rebuild_all(tx)
    if rows := list(_miscounted(tx)):
        tx.run_many(update_by_id(Task, EVENT_COUNTS), rows)
