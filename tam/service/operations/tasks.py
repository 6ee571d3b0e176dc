"""Making, reading, editing and deleting one task."""

from typing import TYPE_CHECKING, Annotated, NotRequired

from tam.engine.creation import Draft, create_tasks
from tam.engine.loading import load_tasks
from tam.engine.request import Edits, Request
from tam.engine.task import TaskRow
from tam.errors import Conflict, Invalid
from tam.rules import STATUS_OF_STATE, TERMINAL, Status, Verb
from tam.service.actions import (
    ALREADY_READ,
    FENCED,
    IN_PASSING,
    AboutTask,
    ActionReply,
    Applied,
    act,
    apply,
    around_description,
    unchanged,
)
from tam.service.core.arguments import Priority, TaskId, optional_text, task_id, task_ids
from tam.service.core.budget import Room
from tam.service.core.links import first_reviewed, link_request, neighbours, require_linkable
from tam.service.core.operation import Trimming, operation
from tam.service.core.parameter import Arg
from tam.service.core.projects import ensure_project
from tam.service.core.session import Session
from tam.service.queries.events import EventReply, latest_events
from tam.service.queries.tasks import task_data
from tam.store import Tx
from tam.store.models import KEYED, Task
from tam.store.statement import Dialect, Param, Query, statement
from tam.text import TITLE_CHARACTERS, checked_name, checked_tags, checked_title, required_text

if TYPE_CHECKING:
    from tam.service.queries.questions import QuestionReply

Title = Annotated[str, Arg("One line", checked_title, positional=True)]
Description = Annotated[str | None, Arg("Markdown", from_file=True)]
Parent = Annotated[int | None, Arg("Parent task id", task_id, metavar="ID")]


class Added(AboutTask):
    deduplicated: bool


class TaskDetail(AboutTask):
    events: list[EventReply]
    events_total: int
    imported_as: NotRequired[str]
    questions: NotRequired[list["QuestionReply"]]  # those that are open


def _fit_detail(detail: TaskDetail, room: Room) -> object:
    without_events: TaskDetail = {**detail, "events": []}
    return around_description(without_events, room, detail["events"])


def _idempotency_key(text: str, name: str) -> str | None:
    # Half a title's limit, so that any key fits in a PostgreSQL index.
    return optional_text(text, name) and checked_name(text, name, TITLE_CHARACTERS // 2)


@statement
def _with_key(_: Dialect) -> Query:
    same = (Task.project_id == Param("project")) & (Task.idempotency_key == Param("key"))
    return Task.select(Task.id).where(same, KEYED)


@statement
def _key_of(_: Dialect) -> Query:
    return Task.select(Task.idempotency_key).where(Task.id == Param("id"))


@operation(
    "task.add",
    effect="write",
    says="Added",
    explains=("priority",),
    trimming=IN_PASSING,
    tool="tam_task_create",
    alias="a",
    examples=(
        'tam task add "Fix login" --priority 1 --tag bug',
        'tam task add "Ship it" --depends-on 1,2 --description-file notes.md',
    ),
)
def add(
    session: Session,
    title: Title,
    description: Description = None,
    priority: Priority = None,
    tags: Annotated[list[str] | None, Arg("Tags", checked_tags, "--tag", metavar="TAG")] = None,
    depends_on: Annotated[list[int] | None, Arg("Ids of tasks to finish first", task_ids, metavar="ID")] = None,
    parent: Parent = None,
    review: Annotated[bool, Arg("A leader must accept the result")] = False,
    group: Annotated[bool, Arg("It only holds its children, and completes when they have")] = False,
    idempotency_key: Annotated[
        str | None, Arg("A repeat with this key adds nothing", _idempotency_key, metavar="KEY")
    ] = None,
) -> Added:
    """Add a task."""
    linked = [*(depends_on or ()), *([parent] if parent else ())]
    draft = Draft(0, title, description or "", priority or 3, tags or (), review, parent, depends_on or ())
    draft = draft._replace(idempotency_key=idempotency_key, is_group=group)

    def work(tx: Tx) -> Added:
        project = session.project(tx)
        existing = idempotency_key and tx.value(_with_key(), project=project.id, key=idempotency_key)
        made = existing
        if not made:
            require_linkable(tx, project.id, linked)
            (made,) = tx.store.new_task_ids(1)
            create_tasks(tx, session.caller, project.id, [draft._replace(id=made)])
        return {"task": task_data(load_tasks(tx, [int(made)])[0], tx.now), "deduplicated": bool(existing)}

    return session.write(work, exclusive=bool(linked))


@operation(
    "task.show",
    effect="read",
    context=("project",),
    trimming=Trimming(_fit_detail),
    tool="tam_task_get",
    examples=("tam task show 12",),
)
def show(session: Session, id: TaskId) -> TaskDetail:
    """Read a task and its latest events."""

    def work(tx: Tx) -> TaskDetail:
        task = session.task(tx, id)
        events = [event.as_event() for event in latest_events(tx, id)]
        data = TaskDetail(task=task_data(task, tx.now), events=events, events_total=max(task.event_count, len(events)))
        if task.open_questions:
            from tam.service.queries.questions import questions_of

            data["questions"] = [question for question in questions_of(tx, id) if question["answer"] is None]
        return {**data, "imported_as": task.origin} if task.origin else data

    return session.read(work)


@operation(
    "task.update",
    effect="destroy",  # it overwrites text
    says="Updated",
    explains=("tags",),
    context=FENCED,
    many=True,
    trimming=IN_PASSING,
    tool="tam_task_update",
    examples=("tam task update 12 --priority 1 --tags bug,backend", "tam task update 12 --status todo"),
)
def update(
    session: Session,
    id: TaskId,
    title: Annotated[str | None, Arg("One line", checked_title)] = None,
    description: Description = None,
    status: Annotated[Status | None, Arg("Release or reopen, start, or finish it")] = None,
    priority: Priority = None,
    tags: Annotated[
        list[str] | None, Arg("Replace the tags; empty clears", checked_tags, metavar="A,B", empty_clears=True)
    ] = None,
    parent: Parent = None,
    no_parent: Annotated[bool, Arg("Take it out of its parent")] = False,
    review: Annotated[bool | None, Arg("A leader must accept the result")] = None,
    if_revision: Annotated[int | None, Arg("Only if still at this revision", metavar="N")] = None,
) -> ActionReply:
    """Change a task's fields."""
    if parent and no_parent:
        raise Invalid("give `parent` or `no_parent`, not both")
    edits = (
        ("title", title, Edits(title=title or "")),
        ("description", description, Edits(content=description)),
        ("status", status, Edits()),
        ("priority", priority, Edits(priority=priority or 0)),
        ("tags", tags, Edits(tags=",".join(tags or ()))),
        ("review", review, Edits(review=int(review or 0))),
        ("parent", parent or no_parent or None, Edits(parent_id=parent)),
    )
    fields, columns = tuple(field for field, value, _ in edits if value is not None), Edits()
    if not fields:
        raise Invalid("nothing to update; give at least one field")
    for field, _, edit in edits:
        columns |= edit if field in fields else {}

    def work(tx: Tx) -> Applied:
        task = session.task(tx, id)
        require_linkable(tx, task.project_id, [parent] if parent else [])
        left = [task.parent] if "parent" in fields and task.parent and task.parent != parent else []
        request = Request(_verb_for(task, status), columns=columns, fields=fields, if_revision=if_revision)
        return apply(session, tx, task, request._replace(unlinks_reviewed=first_reviewed(tx, left)))

    return session.write(work, exclusive="parent" in fields).as_data()


def _verb_for(task: TaskRow, status: Status | None) -> Verb:
    if status is None or status == STATUS_OF_STATE[task.state]:
        return "update"
    if status == "todo":
        return "reopen" if task.state in TERMINAL else "release"
    return "done" if status == "done" else "start"


@operation("task.edit", effect="write", says="Renamed", alias="e", examples=('tam task edit 12 "Fix login on Safari"',))
def edit(session: Session, id: TaskId, title: Title) -> ActionReply:
    """Change a task's title."""
    return update(session, id, title=title)


@operation(
    "task.depend",
    effect="destroy",
    says="Relinked",
    trimming=IN_PASSING,
    context=("agent",),
    tool="tam_task_depend",
    examples=("tam task depend 12 --on 7",),
)
def depend(
    session: Session,
    id: TaskId,
    on: Annotated[list[int], Arg("Ids of tasks to finish first", task_ids, metavar="ID")],
    remove: Annotated[bool, Arg("Remove these links")] = False,
) -> ActionReply:
    """Make a task wait for others."""
    if not on:
        raise Invalid("on cannot be empty")

    def work(tx: Tx) -> Applied:
        task = session.task(tx, id)
        request = link_request(tx, task, remove=on) if remove else link_request(tx, task, add=on)
        return apply(session, tx, task, request) if request else unchanged(tx, task)

    return session.write(work, exclusive=True).as_data()


@operation(
    "task.comment",
    effect="write",
    says="Commented on",
    lease="ignores",
    trimming=ALREADY_READ,
    context=("agent",),
    tool="tam_task_comment",
    examples=('tam task comment 12 "Keep the old endpoint"',),
)
def comment(
    session: Session,
    id: TaskId,
    text: Annotated[str, Arg("The comment", required_text, positional=True, from_file=True)],
) -> ActionReply:
    """Comment on any task. Its holder sees it."""
    return act(session, id, Request("comment", note=text))


@operation("task.del", effect="destroy", says="Deleted", many=True, alias="d", examples=("tam task del 12",))
def delete(session: Session, id: TaskId) -> ActionReply:
    """Delete a task. `restore` undoes it."""

    def work(tx: Tx) -> Applied:
        task = session.task(tx, id)
        request = Request("delete", unlinks_reviewed=first_reviewed(tx, neighbours(tx, task)))
        return apply(session, tx, task, request)

    return session.write(work, exclusive=True).as_data()


@operation("task.restore", effect="write", says="Restored", many=True, examples=("tam task restore 12",))
def restore(session: Session, id: TaskId) -> ActionReply:
    """Bring a deleted task back, with its links."""

    def work(tx: Tx) -> Applied:
        task = session.task(tx, id, deleted_too=True)
        if not task.is_deleted:
            return unchanged(tx, task)
        key = tx.value(_key_of(), id=id)
        if key and (other := tx.value(_with_key(), project=task.project_id, key=key)):
            raise Conflict(f"task {other} now has the idempotency key of task {id}; delete it first", task_id=id)
        ensure_project(tx, task.project)
        return apply(session, tx, task, Request("restore"))

    return session.write(work, exclusive=True).as_data()
