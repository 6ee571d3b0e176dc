"""What can be asked of a task, and the steps that follow from it."""

from typing import NamedTuple, TypedDict

from tam.engine.task import Metadata, TaskRow
from tam.rules import Action, Result, Verb


class Work(NamedTuple):
    """A commit that is handed in."""

    repository: str
    branch: str
    commit: str
    base: str | None = None
    target: str | None = None
    queued: bool = False  # to land with no review
    accepted: bool = False  # a leader's acceptance of earlier work stands for this
    details: Metadata | None = None


class Edits(TypedDict, total=False):
    """New values for the columns that an update may change."""

    title: str
    content: str | None
    priority: int
    tags: str
    review: int
    parent_id: int | None


class Request(NamedTuple):
    """One action or edit of the table, with its arguments."""

    verb: Verb
    lease_seconds: int | None = None
    force: bool = False
    failed: bool = False
    note: str | None = None  # also a reason, or a comment's text
    to: str | None = None
    submission: str | None = None
    result: Result = "SUCCESS"
    summary: str | None = None
    deliverables: tuple[str, ...] = ()
    reopen: bool = False
    replacement: int | None = None
    work: Work | None = None
    commit: str | None = None  # that landed, or that takes the place of the one handed in
    question: str | None = None  # the open one that `note` answers
    # An update: new values by column, their names for the event, and the links to add or drop.
    # With an action as its verb, an update spells that action.
    columns: Edits = Edits()
    fields: tuple[str, ...] = ()
    link: tuple[int, ...] = ()
    unlink: tuple[int, ...] = ()
    unlinks_reviewed: int | None = None  # a task under review that would lose a link
    if_revision: int | None = None
    checks_deadlock: bool = True  # false if the caller checks once, after changing many links


class Step(NamedTuple):
    """One event, and the task as that event leaves it."""

    task: TaskRow
    action: Action
    event: str
    metadata: Metadata
