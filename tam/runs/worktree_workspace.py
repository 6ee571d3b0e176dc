"""The workspace of a run with worktrees: each attempt gets one, and its work goes to the merge queue."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from tam.errors import TamError
from tam.git.moving import listed
from tam.git.repository import Repository
from tam.runs.commands import Commands, Finished, Stop
from tam.runs.held_task import HeldTask
from tam.runs.landing.checks import Checks
from tam.runs.landing.events import LandingEvent
from tam.runs.landing.merge_queue import MergeQueue
from tam.runs.landing.on_demand import save_abandoned
from tam.runs.landing.target import Target
from tam.runs.options import RunOptions
from tam.runs.output import Output
from tam.runs.verdict import HOW_TO_PREPARE
from tam.runs.workspace import (
    AttemptFolder,
    Broken,
    Checked,
    Delivery,
    Obstacle,
    Result,
    Work,
    Workspace,
    cannot_run,
)
from tam.runs.worktrees.branches import branch_name
from tam.runs.worktrees.cleaning import clean
from tam.runs.worktrees.pool import Pool
from tam.runs.worktrees.preparing import Preparation
from tam.service import Session, landings
from tam.service.actions import ActionReply

_NO_TASK_IN_CHECK = "TAM_TASK_ID is not set for the check, since the work of several tasks is checked together"

# With a failure comes the check's result without that task's work.
OnLanding = Callable[[LandingEvent, Finished | None], None]


class WorktreeWorkspace(Workspace):
    def __init__(self, leader: Session, options: RunOptions, commands: Commands, closing: ExitStack) -> None:
        """Refuses a repository or options that cannot work. Nothing lands before `start`."""
        settings = leader.settings
        self._leader = leader
        self._options = options
        self._commands = commands
        self._closing = closing
        interrupted = threading.Event()
        closing.enter_context(commands.stop.waking(interrupted))
        self._repository = Repository(settings.folder, commands.env, interrupted)
        self._target = Target(self._repository, options.into, options.remote, options.hooks)
        self.target = self._target.name
        self.warnings = [*filter(None, (self._target.notice, _NO_TASK_IN_CHECK * options.checks_by_task))]
        preparation = Preparation(options.copy, options.setup, options.check, options.hooks)
        closing.callback(self._clean)  # once the pool has given up its worktrees
        self._pool = closing.enter_context(Pool(self._repository, settings.home, preparation, commands, self.target))
        closing.callback(self.save_abandoned)
        self._checks = Checks(settings, commands, self._pool, options.timeout) if options.check else None
        self._failing: dict[str, Finished] = {}  # the check on commits of the target

    def start(self, on_landing: OnLanding, free_workers: Callable[[], int], on_idle: Callable[[], None]) -> None:
        """Begin what goes on beside the attempts."""

        def report(event: LandingEvent) -> None:
            on_landing(event, self._without_work(self._target.tip()) if event["event"] == "failed" else None)

        self._queue = MergeQueue(
            self._leader, self._target, self._checks, report, free_workers, self._options.tags, on_idle=on_idle
        )
        self._closing.enter_context(self._queue)

    def try_out(self, log: Output) -> None:
        tip = self._target.tip()
        if self._checks is None:
            if self._options.setup:
                with self._pool.for_check(tip, log):
                    pass
            return
        result = self._checks.run(tip, log, again=True)
        if result.cannot_run:
            advice = "" if self._options.setup else f"\n{HOW_TO_PREPARE}"
            raise Broken(cannot_run(self._checks.command, result) + advice)
        if not result.passed:
            self._failing[tip] = result

    def branch(self, hold: HeldTask) -> str:
        return branch_name(hold.task_id, hold.task["created"])

    def obstacle(self, task_id: int) -> Obstacle | None:
        return self._queue.starting.obstacle(task_id)

    def claim(self, worker: Session, task_id: int, claim: Callable[[Session], ActionReply]) -> ActionReply:
        return self._queue.starting.claim(worker, task_id, claim)

    @contextmanager
    def open(self, hold: HeldTask, log: Output) -> Iterator[AttemptFolder]:
        branch = self.branch(hold)
        start = self._queue.attempts.start(hold.task_id, branch)
        with self._pool.for_attempt(branch, start.tip, log, resume=start.resume) as worktree:

            def save(message: str) -> Work:
                saved = worktree.save(message)
                notes = list(saved.notes)
                if not saved.changed and (elsewhere := worktree.edits_elsewhere()):
                    notes.append(f"Meanwhile these changed in {self._repository.root}: {listed(elsewhere)}.")
                return Work(
                    saved.changed,
                    saved.commit,
                    saved.base,
                    saved.refusal,
                    bool(saved.unresolved),
                    saved.hook_output,
                    tuple(notes),
                    tuple(saved.ignored),
                    saved.progressed,
                )

            briefing = "\n\n".join(filter(None, (start.briefing, worktree.notice)))
            yield AttemptFolder(worktree.folder, worktree.env, briefing, save)

    def check(self, hold: HeldTask, work: Work, log: Output, stop: Stop) -> Checked:
        assert self._checks and work.commit and work.base
        result = self._checks.run(work.commit, log, stop=stop)
        if result.passed:
            # The same files can only have begun to pass through something outside them, and for one task.
            return Checked(result, None if work.changed else self._failing.pop(work.base, None))
        if not work.changed:
            return Checked(result, result)
        return Checked(result, None if result.stopped else self._without_work(work.base))

    def deliver(self, hold: HeldTask, work: Work, result: Result) -> Delivery:
        assert work.commit and work.base
        if not work.changed:
            return hold.deliver(result.summary, result.deliverables, review=result.review)
        branch, attempts = self.branch(hold), self._queue.attempts
        attempts.publish(branch, work.commit)
        to_land = attempts.work(hold.task_id, branch, work.commit, work.base, review=result.review)
        task = landings.hand_in(hold.session, hold.task_id, to_land, result.summary, tuple(result.deliverables))
        self._queue.wake()
        return "queued" if task.landing_state == "waiting" else "submitted"

    def keep(self, hold: HeldTask, work: Work) -> None:
        if work.changed and work.commit:
            with suppress(TamError):  # the next attempt in this clone has it anyway
                self._queue.attempts.publish(self.branch(hold), work.commit)

    def hook_failure(self, log: Output) -> str | None:
        return self._pool.hook_failure(self._target.tip(), log)

    def save_abandoned(self) -> None:
        if not self._commands.stop.cause:
            save_abandoned(self._pool, self._target)

    def clean_up(self) -> None:
        self.save_abandoned()
        self._clean()

    @property
    def fails_without_work(self) -> bool:
        return bool(self._failing)

    @property
    def is_landing(self) -> bool:
        return self._queue.landing

    @property
    def is_busy(self) -> bool:
        return self._queue.busy

    @property
    def fault(self) -> str | None:
        return self._queue.fault

    def _clean(self) -> None:
        if not self._commands.stop.cause:
            with suppress(TamError, OSError):  # `tam clean` says what is in the way
                clean(self._leader, self._repository)

    def _without_work(self, commit: str) -> Finished | None:
        if self._checks is None or commit in self._failing:
            return self._failing.get(commit)
        result = self._checks.run(commit)
        if not (result.passed or result.stopped):
            self._failing[commit] = result
        return result
