"""Tags, search text and state counts: copies of what the task rows say, kept in shapes that are quick to ask."""

from collections import Counter
from collections.abc import Iterable, Sequence

from peewee import EXCLUDED

from tam.store.base import Tx, Values
from tam.store.models import SearchText, StateCount, Tag, Task
from tam.store.statement import Dialect, Param, Query, insert, statement, update_by_id
from tam.text import fold

# What `index_tasks` needs of each row.
SOURCE_COLUMNS = ("id", "project_id", "state", "is_deleted", "tags", "title", "content", "origin")
_TAG_COLUMNS = ("project_id", "tag", "task_id")


@statement
def _add_to_count(_: Dialect) -> Query:
    return (
        StateCount.insert(project_id=Param("project_id"), state=Param("state"), tasks=Param("tasks"))
        .on_conflict(
            conflict_target=(StateCount.project_id, StateCount.state),
            update={StateCount.tasks: StateCount.tasks + EXCLUDED.tasks},
        )
        .returning()
    )


@statement
def _drop_tag(_: Dialect) -> Query:
    return Tag.delete().where(*(getattr(Tag, name) == Param(name) for name in _TAG_COLUMNS))


@statement
def _source_page(_: Dialect) -> Query:
    columns = (getattr(Task, name) for name in SOURCE_COLUMNS)
    return Task.select(*columns).where(Task.id > Param("after")).order_by(Task.id).limit(500)


@statement
def _clear(_: Dialect, model: type[Tag | SearchText | StateCount]) -> Query:
    return model.delete()


def search_text(task: Values) -> str:
    # Folded text has no capitals, so no search can match across this separator.
    return "A".join(fold(task[name] or "") for name in ("title", "origin", "content"))


def indexed_tags(task: Values) -> set[str]:
    return set() if task["is_deleted"] else set(filter(None, task["tags"].split(",")))


def index_tasks(tx: Tx, tasks: Sequence[Values]) -> None:
    """Add the derived rows of tasks that were just inserted."""
    tx.run_many(insert(SearchText, ("id", "folded")), ({"id": t["id"], "folded": search_text(t)} for t in tasks))
    if tags := [row for task in tasks for row in _tag_rows(task, indexed_tags(task))]:
        tx.run_many(insert(Tag, _TAG_COLUMNS), tags)
    _count(tx, added=tasks, removed=())


def reindex_task(tx: Tx, before: Values, after: Values) -> None:
    """Bring the derived rows of one task in line with a change."""
    if before["title"] != after["title"] or before["content"] != after["content"]:
        tx.run(update_by_id(SearchText, ("folded",)), id=after["id"], folded=search_text(after))
    old, new = indexed_tags(before), indexed_tags(after)
    if old - new:
        tx.run_many(_drop_tag(), _tag_rows(after, old - new))
    if new - old:
        tx.run_many(insert(Tag, _TAG_COLUMNS), _tag_rows(after, new - old))
    if before["state"] != after["state"] or before["is_deleted"] != after["is_deleted"]:
        _count(tx, added=(after,), removed=(before,))


def reindex_all(tx: Tx) -> None:
    for model in (Tag, SearchText, StateCount):
        tx.run(_clear(model))
    after = 0
    while page := tx.rows(_source_page(), after=after):
        index_tasks(tx, [dict(zip(SOURCE_COLUMNS, row, strict=True)) for row in page])
        after = page[-1][0]


def _tag_rows(task: Values, tags: Iterable[str]) -> list[Values]:
    return [{"project_id": task["project_id"], "tag": tag, "task_id": task["id"]} for tag in tags]


def _count(tx: Tx, added: Iterable[Values], removed: Iterable[Values]) -> None:
    changes: Counter[tuple[int, str]] = Counter()
    for step, tasks in ((1, added), (-1, removed)):
        for task in tasks:
            if not task["is_deleted"]:
                changes[task["project_id"], task["state"]] += step
    for (project_id, state), change in changes.items():
        tx.at_commit(_add_to_count(), {"project_id": project_id, "state": state, "tasks": change})
