"""A leader's actions on a task."""

from typing import Annotated

from tam.engine.request import Request
from tam.errors import Invalid
from tam.service.actions import (
    IN_PASSING,
    ActionReply,
    Applied,
    act,
    apply,
)
from tam.service.core.arguments import Assignee, Note, Reason, SubmissionId, TaskId, task_id
from tam.service.core.links import move_dependents
from tam.service.core.operation import operation
from tam.service.core.parameter import Arg
from tam.service.core.session import Session
from tam.store import Tx


@operation(
    "task.delegate",
    effect="write",
    says="Delegated",
    many=True,
    trimming=IN_PASSING,
    tool="tam_task_delegate",
    leader_tool=True,
    examples=("tam task delegate 12 --to ada",),
)
def delegate(session: Session, id: TaskId, to: Assignee = None) -> ActionReply:
    """Reserve a task for an agent, or for anyone. Its result will need review."""
    return act(session, id, Request("delegate", to=to))


@operation(
    "task.accept",
    effect="write",
    says="Accepted",
    many=True,
    trimming=IN_PASSING,
    tool="tam_task_accept",
    leader_tool=True,
    examples=("tam task accept 12",),
)
def accept(
    session: Session,
    id: TaskId,
    submission: SubmissionId = None,
    note: Note = None,
    reopen: Annotated[bool, Arg("If the result is not a success, reopen the task")] = False,
) -> ActionReply:
    """Accept a submitted result. A success completes the task.

    REVISION_NEEDED leaves it in revision; BLOCKED and INTERRUPTED leave it blocked.
    """
    return act(session, id, Request("accept", submission=submission, note=note, reopen=reopen))


@operation(
    "task.reject",
    effect="write",
    says="Rejected",
    many=True,
    trimming=IN_PASSING,
    tool="tam_task_reject",
    leader_tool=True,
    examples=('tam task reject 12 --reason "No test for the timeout" --to ada',),
)
def reject(
    session: Session,
    id: TaskId,
    reason: Reason,
    submission: SubmissionId = None,
    to: Assignee = None,
    final: Annotated[bool, Arg("Leave it in revision; do not reopen it")] = False,
) -> ActionReply:
    """Send a submitted result back, and reopen the task."""
    if final and to:
        raise Invalid("a final rejection hands the task to no one; give `final` or `to`, not both")
    return act(session, id, Request("reject", note=reason, submission=submission, to=to, reopen=not final))


@operation(
    "task.cancel",
    effect="destroy",
    says="Cancelled",
    many=True,
    trimming=IN_PASSING,
    tool="tam_task_cancel",
    leader_tool=True,
    examples=('tam task cancel 12 --reason "Superseded" --replacement 15',),
)
def cancel(
    session: Session,
    id: TaskId,
    reason: Reason,
    submission: SubmissionId = None,
    replacement: Annotated[int | None, Arg("Its dependents wait for this task instead", task_id, metavar="ID")] = None,
) -> ActionReply:
    """Give a task up. What depends on it keeps waiting, unless it has a replacement."""
    request = Request("cancel", note=reason, submission=submission, replacement=replacement)

    def work(tx: Tx) -> Applied:
        task = session.task(tx, id)
        applied = apply(session, tx, task, request)
        if replacement and applied.outcome.changed:
            unblocked = move_dependents(session, tx, task, replacement, applied.outcome.unblocked)
            applied.outcome = applied.outcome._replace(unblocked=unblocked)
        return applied

    return session.write(work, exclusive=replacement is not None).as_data()


@operation(
    "task.reopen",
    effect="write",
    says="Reopened",
    many=True,
    trimming=IN_PASSING,
    tool="tam_task_reopen",
    leader_tool=True,
    examples=("tam task reopen 12",),
)
def reopen(session: Session, id: TaskId, note: Note = None) -> ActionReply:
    """Put a completed, cancelled, blocked or sent-back task back in the queue."""
    return act(session, id, Request("reopen", note=note))
