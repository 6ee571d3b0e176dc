"""Writing each finished attempt onto the board, and drawing the consequences for the run."""

import math
import time
from collections import Counter
from contextlib import suppress

from tam.errors import Conflict, NotFound, Unavailable
from tam.rules import FAILURES_BEFORE_BLOCK
from tam.runs.attempt import Attempt
from tam.runs.clients import Outage
from tam.runs.clock import Clock
from tam.runs.doubts import Doubts, KeyDoubts
from tam.runs.events import Outcome, Report
from tam.runs.held_task import Ending
from tam.runs.options import RunOptions
from tam.runs.pacing import FAULTS, Pacing
from tam.runs.retries import Retries
from tam.runs.verdict import Kind, Suspect, Verdict, advice
from tam.service import Session, supervision
from tam.service.operations import tasks

_HANGS_FORGIVEN = 2
_RELEASES_BEFORE_BLOCK: dict[Kind, int] = {"impossible": 0, "refused": 1, "split": FAILURES_BEFORE_BLOCK}
_RECORDED_AS: dict[Kind, str] = {"outage": "outage", "hung": "silent", "refused": "held", "asked": "asked"}
_NOT_AT_FAULT = "other tasks failed in the same way, so this one is not at fault"


class Outcomes:
    """Records attempts, in the run's own thread. A call that finds the database away can be made again."""

    def __init__(self, leader: Session, options: RunOptions, pacing: Pacing, clock: Clock, report: Report) -> None:
        self.counts: Counter[Outcome] = Counter()
        self.retries: Retries[Attempt] = Retries()
        self.suspect: Suspect | None = None  # of the failures in a row so far
        self.has_gone_well = False
        self._leader = leader
        self._options = options
        self._pacing = pacing
        self._clock = clock
        self._report = report
        self._releases: Counter[tuple[int, str]] = Counter()  # by task and kind; those that are no failures
        self._doubts = Doubts()
        self.key_doubts = KeyDoubts()
        self._agent_has_worked = False

    def record(self, attempt: Attempt, verdict: Verdict) -> None:
        if verdict.delivery:
            self.tell(attempt, verdict.delivery, verdict)
            self._agent_worked(attempt)
            if verdict.delivery != "queued":
                self.went_well(attempt)
            return
        if verdict.outage and not verdict.outage.is_certain:
            doubted = self._doubted_key if verdict.outage.is_permanent else self._doubted
            verdict = doubted(attempt, verdict.outage) or verdict
        if verdict.outage:
            self.on_outage(verdict.outage, since=attempt.pauses)
        elif verdict.kind == "broken" or (verdict.cannot_run and not self._agent_has_worked):
            verdict = verdict._replace(kind="broken")
            self._pacing.stop("agent_broken", verdict.text)
        if ending := attempt.hold.state().ending:
            self._ended_elsewhere(attempt, ending)
            return
        try:
            self._give_back(attempt, verdict)
        except (Conflict, NotFound) as refusal:
            self.tell(attempt, "stopped", Verdict("stopped", refusal.message))

    def failed_in_queue(self, attempt: Attempt, verdict: Verdict, *, is_blocked: bool) -> None:
        """The merge queue has counted a failure."""
        if self._is_excused(attempt, verdict):
            with suppress(Conflict, NotFound):
                supervision.excuse(self._leader, attempt.hold.task_id, _NOT_AT_FAULT)
            self._excused(attempt, verdict)
        else:
            self._counted(attempt, verdict, "blocked" if is_blocked else "failed")

    def went_well(self, attempt: Attempt) -> None:
        """An attempt has shown that both the agent and the check can work."""
        self.suspect, self.has_gone_well = None, True
        self.retries.forget(attempt.hold.task_id)
        self.retries.all_is_well(attempt.started)
        self._doubts.went_well(attempt.hold.task_id, attempt.started)
        self._pacing.got_through(since=attempt.pauses)

    def tell(self, attempt: Attempt, outcome: Outcome, verdict: Verdict) -> None:
        if outcome != "queued":  # what the queue makes of it is counted
            self.counts[outcome] += 1
        answer = attempt.answer
        self._report(
            {
                "event": outcome,
                **attempt.about,
                "seconds": round((attempt.ended or time.monotonic()) - attempt.began, 3),
                "cause": verdict.cause,
                "output": verdict.output,
                "success": verdict.plain_success,
                "tokens": answer.tokens if answer else None,
                "cost_usd": answer.cost_usd if answer else None,
            }
        )

    def _give_back(self, attempt: Attempt, verdict: Verdict) -> None:
        hold, kind = attempt.hold, verdict.kind
        earlier = self._releases[hold.task_id, kind]
        if kind == "hung" and earlier >= _HANGS_FORGIVEN:
            self._fail(attempt, verdict._replace(suspect="agent"))
        elif kind == "failed":
            self._fail(attempt, verdict)
        elif earlier >= _RELEASES_BEFORE_BLOCK.get(kind, math.inf):
            again = f", as after {earlier} earlier attempts" * (kind == "split")
            supervision.block(self._leader, hold.task_id, verdict.cause + again)
            del self._releases[hold.task_id, kind]
            self._name_outcome(attempt, kind)
            self.tell(attempt, "blocked", verdict)
        else:
            hold.release(verdict.text)
            self._releases[hold.task_id, kind] += 1
            self._name_outcome(attempt, kind)
            self.tell(attempt, "asked" if kind == "asked" else "released", verdict)
        if kind in ("hung", "outage"):
            self.retries.put_last(hold.task_id, self._clock.now())
        elif kind in ("asked", "split", "refused", "unpaid"):
            self._agent_worked(attempt)

    def _name_outcome(self, attempt: Attempt, kind: Kind) -> None:
        """Say more in the attempt's record than that it was released or blocked."""
        if outcome := _RECORDED_AS.get(kind):
            with suppress(Unavailable):
                attempt.hold.note(outcome=outcome)

    def _fail(self, attempt: Attempt, verdict: Verdict) -> None:
        if self._is_excused(attempt, verdict):
            attempt.hold.release(verdict.text)
            self._excused(attempt, verdict)
        else:
            state = attempt.hold.release(verdict.text, failed=True)
            self._counted(attempt, verdict, "blocked" if state == "blocked" else "failed")

    def _is_excused(self, attempt: Attempt, verdict: Verdict) -> bool:
        is_known = self._pacing.reason in FAULTS
        return verdict.suspect is not None and (is_known or self.retries.would_be_too_many(attempt.hold.task_id))

    def _counted(self, attempt: Attempt, verdict: Verdict, outcome: Outcome) -> None:
        self.tell(attempt, outcome, verdict)
        self.retries.failed(attempt.hold.task_id, self._clock.now(), suspect=attempt if verdict.suspect else None)
        self.suspect = verdict.suspect
        if verdict.suspect not in ("agent", "set-up"):
            self._agent_worked(attempt)
        if verdict.suspect is None:
            self.retries.all_is_well(attempt.started)
            self._pacing.got_through(since=attempt.pauses)

    def _excused(self, attempt: Attempt, verdict: Verdict) -> None:
        """Take back the failures in a row, and stop the run, or pause it if it is to keep watch."""
        assert verdict.suspect
        now = self._clock.now()
        ids = sorted({attempt.hold.task_id, *(task_id for task_id, _ in self.retries.suspects)})
        self._take_back_failures()
        self.tell(attempt, "released", verdict)
        self.retries.put_last(attempt.hold.task_id, now)
        which = f"tasks {', '.join(map(str, ids))} failed one after another" if len(ids) > 1 else "it failed again"
        cause = f"{which}. {advice(verdict.suspect, in_worktrees=self._options.lands)} The last: {verdict.text}"
        if self._options.watch:
            self._pacing.pause("agent_broken", cause, now, since=attempt.pauses)
        else:
            self._pacing.stop("agent_broken", cause)

    def _take_back_failures(self) -> None:
        while self.retries.suspects:
            task_id, attempt = self.retries.suspects[-1]
            with suppress(Conflict, NotFound):
                was_blocked = tasks.show(self._leader, task_id)["task"]["state"] == "blocked"
                supervision.excuse(self._leader, task_id, _NOT_AT_FAULT)
                if was_blocked:
                    self.tell(attempt, "reopened", Verdict("stopped", _NOT_AT_FAULT))
            self.retries.forget(task_id)
            self.retries.suspects.pop()  # only now, as the database may have been away
        self.suspect = None

    def on_outage(self, outage: Outage, *, since: int) -> None:
        """Pause the run, or stop it. `since` is the number of pauses before the call that met the outage."""
        if outage.kind == "bad_key" or outage.kind == "no_credit":
            self._pacing.stop(outage.kind, str(outage))
        elif outage.kind == "remote_away" and self._pacing.has_waited_long and not self._options.watch:
            self._pacing.stop("agent_broken", outage.message)
        else:
            self._pacing.pause(outage.kind, str(outage), self._clock.now(), since=since, resets_at=outage.resets_at)

    def _doubted_key(self, attempt: Attempt, outage: Outage) -> Verdict | None:
        """Another verdict, unless a second task has now ended with words of a bad key, and done nothing else."""
        assert attempt.answer and attempt.work
        doubts, finished = self.key_doubts, attempt.answer.finished
        if doubts.is_tasks_own(attempt.hold.task_id, outage, attempt.answered, has_worked=attempt.work.progressed):
            return Verdict("failed", f"the command {finished.words}", finished.output, suspect="agent")
        if len(doubts.held) == 1:
            return Verdict("outage", f"{outage}; another task will show whether those words are this task's own")
        self._take_back_failures()
        return None

    def settle_key_doubt(self) -> None:
        """No other task is left to try the key with. Stop the run, unless it keeps watch and the key has worked."""
        task_id, outage = next(iter(self.key_doubts.held.items()))
        outage = outage._replace(
            message=f"{outage.message} (no other task was ready, so task {task_id} may be at fault)"
        )
        if self._options.watch and self._agent_has_worked:
            with suppress(Conflict, NotFound):
                supervision.block(self._leader, task_id, str(outage))
                self._report({"event": "warning", "cause": f"Task {task_id} is blocked: {outage}"})
            del self.key_doubts.held[task_id]
        else:
            self._take_back_failures()
            self.on_outage(outage, since=self._pacing.pauses)

    def _doubted(self, attempt: Attempt, outage: Outage) -> Verdict | None:
        """Another verdict, once words that any software may print have gone on too long to be a provider's."""
        task_id, now, doubts = attempt.hold.task_id, self._clock.now(), self._doubts
        doubts.met(task_id, now)
        if task_id in doubts.singled_out:
            self.retries.keep_last(task_id, now)
        if not self._pacing.has_waited_long:
            return None
        if doubts.are_the_tasks_own:
            doubts.forget(task_id)
            return Verdict("impossible", f"other tasks go well, and this one keeps ending with: {outage.message}")
        if doubts.have_outlasted_any_limit(now) and not self._options.watch:
            return Verdict("broken", f"for more than a day, every attempt has ended with: {outage.message}")
        return None

    def _agent_worked(self, attempt: Attempt) -> None:
        self._agent_has_worked = True
        self.key_doubts.key_worked(attempt.answered)
        if self.suspect == "agent":
            self.suspect = None
            self.retries.all_is_well(attempt.started)
        if self._pacing.reason != "agent_broken":  # for that, the check must pass too
            self._pacing.got_through(since=attempt.pauses)

    def _ended_elsewhere(self, attempt: Attempt, ending: Ending) -> None:
        """The agent gave its task up, or someone else took it away."""
        hold, cause = attempt.hold, ending.words
        if attempt.branch and attempt.work and (attempt.work.changed or attempt.work.refusal):
            unsaved = f" Not all of it could be committed: {attempt.work.refusal}" if attempt.work.refusal else ""
            hold.comment(f"The work of attempt {hold.attempt} is on {attempt.branch}, and has not landed.{unsaved}")
            cause += f"; its work so far is on {attempt.branch}"
        if not ending.own:
            self.tell(attempt, "stopped", Verdict("stopped", cause))
            return
        self._agent_worked(attempt)
        self.tell(attempt, ending.outcome, Verdict("stopped", cause))
        if ending.outcome == "released":
            self._given_back(attempt)

    def _given_back(self, attempt: Attempt) -> None:
        """Block a task that the agent keeps giving back. That is no failure, so it would go round for ever."""
        key = attempt.hold.task_id, "given back"
        self._releases[key] += 1
        if self._releases[key] >= FAILURES_BEFORE_BLOCK:
            cause = f"the agent gave the task back {self._releases.pop(key)} times"
            with suppress(Conflict, NotFound):
                supervision.block(self._leader, attempt.hold.task_id, cause)
                self.tell(attempt, "blocked", Verdict("stopped", cause))
