"""The tables that every call needs: projects, tasks, their links and events, and the list index.

Each other subject has a file of its own here, which only the code for that subject imports; `schema.MODELS` has all.
Flags are integers, and times are UTC text or Unix seconds, as the Rust tam stored them.
"""

from functools import reduce
from operator import or_

from peewee import SQL, BigAutoField, BigIntegerField, Check, CompositeKey, Expression, IntegerField, TextField

from tam.rules import INITIAL, STATUS_NUMBER
from tam.store.models.base import Flag, Json, Reference, Seconds, Table, default, number, text

FORMAT = 5  # 0 to 2 are the Rust tam's

_NUMBER_OF_STATE = " ".join(f"WHEN '{state}' THEN {status}" for state, status in STATUS_NUMBER.items())


class Project(Table):
    id = BigAutoField()
    name = TextField(constraints=[SQL("UNIQUE")])
    created = TextField()
    updated = TextField()
    is_deleted = Flag()
    review = Flag()


class FormerName(Table):
    """A name that a project had. A checkout whose .tam.toml missed the rename is told so, and starts no new project."""

    name = TextField(primary_key=True)
    project_id = Reference("project")

    class Meta:
        table_name = "project_former_name"


class Task(Table):
    id = BigAutoField()
    project_id = Reference("project")
    # The Rust tam sets no state, so this default makes the database refuse its new rows.
    state = text()
    status = number()
    is_deleted = Flag()
    priority = number(3)
    created = TextField()
    updated = TextField()
    since = Seconds(constraints=default(0))  # when the state began, or the wait ended
    revision = number(1)
    assigned_agent = TextField(null=True)
    lease_expires_at = Seconds(null=True)
    lease_seconds = IntegerField(null=True)
    attempt = number()
    failures = number()
    review = Flag()
    parent_id = Reference("task", null=True)
    is_group = Flag()  # it only holds its children, so it is never offered to an agent
    generation = number()  # how many agents of a run lie between it and a person
    open_questions = number()
    # Derived: its unmet dependencies and unfinished children; see engine/waits.py.
    gates = number()
    open_children = number()
    stranded_since = Seconds(null=True)  # derived; see cancelled_dependencies.py
    # Derived: how many events, history entries and comments the task has.
    event_count = number()
    entry_count = number()
    comment_count = number()
    idempotency_key = TextField(null=True)
    origin = TextField(null=True)  # its id in the tracker that it was imported from
    decision = TextField(null=True)  # a fingerprint of the leader's last request, to know its retry
    note = TextField(null=True)  # the last progress note or reason, cut short
    tags = text()
    title = TextField()
    # Long text comes last, so that reading the other columns never walks through it.
    submission = Json(null=True)
    content = TextField(null=True)

    class Meta:
        constraints = (
            Check(f"status = CASE state {_NUMBER_OF_STATE} ELSE -1 END", "status_agrees_with_state"),
            Check("assigned_agent IS NULL OR state IN ('assigned', 'in_progress')", "holder_only_at_work"),
            Check("lease_expires_at IS NULL OR assigned_agent IS NOT NULL", "lease_has_holder"),
        )


class Event(Table):
    """Something that happened to the task `task_id`, or to the row `subject_id` of another `subject`, such as a run."""

    id = BigAutoField()
    task_id = Reference("task", null=True, enforced=False)
    project_id = Reference("project", null=True, enforced=False)
    subject = text("task")  # the name of a table
    subject_id = BigIntegerField(null=True)
    event = TextField()
    actor = text()
    from_status = IntegerField(null=True)
    to_status = IntegerField(null=True)
    created = TextField()
    in_history = Flag()
    action = TextField(null=True)
    account = TextField(null=True)  # role:name
    from_state = TextField(null=True)
    to_state = TextField(null=True)
    holder = TextField(null=True)  # after the event
    attempt = number()
    metadata = Json(constraints=default("{}"))

    class Meta:
        table_name = "task_events"


class Link(Table):
    """`task_id` depends on `on_id`."""

    task_id = Reference("task")
    on_id = Reference("task")

    class Meta:
        table_name = "task_link"
        primary_key = CompositeKey("task_id", "on_id")


COUNT_KEY = ("project_id", "shelf", "standing", "priority")
ROW_KEY = (*COUNT_KEY, "created", "task_id")


class IndexRow(Table):
    """Each undeleted task, once in each of its scopes, in the order that lists and the queue read."""

    derived = True

    project_id = BigIntegerField()
    shelf = TextField()  # the scope; see index/buckets.py
    standing = TextField()  # the bucket
    priority = IntegerField()
    created = TextField()
    task_id = BigIntegerField()

    class Meta:
        table_name = "task_place"
        primary_key = CompositeKey(*ROW_KEY)


class SearchText(Table):
    """Each task's text as search compares it."""

    derived = True

    id = BigIntegerField(primary_key=True, constraints=[SQL("REFERENCES task (id)")])
    folded = TextField()

    class Meta:
        table_name = "task_search"


class BucketCount(Table):
    """How many index rows share a scope, a bucket and a priority."""

    derived = True

    project_id = BigIntegerField()
    shelf = TextField()
    standing = TextField()
    priority = IntegerField()
    tasks = BigIntegerField()

    class Meta:
        table_name = "task_tally"
        primary_key = CompositeKey(*COUNT_KEY)


def _state_among(*states: str) -> Expression:
    return reduce(or_, (Task.state == state for state in states))


# No list here is an IN: for three or more values, SQLite would build a table of them at each write and each query.
# SQLite uses a partial index only for a query that repeats its condition, so both take it from here.
LIVE = Task.is_deleted == 0
NO_WORK_AHEAD = (Task.gates == 0) & (Task.open_children == 0)
NOT_WAITING = NO_WORK_AHEAD & (Task.is_group == 0) & (Task.open_questions == 0)
FREE_STATES = (INITIAL, "prepared")
WORKABLE_STATES = (*FREE_STATES, "assigned", "in_progress")
QUEUED = LIVE & _state_among(*FREE_STATES, "assigned")
UNDER_WAY = LIVE & _state_among("assigned", "in_progress", "submitted", "revision", "blocked")
CLOSED = LIVE & (Task.status == 2)
LEASED = LIVE & Task.lease_expires_at.is_null(False)
HELD = LIVE & Task.assigned_agent.is_null(False)
RESERVED = HELD & Task.lease_expires_at.is_null() & NOT_WAITING  # ready, but its assignee has taken no lease
WAITS_ON_CANCELLED = LIVE & Task.stranded_since.is_null(False) & _state_among(*WORKABLE_STATES)
IDLE_GROUP = LIVE & (Task.is_group == 1) & (Task.state == INITIAL) & NO_WORK_AHEAD
KEYED = LIVE & Task.idempotency_key.is_null(False) & (Task.idempotency_key != "")
IN_HISTORY = Event.in_history == 1
TELLING = (Event.event != "created") & (Event.event != "updated") & (Event.event != "heartbeat")
OF_OTHER_SUBJECT = Event.subject != "task"
PICK_ORDER = (Task.priority, Task.created, Task.id)
