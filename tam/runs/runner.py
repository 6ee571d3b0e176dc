"""A run from its start to its end: what it sets up, and how it leaves things, whatever ends it."""

import errno
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from tam.engine.caller import Caller
from tam.errors import Forbidden, TamError
from tam.runs.agent import Agent
from tam.runs.attempt import Attempt, RunContext
from tam.runs.budget import Budget
from tam.runs.clock import Clock
from tam.runs.commands import Commands, Finished
from tam.runs.events import Report, RunEnd, RunEvent, end_words
from tam.runs.held_task import session_as
from tam.runs.landing.events import LandingEvent
from tam.runs.liveness import marked_alive
from tam.runs.logs import logs_folder
from tam.runs.loop import Loop, Parts
from tam.runs.notify import Notifier
from tam.runs.options import RunOptions
from tam.runs.outcomes import Outcomes
from tam.runs.pacing import Pacing
from tam.runs.queued import QueuedAttempts
from tam.runs.record import RunRecord, take_over_from_dead_runs
from tam.runs.remaining import RemainingWork
from tam.runs.shared_folder import SharedFolder
from tam.runs.verdict import advice
from tam.runs.workers import WorkerNames, Workers
from tam.runs.workspace import Workspace
from tam.runs.worktree_workspace import WorktreeWorkspace
from tam.service import Session
from tam.service.operations.status import status
from tam.service.run_records import MOST_WORKERS

_BOARD_REST_SECONDS = 0.02  # between two wakes for commits, so that a busy board does not keep the loop spinning
_STOPPED = {"interrupted": "the run was interrupted", "requested": "the run was stopped"}


class Runner:
    def __init__(self, session: Session, options: RunOptions, clock: Clock | None = None) -> None:
        """Refuses a run that cannot work, before anything is written."""
        if session.caller.started_for:
            raise Forbidden("an agent that a run started cannot start a run; add tasks for that run instead")
        self.options = options = replace(options, name=options.name or session.settings.agent)
        self.clock = clock or Clock()
        self.pacing = Pacing()
        self.parts: Parts | None = None  # once it has begun
        self.trial_log: Path | None = None  # while the set-up and the check are tried
        self._agent = Agent(options)
        self._budget = Budget(options, self.clock.now())
        self._names = WorkerNames(options.name, self._agent.name, options.workers)
        self._leader = session_as(session, Caller("tam-run", "leader"))
        self._remaining = RemainingWork(self._leader, options)
        self._commands = Commands(session.settings)
        self._record: RunRecord | None = None
        self._listener: Report | None = None
        self._reporting = threading.Lock()
        self._interrupted = False
        self._notifier: Notifier | None = None
        if target := options.notify or session.settings.notify:
            self._notifier = Notifier(self._leader, target, self._warn)

    @property
    def attempts(self) -> list[Attempt]:
        """Those that are under way. Any thread may read it."""
        return self.parts.workers.attempts if self.parts else []

    @property
    def warnings(self) -> list[str]:
        """What the user should know as the run begins."""
        return list(self.parts.context.workspace.warnings) if self.parts else []

    def interrupt(self) -> None:
        """End the agents and release their tasks. Safe in a signal handler."""
        self._interrupted = True
        self.clock.wake()
        # The loop's thread may be in a call to git that hangs, and a handler must take no lock.
        threading.Thread(target=self._commands.stop.request, args=[_STOPPED["interrupted"]], daemon=True).start()

    def run(self, listener: Report, on_start: Callable[[int], None] = lambda run_id: None) -> RunEnd:
        """Work until nothing more can be done, and say how things stand. `on_start` gets the run's id."""
        self._listener = listener
        with self._notifier or nullcontext():
            reason, cause = "error", None
            try:
                with ExitStack() as stack:
                    parts, loop, threads = self._set_up(stack)
                    stack.callback(self._shut_down, parts, loop)
                    on_start(parts.record.row.id)
                    for warning in self.warnings:
                        self._warn(warning)
                    reason = self._work(parts, loop, threads)
                cause = self.pacing.cause if reason == self.pacing.reason else None
                loop.collect()
            except Exception as error:
                cause = error.message if isinstance(error, TamError) else "tam met an unexpected fault"
                raise
            finally:
                self._record_end(reason, cause)
        return self._summary(parts, loop, reason, cause)

    def _record_end(self, reason: str, cause: str | None) -> None:
        if self._record:
            with suppress(TamError):  # the run is then lost, once its lease lapses
                self._record.end(self.pacing, reason, cause, self.clock.now())
            if self._notifier:
                self._notifier.run_ended(self._record.row.id, reason, end_words(reason, cause))

    def _set_up(self, stack: ExitStack) -> tuple[Parts, Loop, ThreadPoolExecutor]:
        leader, options, clock, budget = self._leader, self.options, self.clock, self._budget
        commands = stack.enter_context(self._commands)
        workspace: Workspace
        if options.lands:
            workspace = WorktreeWorkspace(leader, options, commands, stack)
        else:
            workspace = SharedFolder(leader.settings, options, commands, stack)
        take_over_from_dead_runs(leader, workspace.save_abandoned)
        record = RunRecord(leader, options, self._agent.name, workspace.target, budget.until, clock.now())
        self._record = record
        stack.enter_context(marked_alive(leader.settings, record.row, commands.supervisor))
        context = RunContext(options, self._agent, commands, workspace)
        threads = ThreadPoolExecutor(MOST_WORKERS + 2)
        workers = Workers(leader, record.row.id, self._names, context, threads, clock, self._report)
        outcomes = Outcomes(leader, options, self.pacing, clock, self._report)
        queued = QueuedAttempts(outcomes, self._report)
        self.parts = Parts(context, clock, record, self.pacing, budget, workers, outcomes, queued, self._remaining)

        def on_landing(event: LandingEvent, without_work: Finished | None) -> None:
            queued.post(event, without_work)
            clock.wake()

        def try_out() -> Future[None]:
            trial = threads.submit(self._try_out, workspace, record.row.id)
            trial.add_done_callback(lambda _: clock.wake())
            return trial

        if isinstance(workspace, WorktreeWorkspace):
            workspace.start(on_landing, lambda: max(0, record.row.workers - len(workers.attempts)), clock.wake)
        stack.enter_context(threads)
        stack.enter_context(self._waking_on_commits())
        return self.parts, Loop(self.parts, self._report, try_out), threads

    def _work(self, parts: Parts, loop: Loop, threads: ThreadPoolExecutor) -> str:
        while not self._interrupted:
            if reason := loop.turn():
                return reason
            if loop.is_cleaning_due():
                threads.submit(parts.context.workspace.clean_up)
            self.clock.wait(loop.seconds_to_next_turn())
        self.pacing.stop("interrupted")
        return "interrupted"

    def _try_out(self, workspace: Workspace, run_id: int) -> None:
        if not (self.options.check or self.options.setup):
            return
        settings = self._leader.settings
        path = logs_folder(settings.home, settings.database) / f"run-{run_id}.trial.log"
        with self._commands.log(path) as log:
            self.trial_log = path
            try:
                workspace.try_out(log)
            finally:
                self.trial_log = None
        path.unlink(missing_ok=True)

    def _shut_down(self, parts: Parts, loop: Loop) -> None:
        """End what is still under way, and release its tasks."""
        if parts.workers.attempts or self.trial_log or parts.context.workspace.is_landing:
            cause = _STOPPED.get(self.pacing.reason or "", "the run stopped")
            parts.workers.stop(cause)
            self._commands.stop.request(cause)
        parts.workers.join()
        loop.collect()

    @contextmanager
    def _waking_on_commits(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.is_set():
                with suppress(TamError), closing(self._leader.store.watch()) as watcher:
                    while not done.is_set():
                        self.clock.wake()
                        done.wait(_BOARD_REST_SECONDS)
                        while not (done.is_set() or watcher.wait(0.1)):
                            pass
                done.wait(1)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _warn(self, cause: str) -> None:
        self._report({"event": "warning", "cause": cause})

    def _report(self, event: RunEvent) -> None:
        try:
            with self._reporting:
                if self._listener:
                    self._listener(event)
        except (OSError, SystemExit) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                return  # no one asked for an end; if the disk stays full, an attempt stops the run with that cause
            # The reader has gone, and rich exits on that. The tasks must still be released.
            self._listener = None
            self.interrupt()

    def _summary(self, parts: Parts, loop: Loop, reason: str, cause: str | None) -> RunEnd:
        board, failed = status(self._leader), self._remaining.newly_blocked()
        # With too few tasks to be sure, failures that were not the tasks' own have been counted.
        suspect = parts.outcomes.suspect if failed and not parts.outcomes.has_gone_well else None
        return {
            "event": "finished",
            "run": parts.record.row.id,
            "reason": reason,
            "cause": cause,
            "attempts": dict(parts.outcomes.counts),
            "agent_suspected": suspect == "agent",
            "advice": suspect and advice(suspect, in_worktrees=self.options.lands),
            "failed": failed,
            "missing": [
                {"task_id": task_id, "cause": obstacle.words}
                for task_id, obstacle in loop.picker.obstacles.items()
                if not obstacle.passing
            ],
            "target": parts.context.workspace.target,
            "landed": parts.queued.landed,
            "tokens": self._budget.tokens,
            "cost_usd": self._budget.cost_usd,
            "states": board["states"],
            "attention": board["attention"],
            "attention_total": board["attention_total"],
        }
