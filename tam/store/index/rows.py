"""Index rows, counts and search text: copies of what the task rows say, kept in shapes that are quick to ask."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from peewee import Field

from tam.store.base import Row, Tx, Values
from tam.store.index.buckets import WAIT_COLUMNS, bucket_of, scopes_of
from tam.store.models import COUNT_KEY, ROW_KEY, BucketCount, IndexRow, SearchText, Task
from tam.store.models.base import columns_of
from tam.store.paging import pages
from tam.store.statement import delete, delete_all, insert, update_by_id
from tam.text import fold

# The columns of a task that its index rows and its search text are made from.
ROW_SOURCES = (
    *("id", "project_id", "state", "is_deleted", "priority", "created", "tags"),
    *("assigned_agent", "lease_expires_at", "failures", "stranded_since", *WAIT_COLUMNS),
)
TEXT_SOURCES = ("id", "title", "origin", "content")
_row_sources = itemgetter(*ROW_SOURCES)


def task_columns(names: Iterable[str]) -> list[Field]:
    return columns_of(Task, names)


def task_pages(tx: Tx, names: tuple[str, ...]) -> Iterator[list[Values]]:
    """These columns of every task, deleted or not."""
    for page in pages(tx, Task, names):
        yield [dict(zip(names, row, strict=True)) for row in page]


def search_text(task: Values) -> str:
    # Folded text has no capitals, so no search can match across this separator.
    return "A".join(fold(task[name] or "") for name in TEXT_SOURCES[1:])


def rows_of(task: Values) -> set[Row]:
    rest = (bucket_of(task), task["priority"], task["created"], task["id"])
    return {(task["project_id"], scope, *rest) for scope in scopes_of(task)}


def count_key(row: Row) -> Row:
    return row[: len(COUNT_KEY)]


def move_tasks(tx: Tx, changes: Iterable[tuple[Values | None, Values]]) -> None:
    """Bring index rows and counts in line with rows that have changed. Each change is (before, after)."""
    removed: list[Row] = []
    added: list[Row] = []
    for before, after in changes:
        old, new = rows_of(before) if before else set(), rows_of(after)
        if old != new:
            removed += old - new
            added += new - old
    for change, rows, step in ((delete, removed, -1), (insert, added, 1)):
        if rows:
            tx.run_many(change(IndexRow, ROW_KEY), [dict(zip(ROW_KEY, row, strict=True)) for row in rows])
            for row in rows:
                tx.count_changes[count_key(row)] += step


def index_tasks(tx: Tx, tasks: Sequence[Values]) -> None:
    """Add the derived rows of tasks that were just inserted."""
    _add_text(tx, tasks)
    move_tasks(tx, ((None, task) for task in tasks))


def reindex_task(tx: Tx, before: Values, after: Values) -> None:
    """Bring the derived rows of one task in line with a change."""
    if before["title"] != after["title"] or before["content"] != after["content"]:
        tx.run(update_by_id(SearchText, ("folded",)), id=after["id"], folded=search_text(after))
    if _row_sources(before) != _row_sources(after):
        move_tasks(tx, [(before, after)])


def reindex_all(tx: Tx) -> None:
    for model in (IndexRow, BucketCount, SearchText):
        tx.run(delete_all(model))
    tx.count_changes.clear()
    for page in task_pages(tx, ROW_SOURCES):
        move_tasks(tx, ((None, task) for task in page))
    for page in task_pages(tx, TEXT_SOURCES):
        _add_text(tx, page)


def _add_text(tx: Tx, tasks: Sequence[Values]) -> None:
    tx.run_many(insert(SearchText, ("id", "folded")), ({"id": t["id"], "folded": search_text(t)} for t in tasks))
