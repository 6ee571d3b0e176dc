"""One attempt at one task, in a thread of its own: the folder, the agent, the check and the delivery."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar, Unpack

from tam.errors import Conflict, TamError, Unavailable
from tam.git.remotes import RemoteAway
from tam.runs.agent import Agent, Answer, Job
from tam.runs.budget import LEAST_USD
from tam.runs.clients import Outage, Reader
from tam.runs.commands import Commands, Stop
from tam.runs.events import AboutAttempt
from tam.runs.held_task import AttemptState, HeldTask
from tam.runs.logs import attempt_log, new_log_name
from tam.runs.options import RunOptions
from tam.runs.output import Output
from tam.runs.prompt import render
from tam.runs.retries import same_failure
from tam.runs.timeouts import Overdue
from tam.runs.verdict import Verdict, failed_check, stands_without_change
from tam.runs.workspace import Checked, Result, Work, Workspace
from tam.runs.worktrees.taking import BranchInUse
from tam.service.core.faults import as_internal_error
from tam.service.supervision import AttemptFacts
from tam.text import one_line

T = TypeVar("T")
_DATABASE_RETRY_SECONDS = 0.2


class RunContext(NamedTuple):
    """What all the attempts of a run share."""

    options: RunOptions
    agent: Agent
    commands: Commands
    workspace: Workspace


class Attempt:
    """`run` does the work. Other threads read the attributes, and call `stop` and `end_agent`."""

    def __init__(self, context: RunContext, hold: HeldTask, budget_usd: float | None, pauses: int, now: float) -> None:
        self.hold = hold
        self.pauses = pauses  # that the run had made when this began
        self.branch = context.workspace.branch(hold)
        self.started = now  # by the run's clock
        self.began = time.monotonic()
        self.ended: float | None = None
        self.folder: Path | None = None  # once the agent is at work there
        self.reader: Reader | None = None
        self.answer: Answer | None = None
        self.answered = 0.0  # when the agent ended
        self.work: Work | None = None
        self._options, self._agent, self._commands, self._workspace = context
        self.budget_usd = budget_usd  # its share of the run's
        self._log_name = new_log_name(hold.session.settings, hold.task_id, hold.attempt)
        self.log = attempt_log(hold.session.settings, hold.task_id, hold.attempt, self._log_name)
        self._stop, self._stop_agent = Stop(), Stop()
        self._overdue: Overdue | None = None
        self._is_log_named = False
        self._spending = AttemptFacts(tokens=None, cost_usd=None, session=None)  # as on record
        self._noting = threading.Lock()
        self.may_keep_connection = False
        self._output: Output | None = None

    @property
    def about(self) -> AboutAttempt:
        hold = self.hold
        return {
            "task_id": hold.task_id,
            "title": hold.task["title"],
            "agent": hold.agent,
            "attempt": hold.attempt,
            "log": str(self.log),
            "branch": self.branch,
        }

    @property
    def log_writes(self) -> int:
        return self._output.writes if self._output else 0

    @property
    def _stopped_by(self) -> str | None:
        return self._stop.cause or self._commands.stop.cause

    def name_log(self) -> None:
        """Put the log and the branch in the attempt's record, unless they are there. The agent need not wait for it."""
        if not self._is_log_named:
            self.hold.note(log=self._log_name, branch=self.branch)
            self._is_log_named = True

    def note_spending(self) -> None:
        """Put what the client has spent so far in the attempt's record, where it outlasts a runner that is killed."""
        with self._noting:  # so that an earlier count cannot replace the last
            if reader := self.reader:
                facts = AttemptFacts(tokens=reader.tokens_so_far(), cost_usd=reader.cost_usd, session=reader.session)
                if facts != self._spending:
                    self.hold.note(**facts)
                    self._spending = facts

    def stop(self, cause: str) -> None:
        """End the attempt. Its work is saved, and not delivered."""
        self._stop.request(cause)
        self._stop_agent.request(cause)

    def end_agent(self, overdue: Overdue) -> None:
        """End the agent's process, and go on as if it had exited."""
        self._overdue = self._overdue or overdue
        self._stop_agent.request(overdue.words)

    def run(self) -> Verdict:
        try:
            with self._commands.log(self.log) as log:
                self._output = log
                log.note(f"task {self.hold.task_id}, attempt {self.hold.attempt}, by {self.hold.agent}")
                try:
                    verdict = self._work(log)
                except (TamError, ValueError) as error:
                    verdict = self._on_error(log.masked(str(error)), error)
                if self.work and verdict.kind != "delivered":
                    self._workspace.keep(self.hold, self.work)
                log.note(verdict.cause)
                return verdict
        except OSError as error:
            return Verdict("broken", str(error))
        except Exception as fault:  # noqa: BLE001 - the run must still release its tasks
            return Verdict("broken", as_internal_error(fault, self.hold.session.settings).message)
        finally:
            self.ended = time.monotonic()
            self._free_connection()

    def _free_connection(self) -> None:
        """A server allows few connections, and a run may have hundreds of workers."""
        if not self.may_keep_connection:
            self.hold.session.close()

    def _on_error(self, words: str, error: Exception) -> Verdict:
        if cause := self._stopped_by:
            return Verdict("stopped", cause)
        if isinstance(error, BranchInUse):
            return Verdict("impossible", words)
        if isinstance(error, RemoteAway):
            return Verdict("outage", words, outage=Outage("remote_away", words))
        if isinstance(error, Unavailable):
            return Verdict("stopped", words)
        if isinstance(error, Conflict) and "waiting_for" in error.details:
            return Verdict("split", words)
        # The set-up or git has failed: with this task's work, or with any. If the task is lost, nothing is counted.
        return Verdict("failed", words, suspect="set-up")

    def _work(self, log: Output) -> Verdict:
        hold = self.hold
        resume = self._with_retries(hold.earlier_session) if self._agent.is_client else None
        with self._workspace.open(hold, log) as place:
            check = self._options.check and log.masked(self._options.check)
            prompt = render(
                self._options.template, hold.claim, check=check, branch=self.branch, returned=place.briefing or None
            )
            env = hold.variables(self._commands.database) | dict(place.env)
            job = Job(prompt, place.folder, env, log, self._stop_agent, resume, self.budget_usd)
            self.folder = place.folder
            self._free_connection()
            try:
                answer = self.answer = self._agent.run(self._commands, job, self._follow)
                self.answered = time.monotonic()
                failure = self._agent.failure(answer, place.folder, hold.session.settings.folder)
                self._with_retries(self.note_spending)  # before saving, which may fail or be cut short
            finally:
                title = one_line(hold.task["title"])
                work = self.work = place.save(f"{title}\n\nTask {hold.task_id}, attempt {hold.attempt}.")
                if work.base:
                    self._note(base=work.base, commit_id=work.commit if work.changed else None)
        state = self._with_retries(hold.state)
        return (
            self._cut_short(state, answer, work)
            or self._failed(state, answer, failure)
            or self._refused(work, log)
            or self._finish(state, answer, work, log)
        )

    def _follow(self, reader: Reader) -> None:
        self.reader = reader

    def _note(self, **facts: Unpack[AttemptFacts]) -> None:
        self._with_retries(lambda: self.hold.note(**facts))

    def _cut_short(self, state: AttemptState, answer: Answer, work: Work) -> Verdict | None:
        """The verdict, if the attempt is over for a reason other than its work."""
        if cause := self._stopped_by or (state.ending and state.ending.words):
            return Verdict("stopped", cause)
        has_worked = state.has_question or (answer.finished.passed and work.changed)
        outage = answer.outage
        if outage and not self._agent.is_client:
            outage = outage.in_view_of(f"{self.hold.task['title']} {self.hold.task['description']}")
        if outage and not state.handed_in and (outage.is_certain or not has_worked):
            return Verdict("outage", str(outage), outage=outage)
        if state.has_question and not state.handed_in:
            return Verdict("asked", "the agent asked a question")
        if state.waiting_for and (state.handed_in or answer.finished.passed):
            return Verdict("split", f"the task now waits for {', '.join(map(str, state.waiting_for))}")
        return None

    def _failed(self, state: AttemptState, answer: Answer, failure: str | None) -> Verdict | None:
        """The verdict, if the agent failed. What it has handed in stands, however its process ended."""
        if failure is None or state.handed_in:
            return None
        is_client = self._agent.is_client
        if is_client and self._overdue and self._overdue.kind == "silent":
            return Verdict("hung", failure)
        if self._overdue and self._overdue.kind != "silent":
            return Verdict("stopped", failure)
        if self.budget_usd and answer.cost_usd and answer.cost_usd > self.budget_usd - LEAST_USD:
            return Verdict("unpaid", f"it has spent its share of the budget, ${self.budget_usd:.2f}")
        # A client's log is full of its tools' output, which is of no use to the next attempt.
        output = "" if is_client else answer.finished.output
        return Verdict("failed", failure, output, suspect="agent", cannot_run=answer.finished.cannot_run)

    def _refused(self, work: Work, log: Output) -> Verdict | None:
        """The verdict, if the work could not all be committed."""
        if work.refusal is None:
            return None
        refusal = log.masked(work.refusal)
        if work.unresolved:
            return Verdict("failed", refusal)
        if work.hook_output is not None:
            without_work = self._workspace.hook_failure(log)
            if without_work is not None and same_failure(work.hook_output, without_work):
                return Verdict("failed", refusal, suspect="hook")
        return Verdict("refused", refusal)

    def _finish(self, state: AttemptState, answer: Answer, work: Work, log: Output) -> Verdict:
        """Check the work, and deliver it."""
        handed_in, has_check = state.handed_in, self._options.check is not None
        said_done = handed_in is not None and handed_in["verb"] == "done"
        will_land = bool(self._workspace.target and work.changed)
        review = state.needs_review or not (has_check or (said_done and not will_land))
        checked = self._check(work, log) if has_check and (review or not will_land) else None
        if checked and checked.result.stopped:
            return Verdict("stopped", self._stopped_by or checked.result.words)
        if checked and not checked.result.passed:
            cause = f"the check `{log.masked(self._options.check or '')}` {checked.result.words}"
            verdict = failed_check(cause, checked.result.output, checked.without_work, work.ignored)
            return verdict._replace(cannot_run=checked.result.cannot_run and not checked.without_work)
        cause = (
            "the check passed" if checked else "the agent handed it in" if handed_in else "the command exited with 0"
        )
        said = (handed_in and handed_in["summary"]) or answer.summary or "The command printed nothing."
        notes = list(work.notes)
        is_idle = work.changed is False and not stands_without_change(
            checked, said_done=said_done, is_parent=self._with_retries(self.hold.is_parent)
        )
        if is_idle:
            review, cause = True, "no file was changed"
            notes.insert(0, "No file was changed.")
        earlier = self._with_retries(self.hold.summary_of_returned_work) if will_land else None
        summary = "\n\n".join(filter(None, (earlier, said, *notes)))
        result = Result(summary, handed_in["deliverables"] if handed_in else [], review)
        delivery = self._with_retries(lambda: self._workspace.deliver(self.hold, work, result))
        return Verdict("delivered", cause, said, delivery=delivery, plain_success=not is_idle)

    def _check(self, work: Work, log: Output) -> Checked:
        checked = self._workspace.check(self.hold, work, log, self._stop)
        if not checked.result.stopped:
            self._note(check_result=checked.result.as_check(log.masked(self._options.check or "")))
        return checked

    def _with_retries(self, call: Callable[[], T]) -> T:
        """Try a call to the board until the database answers, since the agent's work has been paid for."""
        stopped = threading.Event()
        with self._stop.waking(stopped):
            while True:
                try:
                    return call()
                except Unavailable:
                    if stopped.wait(_DATABASE_RETRY_SECONDS):
                        raise
