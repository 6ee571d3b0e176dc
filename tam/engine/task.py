"""A task as the engine sees it."""

import json
from typing import NamedTuple, NotRequired, TypedDict

from tam.rules import Result, State

Metadata = dict[str, object]


class Submission(TypedDict):
    """A result, as its worker handed it in."""

    id: str
    result: Result
    summary: str
    deliverables: list[str]
    by: str
    at: str
    branch: NotRequired[str]
    commit: NotRequired[str]


class TaskRow(NamedTuple):
    """The columns of a task's row, then what is read along with them."""

    id: int
    project_id: int
    state: State
    status: int
    is_deleted: int
    priority: int
    created: str
    updated: str
    since: int
    revision: int
    assigned_agent: str | None
    lease_expires_at: int | None
    lease_seconds: int | None
    attempt: int
    failures: int
    review: int
    parent_id: int | None
    gates: int  # unmet dependencies
    open_children: int
    stranded_since: int | None  # when something that it waits for was cancelled
    event_count: int
    entry_count: int
    comment_count: int
    is_group: int
    open_questions: int
    generation: int  # how many agents of runs, one after another, led to its being added
    origin: str | None
    decision: str | None
    note: str | None
    tags: str
    title: str
    submission: str | None
    content: str | None
    project: str
    project_review: int
    run_id: int | None  # of its latest attempt
    landing_state: str | None
    landing_target: str | None
    landed_commit: str | None
    parent: int | None  # `parent_id`, unless that task is deleted
    depends_on: tuple[int, ...]  # undeleted tasks only
    waiting_for: tuple[int, ...]
    waiting_for_more: int  # children that `waiting_for` leaves out

    @property
    def needs_review(self) -> bool:
        return bool(self.review or self.project_review)

    @property
    def is_waiting(self) -> bool:
        return bool(self.gates or self.open_children or self.is_group or self.open_questions)

    @property
    def submitted(self) -> Submission | None:
        return json.loads(self.submission) if self.submission else None

    @property
    def submission_id(self) -> str | None:
        return submission["id"] if (submission := self.submitted) else None

    @property
    def submitter(self) -> str | None:
        return submission["by"] if (submission := self.submitted) else None

    def lease_lapsed(self, now: float) -> bool:
        return self.lease_expires_at is not None and self.lease_expires_at <= now

    def held_by(self, now: float) -> str | None:
        """The agent with a valid lease or an assignment."""
        return None if self.lease_lapsed(now) else self.assigned_agent


COLUMNS = TaskRow._fields[: TaskRow._fields.index("project")]
