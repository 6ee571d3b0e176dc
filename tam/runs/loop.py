"""The loop of a run. Each turn reads what has happened, records it, and gives work to the workers that are free."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from tam.engine.task import TaskRow
from tam.errors import TamError, Unavailable
from tam.git.remotes import RemoteAway
from tam.runs.attempt import RunContext
from tam.runs.budget import Budget
from tam.runs.clients import Outage
from tam.runs.clock import Clock
from tam.runs.events import Report, Waiting
from tam.runs.outcomes import Outcomes
from tam.runs.pacing import Pacing
from tam.runs.picking import Picker
from tam.runs.queued import QueuedAttempts
from tam.runs.record import RunRecord
from tam.runs.remaining import RemainingWork
from tam.runs.retries import TASKS_BEFORE_STOP
from tam.runs.workers import Workers
from tam.times import iso_at

# Commits to the board, exits and the merge queue wake the loop. These are for what nothing announces.
_BUSY_TURN_SECONDS = 0.25
_IDLE_TURN_SECONDS = 5.0
_CLEAN_SECONDS = 15 * 60
_AT_ONCE = ("interrupted", "requested", "bad_key", "no_credit")  # the reasons to end the agents too


class Parts(NamedTuple):
    """What a run that has begun consists of."""

    context: RunContext
    clock: Clock
    record: RunRecord
    pacing: Pacing
    budget: Budget
    workers: Workers
    outcomes: Outcomes
    queued: QueuedAttempts
    remaining: RemainingWork


class Loop:
    """Takes a run's turns. Only one thread calls it."""

    def __init__(self, parts: Parts, report: Report, try_out: Callable[[], Future[None]]) -> None:
        """`try_out` starts the trial of the set-up and the check."""
        self._clock, self._record, self._pacing = parts.clock, parts.record, parts.pacing
        self._budget, self._workers = parts.budget, parts.workers
        self._outcomes, self._queued, self._remaining = parts.outcomes, parts.queued, parts.remaining
        self._options, self._workspace = parts.context.options, parts.context.workspace
        self._report = report
        self._try_out = try_out
        self.picker = Picker(self._options, self._workspace, self._outcomes.retries, self._is_busy_with)
        self.trial: Future[None] | None = None
        self._waiting: Waiting | None = None
        self._cleaned = self._clock.now()

    def turn(self) -> str | None:
        """Do what is due. Returns the reason to end the run, if there is one."""
        try:
            # Read first: what the queue did before it came to rest is then seen in this turn.
            may_land = self._workspace.is_landing if self._starts_no_more() else self._workspace.is_busy
            self._workers.monitor(lambda attempt, seconds: self._pacing.lasted(seconds, since=attempt.pauses))
            self.collect()
            self._steer()
            if self._pacing.state == "stopping":
                # An agent that is well into its task may finish it, unless its key or its user says no.
                is_over = self._pacing.reason in _AT_ONCE or not (may_land or self._has_work_under_way())
                return self._pacing.reason if is_over else None
            self._hand_out()
            return None if may_land or self._has_work_under_way() else self._wait_or_end()
        except Unavailable as error:
            self._announce({"event": "waiting", "reason": "database", "cause": error.message})
            return None
        except RemoteAway as away:
            self._outcomes.on_outage(Outage("remote_away", away.message), since=self._pacing.pauses)
            self._clock.wake()
            return None

    def seconds_to_next_turn(self) -> float:
        now = self._clock.now()
        is_away = self._waiting is not None and self._waiting["reason"] == "database"
        is_busy = is_away or self._has_work_under_way() or (self.picker.is_waiting and self._pacing.state != "paused")
        due = [self._pacing.resumes_at, self._budget.until, *self._outcomes.retries.delayed(now).values()]
        longest = _BUSY_TURN_SECONDS if is_busy else min(_IDLE_TURN_SECONDS, self._record.lease / 3)
        return min([longest, *(moment - now for moment in due if moment and moment > now)])

    def collect(self) -> None:
        """Record the attempts that have ended, and what the merge queue has made of their work."""
        for attempt, verdict in self._workers.ended():
            if answer := attempt.answer:
                self._budget.spend(attempt, answer.tokens, answer.cost_usd, ran_out=verdict.kind == "unpaid")
            self._outcomes.record(attempt, verdict)
            if verdict.delivery == "queued":
                self._queued.add(attempt, verdict)
            self.picker.reconsider()
        if self._queued.has_events:
            self._queued.read_events([(each.hold.task_id, each.hold.attempt) for each in self._workers.attempts])
            self.picker.reconsider()

    def _steer(self) -> None:
        now, pacing = self._clock.now(), self._pacing
        if fault := self._workspace.fault:
            pacing.stop("agent_broken", fault)
        if self.trial and self.trial.done() and isinstance(error := self.trial.exception(), TamError):
            if isinstance(error, RemoteAway):
                self.trial = None
                raise error
            pacing.stop("agent_broken", error.message)
        pacing.advance(now)
        wanted = self._record.sync(pacing, now).wanted
        if wanted == "stop":
            pacing.stop("requested")
        elif wanted == "resume":
            pacing.probe()
            self._clock.wake()

    def _starts_no_more(self) -> bool:
        return self._pacing.state == "stopping" or self._budget.used_up(self._clock.now()) is not None

    def _hand_out(self) -> None:
        now, row = self._clock.now(), self._record.row
        if row.wanted == "pause":
            self._announce({"event": "waiting", "reason": "requested", "cause": None})
        elif resumes_at := self._pacing.resumes_at:
            reason, cause = self._pacing.reason or "", self._pacing.cause
            self._announce({"event": "waiting", "reason": reason, "cause": cause, "resumes_at": iso_at(resumes_at)})
        if self._awaits_first_pass():
            return
        for worker in self._workers.idle(row.workers):
            is_full = len(self._workers.attempts) >= self._pacing.workers(row.workers)
            if is_full or row.wanted == "pause" or self._budget.used_up(now) or not self._is_tried_out():
                return
            share = self._budget.share(row.workers, [each.budget_usd or 0 for each in self._workers.attempts])
            if share == 0:
                return
            if hold := self.picker.claim(worker, now):
                self._waiting = None
                self._budget.attempts += 1
                self._remaining.tried.add(hold.task_id)
                self._workers.start(hold, share, self._pacing.pauses)
            elif not self._workers.has_chosen_names:  # nothing can be assigned to a made-up name
                return

    def _awaits_first_pass(self) -> bool:
        """Whether the check has never passed, and the queue has enough work in hand to show if it ever can."""
        workspace, outcomes = self._workspace, self._outcomes
        in_doubt = workspace.fails_without_work and not outcomes.has_gone_well
        is_checking = workspace.is_landing or self._queued.has_events
        return in_doubt and is_checking and len(self._queued) + len(outcomes.retries.suspects) >= TASKS_BEFORE_STOP

    def _is_tried_out(self) -> bool:
        """Start the trial when there is work for the first time. A run that finds none runs no command."""
        if self.trial is None and self._has_ready_task():
            self.trial = self._try_out()
        if self.trial is None or not self.trial.done() or isinstance(self.trial.exception(), TamError):
            return False
        self.trial.result()  # any other exception is a fault of tam's
        return True

    def _has_ready_task(self) -> bool:
        count = self._record.row.workers if self._workers.has_chosen_names else 1
        return any(self.picker.has_work(worker, self._clock.now()) for worker in self._workers.idle(count))

    def _has_work_under_way(self) -> bool:
        is_trying = self.trial is not None and not self.trial.done()
        return bool(is_trying or self._workers.attempts or self._workspace.is_landing or self._queued.has_events)

    def _is_busy_with(self, task: TaskRow) -> bool:
        """Its own last attempt must be over. So must that of a task which it waited for, and a person has finished."""
        for attempt in self._workers.attempts:
            other = attempt.hold.task
            if other["id"] in (task.id, *task.depends_on) or other["parent"] == task.id:
                return True
        return task.id in self._outcomes.key_doubts.held or self._queued.awaits_event(task.id, self._clock.awake())

    def _wait_or_end(self) -> str | None:
        """Nothing is under way."""
        now, is_paused = self._clock.now(), self._record.row.wanted == "pause" or self._pacing.state == "paused"
        cannot_look = self._pacing.state == "paused" and self._pacing.reason == "remote_away"
        has_task = cannot_look or self._has_ready_task()
        if self._outcomes.key_doubts.held and not (has_task or self._outcomes.retries.delayed(now)):
            self._outcomes.settle_key_doubt()
            self._clock.wake()
            return None
        reason = None if has_task or self.picker.is_waiting else self._why_no_task()
        if reason and not self._options.watch and not (reason == "held" and self._remaining.more_may_come()):
            return reason
        if cause := self._budget.used_up(now):
            self._pacing.stop("budget", cause)
            return "budget"
        if has_task and not is_paused:
            self._clock.wake()
        elif reason and not is_paused:
            self._announce({"event": "waiting", "reason": reason, "cause": None})
        elif not is_paused and (delayed := self._outcomes.retries.delayed(now)):
            due = iso_at(min(delayed.values()))
            self._announce({"event": "waiting", "reason": "retry", "cause": None, "resumes_at": due})
        elif not is_paused and self.picker.obstacles:
            task_id, obstacle = next(iter(self.picker.obstacles.items()))
            self._announce({"event": "waiting", "reason": "held", "cause": f"Task {task_id}: {obstacle.words}"})
        return None

    def _why_no_task(self) -> str | None:
        """None if a task has just become ready."""
        if not self.picker.obstacles:
            return self._remaining.reason(self._workers.worker(1))
        return "missing_work"

    def is_cleaning_due(self) -> bool:
        if is_due := self._clock.now() - self._cleaned >= _CLEAN_SECONDS:
            self._cleaned = self._clock.now()
        return is_due

    def _announce(self, waiting: Waiting) -> None:
        if waiting != self._waiting:
            self._waiting = waiting
            self._report(waiting)
