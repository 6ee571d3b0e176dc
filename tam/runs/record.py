"""Keeping a run's record on the board up to date, and reading there how a person has steered it."""

import socket
from collections.abc import Callable
from contextlib import suppress

from tam.engine.caller import Caller
from tam.errors import Conflict, NotFound
from tam.runs.held_task import session_as
from tam.runs.liveness import end_processes_of, remove_files_of
from tam.runs.options import RunOptions
from tam.runs.pacing import FAULTS, Pacing
from tam.service import Session
from tam.service.operations import lifecycle
from tam.service.queries.runs import RunRow, load_run, open_attempts, unsettled_runs
from tam.service.run_records import NewRun, Progress, end_run, lose_run, renew_run, start_run
from tam.service.runner_locks import runner_state

_LONGEST_LEASE = 60  # how long a dead runner can go unnoticed
_PAUSED_RENEWAL_SECONDS = 4  # the time lost so far is on show
_FAULTS = (*FAULTS, "error")


class RunRecord:
    def __init__(
        self,
        leader: Session,
        options: RunOptions,
        program: str,
        target: str | None,
        until: float | None,
        now: float,
    ) -> None:
        self.lease = min(options.lease, _LONGEST_LEASE)
        self._leader = leader
        new: NewRun = {
            "host": socket.gethostname(),
            "agent": options.name or program,
            "target": target,
            "workers": options.workers,
            "budget_usd": options.budget,
            "max_tokens": options.max_tokens,
            "max_attempts": options.max_attempts,
            "until": None if until is None else int(until),
        }
        self.row = start_run(leader, new, self.lease, names_workers=options.name is not None)
        self._renewed = self._counted = now
        self._told: tuple[object, ...] = ("running", None, None, None)
        self._paused_seconds = 0.0
        self._resumes_at: float | None = None

    def sync(self, pacing: Pacing, now: float) -> RunRow:
        """Write the run's state if it has changed or the lease is due, and return the record as it now is."""
        progress = self._progress(pacing, now)
        told = progress["state"], progress["reason"], progress["cause"], progress["resumes_at"]
        row = self._leader.read(lambda tx: load_run(tx, self.row.id))
        every = self.lease / 3 if pacing.resumes_at is None else min(self.lease / 3, _PAUSED_RENEWAL_SECONDS)
        is_due = abs(now - self._renewed) >= every
        if row is None or row.wanted == "resume" or row.ended is not None or told != self._told or is_due:
            row = renew_run(self._leader, self.row.id, progress, self.lease)
            self._renewed, self._told = now, told
        self.row = row
        return row

    def end(self, pacing: Pacing, reason: str, cause: str | None, now: float) -> None:
        was_stopped = reason in (*_FAULTS, "interrupted", "requested")
        progress = self._progress(pacing, now)
        progress |= {"state": "stopped" if was_stopped else "finished", "reason": reason, "cause": cause}
        end_run(self._leader, self.row.id, progress | {"resumes_at": None}, needs_person=reason in _FAULTS)

    def _progress(self, pacing: Pacing, now: float) -> Progress:
        if self._resumes_at is not None:
            self._paused_seconds += max(0, min(now, self._resumes_at) - self._counted)
        self._counted, self._resumes_at = now, pacing.resumes_at
        return {
            "state": "paused" if pacing.state == "paused" else "running",
            "reason": pacing.reason,
            "cause": pacing.cause,
            "resumes_at": None if pacing.resumes_at is None else int(pacing.resumes_at),
            "paused_seconds": round(self._paused_seconds),
        }


def take_over_from_dead_runs(leader: Session, save_their_work: Callable[[], None]) -> None:
    """Close the records of this machine's dead runners, and free their tasks with no failure counted."""
    for run in leader.read(lambda tx: unsettled_runs(tx, leader.project(tx).id)):
        if runner_state(leader.settings, run) == "dead":
            end_processes_of(leader.settings, run)
            save_their_work()
            _release_tasks_of(leader, run)
            lose_run(leader, run.id)
            remove_files_of(leader.settings, run)


def _release_tasks_of(leader: Session, run: RunRow) -> None:
    for task_id, number, agent in leader.read(lambda tx: open_attempts(tx, run.id)):
        holder = session_as(leader, Caller(agent, "worker", attempt=number, run=run.id))
        with suppress(Conflict, NotFound):
            lifecycle.release(holder, task_id, note=f"its runner (run {run.id}) died")
