"""A task that a worker holds: every call to the board that its attempt needs, fenced by the attempt's number."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, Unpack

from tam.engine.attempts import HandedIn
from tam.engine.caller import Caller
from tam.engine.task import TaskRow
from tam.errors import Forbidden, NotFound
from tam.rules import State
from tam.runs.clients import Resume
from tam.service import Session
from tam.service.actions import ActionReply
from tam.service.operations import lifecycle, tasks
from tam.service.queries.attempts import attempts_of
from tam.service.queries.events import latest_events
from tam.service.supervision import AttemptFacts, has_completed_child, note_attempt
from tam.store import Tx

_WITH_A_RESULT = ("submitted", "completed", "revision", "blocked")


class Ending(NamedTuple):
    """How the task left this attempt."""

    event: str
    by: str | None
    own: bool = False  # the agent did it
    reported: str | None = None  # the result and summary of a submission that is no success
    overtaken: bool = False  # the task has since been cancelled or reopened

    @property
    def words(self) -> str:
        if self.own:
            return f"the agent reports {self.reported}" if self.reported else f"{self.event} by the agent itself"
        return f"the task was {self.event}" + (f" by {self.by}" if self.by else "")

    @property
    def outcome(self) -> Literal["submitted", "blocked", "released"]:
        return "submitted" if self.event == "submitted" else "blocked" if self.event == "blocked" else "released"

    @property
    def lets_agent_finish(self) -> bool:
        """An agent that reported a result may finish what it is saying, for as long as that result stands."""
        return self.own and self.event == "submitted" and not self.overtaken


class AttemptState(NamedTuple):
    """What the board says of an attempt."""

    ending: Ending | None  # None while the task is still this attempt's
    handed_in: HandedIn | None = None
    heard: int | None = None  # set when the agent writes to the board, and by `note_activity`
    has_question: bool = False
    needs_review: bool = False
    waiting_for: tuple[int, ...] = ()


def session_as(session: Session, caller: Caller) -> Session:
    return Session(session.settings, caller, session.store)


class HeldTask:
    def __init__(self, worker: Session, claim: ActionReply) -> None:
        """`worker` made the claim."""
        self.claim = claim
        self.task = claim["task"]
        self.task_id = self.task["id"]
        self.attempt = self.task["attempt"]
        self.agent = worker.caller.actor
        # With no project, so that renaming it does not end the attempt.
        settings = worker.settings._replace(project=None)
        self.session = Session(settings, worker.caller._replace(attempt=self.attempt), worker.store)

    def variables(self, database: str) -> dict[str, str]:
        """What tells the agent, and each `tam` that it starts, who it is."""
        return {
            "TAM_DB": database,
            "TAM_PROJECT": self.task["project"],
            "TAM_AGENT": self.agent,
            "TAM_ROLE": "worker",
            "TAM_TASK_ID": str(self.task_id),
            "TAM_ATTEMPT": str(self.attempt),
        }

    def state(self) -> AttemptState:
        def work(tx: Tx) -> AttemptState:
            task = self.session.task(tx, self.task_id)
            if (task.state, task.attempt, task.assigned_agent) != ("in_progress", self.attempt, self.agent):
                return AttemptState(self._ending(tx, task))
            (record,) = attempts_of(tx, self.task_id, self.attempt)
            return AttemptState(
                None, record.handed_in, record.heard, task.open_questions > 0, task.needs_review, task.waiting_for
            )

        try:
            return self.session.read(work)
        except NotFound:
            return AttemptState(Ending("deleted", None))

    def is_parent(self) -> bool:
        """Whether children have done work for this task."""
        return has_completed_child(self.session, self.task_id)

    def earlier_session(self) -> Resume | None:
        """The client's session to go on with. After two failures in one, a fresh start does better."""
        earlier = [each for each in self.session.read(lambda tx: attempts_of(tx, self.task_id)) if each.session]
        in_last = [each for each in earlier if each.session == earlier[-1].session]
        if not in_last or sum(each.outcome == "failed" for each in in_last) >= 2:
            return None
        return Resume(in_last[-1].session or "", sum(each.tokens or 0 for each in in_last))

    def summary_of_returned_work(self) -> str | None:
        """What was said of the work, if the merge queue sent it back. Resolving a conflict is only a part of it."""
        for earlier in reversed(self.session.read(lambda tx: attempts_of(tx, self.task_id))):
            if earlier.outcome in ("conflict", "submitted", "completed") and earlier.number < self.attempt:
                return earlier.summary if earlier.outcome == "conflict" else None
        return None

    def note(self, **facts: Unpack[AttemptFacts]) -> None:
        note_attempt(self.session, self.task_id, self.attempt, **facts)

    def note_activity(self, seconds_ago: float, *, is_silent: bool) -> int:
        """Record when the agent last gave a sign of life, and return that moment."""
        now = self.session.read(lambda tx: tx.now)
        heard = int(now - seconds_ago)
        self.note(heard=heard, silent_since=heard if is_silent else None)
        return heard

    def deliver(self, summary: str, deliverables: Sequence[str], *, review: bool) -> Literal["completed", "submitted"]:
        if not review:
            with suppress(Forbidden):  # it has come to need review
                lifecycle.done(self.session, self.task_id, summary, list(deliverables))
                return "completed"
        lifecycle.submit(self.session, self.task_id, summary, deliverables=list(deliverables))
        return "submitted"

    def release(self, note: str, *, failed: bool = False) -> State:
        return lifecycle.release(self.session, self.task_id, failed=failed, note=note)["task"]["state"]

    def comment(self, text: str) -> None:
        with suppress(NotFound):
            tasks.comment(session_as(self.session, self.session.caller._replace(attempt=None)), self.task_id, text)

    def _ending(self, tx: Tx, task: TaskRow) -> Ending:
        for record in latest_events(tx, self.task_id, history=True):
            if record.attempt == self.attempt and record.from_state == "in_progress" != record.to_state:
                result = record.metadata.get("result", "SUCCESS")
                reported = None if result == "SUCCESS" else f"{result}: {record.metadata.get('summary', '')}"
                stands = task.attempt == self.attempt and task.state in _WITH_A_RESULT
                return Ending(record.event, record.actor, record.actor == self.agent, reported, not stands)
        return Ending("taken over", task.assigned_agent)
