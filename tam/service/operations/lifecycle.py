"""A worker's actions on a task."""

from typing import Annotated

from tam.engine.request import Request, Work
from tam.engine.transition import with_allowed_actions
from tam.errors import Conflict
from tam.rules import NOTE_CHARACTERS, Result
from tam.service.actions import ALREADY_READ, FENCED, TO_READ, ActionReply, Applied, act, apply, renewed_for_runner
from tam.service.core.arguments import Deliverables, Lease, Note, TaskId, optional_name, optional_text
from tam.service.core.operation import operation
from tam.service.core.parameter import Arg
from tam.service.core.session import Session
from tam.store import Tx
from tam.text import required_text

Branch = Annotated[str | None, Arg("The git branch that holds the work, to land it", optional_name, metavar="BRANCH")]


class ProgressReply(ActionReply):
    note: str
    truncated: bool


@operation(
    "task.claim",
    effect="write",
    says="Claimed",
    lease="takes",
    trimming=TO_READ,
    tool="tam_task_claim",
    examples=("tam task claim 12 --agent ada --json",),
)
def claim(
    session: Session,
    id: TaskId,
    lease_seconds: Lease = None,
    force: Annotated[bool, Arg("Take it from another agent")] = False,
) -> ActionReply:
    """Take a task under a lease. Read the handover in the reply."""

    def work(tx: Tx) -> Applied:
        task, request = session.task(tx, id), Request("claim", lease_seconds=lease_seconds, force=force)
        return apply(session, tx, renewed_for_runner(session, tx, task) or task, request)

    data = session.write(work).as_data()
    if data["task"]["state"] == "blocked":
        # The third failure is committed, but the caller must not think that it holds the task.
        refusal = Conflict(f"claim: task {id} is now 'blocked', as its third attempt failed; a leader must reopen it")
        raise session.read(lambda tx: with_allowed_actions(refusal, session.task(tx, id), session.caller, tx.now))
    return data


@operation(
    "task.ack",
    effect="write",
    says="Acknowledged",
    lease="takes",
    trimming=TO_READ,
    context=("agent",),
    tool="tam_task_ack",
    examples=("tam task ack 12 --agent ada",),
)
def ack(session: Session, id: TaskId, lease_seconds: Lease = None) -> ActionReply:
    """Begin a task that was delegated to you."""
    return act(session, id, Request("ack", lease_seconds=lease_seconds))


@operation(
    "task.heartbeat",
    effect="write",
    says="Renewed",
    lease="renews",
    context=FENCED,
    trimming=ALREADY_READ,
    tool="tam_task_heartbeat",
    examples=("tam task heartbeat 12 --agent ada",),
)
def heartbeat(session: Session, id: TaskId, lease_seconds: Lease = None) -> ActionReply:
    """Renew your lease. The reply has new comments."""
    return act(session, id, Request("heartbeat", lease_seconds=lease_seconds))


@operation(
    "task.progress",
    effect="write",
    says="Noted on",
    trimming=ALREADY_READ,
    context=("agent", "attempt"),
    tool="tam_task_progress",
    examples=('tam task progress 12 "Parser done; tests next" --agent ada',),
)
def progress(
    session: Session,
    id: TaskId,
    note: Annotated[str, Arg("What is done and what is next", required_text, positional=True, from_file=True)],
) -> ProgressReply:
    """Leave a note and renew your lease. The reply has new comments."""
    data = act(session, id, Request("progress", note=note))
    return {**data, "note": note[:NOTE_CHARACTERS], "truncated": len(note) > NOTE_CHARACTERS}


@operation(
    "task.release",
    effect="write",
    says="Released",
    many=True,
    explains=("failed",),
    context=FENCED,
    trimming=ALREADY_READ,
    tool="tam_task_release",
    examples=('tam task release 12 --failed --note "The fixture is missing" --agent ada',),
)
def release(
    session: Session,
    id: TaskId,
    force: Annotated[bool, Arg("Even if another agent holds it")] = False,
    failed: Annotated[bool, Arg("Count a failure; the third blocks it")] = False,
    note: Note = None,
) -> ActionReply:
    """Give a task back."""
    return act(session, id, Request("release", force=force, failed=failed, note=note))


@operation("task.start", effect="write", says="Started", many=True, examples=("tam task start 12",))
def start(session: Session, id: TaskId) -> ActionReply:
    """Mark a task as in progress, without a lease.

    No agent is offered it from then on. Agents use `claim`.
    """
    return act(session, id, Request("start"))


@operation(
    "task.done",
    effect="write",
    says="Finished",
    many=True,
    context=FENCED,
    trimming=ALREADY_READ,
    tool="tam_task_complete",
    examples=("tam task done 12", 'tam task done 12 --summary "Added retries" --deliverable src/http.py --agent ada'),
)
def done(
    session: Session,
    id: TaskId,
    summary: Annotated[str | None, Arg("What was done", optional_text, from_file=True)] = None,
    deliverables: Deliverables = None,
    branch: Branch = None,
) -> ActionReply:
    """Finish a task. If it has review: true, submit instead.

    With a branch, the task is submitted until a run or `tam land` has landed that.
    """
    work = _work_on(session, branch, queued=True)
    return act(session, id, Request("done", summary=summary, deliverables=tuple(deliverables or ()), work=work))


@operation(
    "task.submit",
    effect="write",
    says="Submitted",
    trimming=ALREADY_READ,
    context=("agent", "attempt"),
    tool="tam_task_submit",
    examples=('tam task submit 12 --summary "Added retries" --deliverable src/http.py --agent ada',),
)
def submit(
    session: Session,
    id: TaskId,
    summary: Annotated[str, Arg("What was done", required_text, from_file=True)],
    result: Annotated[Result, Arg("How it went")] = "SUCCESS",
    deliverables: Deliverables = None,
    branch: Branch = None,
) -> ActionReply:
    """Hand in a result for a leader to review."""
    request = Request("submit", summary=summary, result=result, deliverables=tuple(deliverables or ()))
    return act(session, id, request._replace(work=_work_on(session, branch, queued=False)))


def _work_on(session: Session, branch: str | None, *, queued: bool) -> Work | None:
    if branch is None:
        return None
    from tam.service.queries.changes import work_on_branch

    return work_on_branch(session, branch, queued=queued)
