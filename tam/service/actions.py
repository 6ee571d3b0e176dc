"""Sending a request through the engine, and the reply that every action on a task gives."""

from typing import Final, NotRequired, TypedDict

from tam.engine.request import Request
from tam.engine.task import TaskRow
from tam.engine.transition import Outcome, transition
from tam.rules import FINISHED
from tam.service.core.budget import Room, cost, latest, shrunk
from tam.service.core.operation import Trimming
from tam.service.core.session import Session
from tam.service.queries.events import EventReply
from tam.service.queries.handover import Comment, Handover, HandoverReply, new_comments
from tam.service.queries.tasks import TaskReply, task_data, with_short_description
from tam.store import Tx

FENCED: Final = ("project", "agent", "attempt")  # the context of a tool whose result the attempt bears on
_LONG_CHARACTERS = 1_000
_HANDED_IN = "Your work is handed in, and the task is not yet complete. Stop now: the run saves, checks and lands it."
_THE_REST = "With limit, tam_task_events gives events, notes and summaries whole, and tam_task_list tasks."


class AboutTask(TypedDict):
    """Any reply that is about one task."""

    task: TaskReply


class ActionReply(AboutTask):
    changed: bool
    unblocked: NotRequired[list[int]]
    handover: NotRequired[HandoverReply]
    comments: NotRequired[list[Comment]]
    handed_in: NotRequired[bool]
    notice: NotRequired[str]


class Applied:
    """What came of a request, with what its caller needs next. It is worded after the commit, as others wait."""

    def __init__(self, tx: Tx, outcome: Outcome) -> None:
        self.outcome, self.now = outcome, tx.now
        self.handover: Handover | None = None
        self.comments: list[Comment] | None = None
        self.notice: str | None = None

    def as_data(self) -> ActionReply:
        task, changed, unblocked, handed_in = self.outcome
        data: ActionReply = {"task": task_data(task, self.now), "changed": changed}
        if unblocked or task.state in FINISHED:
            data["unblocked"] = unblocked
        if self.handover:
            data["handover"] = self.handover.as_data()
        if self.comments is not None:
            data["comments"] = self.comments
        if handed_in:
            data["handed_in"], data["notice"] = True, _HANDED_IN
        elif self.notice:
            data["notice"] = self.notice
        return data


def act(session: Session, task_id: int, request: Request) -> ActionReply:
    """Carry out a request in a transaction of its own."""
    return session.write(lambda tx: apply(session, tx, session.task(tx, task_id), request)).as_data()


def apply(session: Session, tx: Tx, task: TaskRow, request: Request) -> Applied:
    """Carry out a request as part of a transaction."""
    outcome = transition(tx, session.caller, task, request)
    applied = Applied(tx, outcome)
    if request.verb in ("claim", "ack"):
        applied.handover = Handover(tx, task)
    elif request.verb in ("heartbeat", "progress"):
        applied.comments = new_comments(tx, task, session.caller.actor)
    elif task.landed_commit and (
        request.verb in ("cancel", "delete") or task.state == "completed" != outcome.task.state
    ):
        commit = task.landed_commit[:12]
        applied.notice = f"Its commit {commit} is still on {task.landing_target}; `git revert` takes it out."
    elif outcome.task.state == "completed" != task.state and _may_have_a_branch(task):
        from tam.service.queries.left_behind import left_behind_notice

        applied.notice = left_behind_notice(tx, task.id)
    return applied


def _may_have_a_branch(task: TaskRow) -> bool:
    """Spares the usual case two queries: an agent outside any run that finishes its first attempt."""
    return task.attempt > 1 or task.run_id is not None or bool(task.submission or task.landing_state)


def renewed_for_runner(session: Session, tx: Tx, task: TaskRow) -> TaskRow | None:
    """The task with its lease renewed, if that lapsed though its runner is alive, as after a laptop's sleep."""
    if task.run_id is None or not task.lease_lapsed(tx.now):
        return None
    from tam.service.runner_locks import renew_for_runner

    return renew_for_runner(session, tx, task)


def unchanged(tx: Tx, task: TaskRow) -> Applied:
    return Applied(tx, Outcome(task, False, []))


def _cut_description(reply: AboutTask, room: Room) -> object:
    notice = {"cut": f"Long parts are cut; tam_task_get has the description whole. {_THE_REST}"}
    return shrunk({**reply, "task": with_short_description(reply["task"])}, room.beside(notice)) | notice


def _skip_long_description(reply: AboutTask, _: Room) -> object:
    if len(reply["task"]["description"]) <= _LONG_CHARACTERS:
        return reply
    return {**reply, "task": with_short_description(reply["task"]), "cut": "tam_task_get has the description whole."}


def around_description(reply: AboutTask, room: Room, events: list[EventReply] | None = None) -> object:
    """Trim all but the description. The rest of the task comes first, and events get the room that is left."""
    description = reply["task"]["description"]
    whole: AboutTask = {**reply, "task": {**reply["task"], "description": ""}}
    notice = {"cut": f"Long parts are cut, but not the description. {_THE_REST}"}
    left = room.beside(notice) - cost(description) + cost("")
    rest = shrunk(whole, left)
    if cost(rest) >= left:  # the description alone breaks the budget, so the rest gets half of one
        left = room.bytes // 2
        rest = shrunk(whole, left)
    kept = None if events is None else latest(events, left - cost(rest))
    fitted = {**rest, "task": {**rest["task"], "description": description}}
    fitted |= {} if kept is None else {"events": kept}
    return fitted if (rest, kept) == (whole, events) else fitted | notice


# For a task that the caller is about to work on; one that it has read already; and any other.
TO_READ = Trimming(around_description)
ALREADY_READ = Trimming(_cut_description, _skip_long_description)
IN_PASSING = Trimming(_cut_description)
