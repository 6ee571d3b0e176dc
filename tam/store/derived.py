"""Tags, search text and tallies: copies of what the task rows say, kept in shapes that are quick to ask."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from peewee import EXCLUDED

from tam.store.base import Tx, Values
from tam.store.models import FREE_STATES, SearchText, Tag, Tally, Task
from tam.store.statement import Dialect, Param, Query, insert, statement, update_by_id
from tam.text import fold

# What the derived rows are made from. A new row may leave out those on the second line.
SOURCE_COLUMNS = (
    *("id", "project_id", "state", "is_deleted", "priority", "tags", "title", "content", "origin"),
    *("assigned_agent", "lease_expires_at", "gates", "open_children"),
)
_TAG_COLUMNS = ("project_id", "tag", "task_id")


@statement
def _add_to_count(_: Dialect) -> Query:
    return (
        Tally.insert(project_id=Param("project_id"), name=Param("name"), tasks=Param("tasks"))
        .on_conflict(
            conflict_target=(Tally.project_id, Tally.name),
            update={Tally.tasks: Tally.tasks + EXCLUDED.tasks},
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
def _clear(_: Dialect, model: type[Tag | SearchText | Tally]) -> Query:
    return model.delete()


def search_text(task: Values) -> str:
    # Folded text has no capitals, so no search can match across this separator.
    return "A".join(fold(task[name] or "") for name in ("title", "origin", "content"))


def indexed_tags(task: Values) -> set[str]:
    return set() if task["is_deleted"] else set(filter(None, task["tags"].split(",")))


def tag_tally(tag: str) -> str:
    return f"tag:{tag}"


def priority_tally(priority: int) -> str:
    return f"priority:{priority}"


def holder_tally(agent: str) -> str:
    return f"holder:{agent}"


def tallies_of(task: Values) -> list[tuple[int, str]]:
    """The tallies that count this task."""
    if task["is_deleted"]:
        return []
    names = [task["state"], priority_tally(task["priority"]), *map(tag_tally, indexed_tags(task))]
    if task.get("assigned_agent") is not None:
        names += ["held", holder_tally(task["assigned_agent"])]
    if task.get("lease_expires_at") is not None:
        names.append("leased")
    if task["state"] in FREE_STATES and not (task.get("gates") or task.get("open_children")):
        names.append("ready")
    return [(task["project_id"], name) for name in names]


def change_tallies(tx: Tx, changes: Mapping[tuple[int, str], int]) -> None:
    for (project_id, name), change in changes.items():
        if change:
            tx.at_commit(_add_to_count(), {"project_id": project_id, "name": name, "tasks": change})


def index_tasks(tx: Tx, tasks: Sequence[Values]) -> None:
    """Add the derived rows of tasks that were just inserted."""
    tx.run_many(insert(SearchText, ("id", "folded")), ({"id": t["id"], "folded": search_text(t)} for t in tasks))
    if tags := [row for task in tasks for row in _tag_rows(task, indexed_tags(task))]:
        tx.run_many(insert(Tag, _TAG_COLUMNS), tags)
    change_tallies(tx, Counter(tally for task in tasks for tally in tallies_of(task)))


def reindex_task(tx: Tx, before: Values, after: Values) -> None:
    """Bring the derived rows of one task in line with a change."""
    if before["title"] != after["title"] or before["content"] != after["content"]:
        tx.run(update_by_id(SearchText, ("folded",)), id=after["id"], folded=search_text(after))
    old, new = indexed_tags(before), indexed_tags(after)
    if old - new:
        tx.run_many(_drop_tag(), _tag_rows(after, old - new))
    if new - old:
        tx.run_many(insert(Tag, _TAG_COLUMNS), _tag_rows(after, new - old))
    changes = Counter(tallies_of(after))
    changes.subtract(tallies_of(before))
    change_tallies(tx, changes)


def reindex_all(tx: Tx) -> None:
    for model in (Tag, SearchText, Tally):
        tx.run(_clear(model))
    after = 0
    while page := tx.rows(_source_page(), after=after):
        index_tasks(tx, [dict(zip(SOURCE_COLUMNS, row, strict=True)) for row in page])
        after = page[-1][0]


def _tag_rows(task: Values, tags: Iterable[str]) -> list[Values]:
    return [{"project_id": task["project_id"], "tag": tag, "task_id": task["id"]} for tag in tags]
