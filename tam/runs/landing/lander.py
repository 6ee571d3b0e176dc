"""Takes the queue one step at a time: builds a batch, checks it, and lands it or finds the task to blame."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from tam.errors import TamError
from tam.git.moving import CannotMove, overlap, require_no_edits
from tam.git.squashes import remember_landed
from tam.runs.commands import Stop
from tam.runs.landing.admission import Admission, Amended
from tam.runs.landing.batching import BatchSize, Blame, Check, Land, Status, next_step
from tam.runs.landing.chain import Candidate, Chain
from tam.runs.landing.checks import RunningChecks
from tam.runs.landing.results import Landed, Results
from tam.runs.landing.target import Target
from tam.runs.landing.turns import gives_way_to, place_in_queue
from tam.runs.output import with_output
from tam.service.queries.landings import Landing

_GATHER_SECONDS = 0.15  # before a second check starts beside the first, as more work may be about to come
_RETRY_SECONDS = 1.0
QUICK_RETRIES = 3  # a lock or a lost connection is given this many chances before a person is needed
_READMIT_SECONDS = 5.0


class CheckCannotRun(TamError):
    """The check cannot run even on the target, so no task is to blame."""


class Lander:
    """One thread uses it. No step waits for the check of a batch, so work can join or leave the batch meanwhile."""

    def __init__(
        self,
        target: Target,
        running: RunningChecks | None,
        admission: Admission,
        results: Results,
        free_workers: Callable[[], int],
        stop: Stop,
    ) -> None:
        self.checking = False  # a batch is under way, or is about to be tried again
        self.giving_way = False  # work waits for a task that an agent is resolving
        self._target = target
        self._running = running
        self._admission = admission
        self._results = results
        self._free_workers = free_workers
        self._stop = stop
        self._chain = Chain(target)
        self._queue: object = None  # as it was when work was last admitted
        self._admitted: set[int] = set()
        self._changed_at = self._refused_at = 0.0
        self._refusals = 0
        self._set_aside: set[int] = set()  # the target could not be moved to their work
        self._refused: set[int] = set()  # the same, and being tried again
        self._is_retried = False
        self._on_failing_tip: dict[int, str] = {}
        self._flaky: set[int] = set()
        self._size = BatchSize()

    def step(self, tip: str, unfinished: Sequence[Landing]) -> bool:
        """Returns whether something changed, so that the next step should follow at once."""
        waiting = sorted((each for each in unfinished if each.state == "waiting"), key=place_in_queue)
        try:
            if self._admit(tip, waiting):
                return True
        except Amended:
            return True
        candidates, conflicting = self._chain.build(
            tip, self._batch(tip, waiting, unfinished), self._admission.squashed_bases
        )
        for landing, paths in conflicting:
            self._results.conflicts(landing, tip, paths)
        if self._running:
            self._running.keep_only([each.tree for each in candidates])
        if not candidates:
            return self._try_again(waiting) or bool(conflicting)
        self.checking = True
        if self._is_still_refused(tip, candidates):
            return True
        statuses: list[Status] = [self._running.status(each.tree) if self._running else "passed" for each in candidates]
        match next_step(statuses, self._free(statuses)):
            case Land(tasks):
                if tasks == len(candidates):
                    self._size.batch_passed()
                self._land(tip, candidates[:tasks])
            case Blame(proven):
                self._blame(tip, candidates[0], proven)
            case Check(positions):
                for position in positions:
                    assert self._running
                    self._running.start(candidates[position].tree, candidates[position].commit)
                return bool(conflicting)
        return True

    def rest(self, unfinished: Sequence[Landing], why: str) -> None:
        """Say why no step can be taken for now."""
        for landing in unfinished:
            if landing.state == "waiting":
                self._results.waits(landing, why)
        self.checking = self.giving_way = False
        self._queue = None

    def _admit(self, tip: str, waiting: Sequence[Landing]) -> bool:
        queue, now = (tip, [(each.task_id, each.commit_id, each.accepted) for each in waiting]), time.monotonic()
        is_overdue = len(self._admitted) < len(waiting) and now - self._changed_at > _READMIT_SECONDS
        if queue == self._queue and not is_overdue:
            return False
        admitted, changed = self._admission.admit(tip, waiting)
        self._queue, self._admitted, self._changed_at = queue, {each.task_id for each in admitted}, now
        return changed

    def _batch(self, tip: str, waiting: Sequence[Landing], unfinished: Sequence[Landing]) -> list[Landing]:
        self.giving_way, batch = False, []
        for landing in waiting:
            task_id = landing.task_id
            if task_id not in self._admitted or task_id in self._set_aside or self._on_failing_tip.get(task_id) == tip:
                continue
            if task_id not in self._refused:
                self._results.waits(landing, None)
            if other := gives_way_to(landing, unfinished, self._admission.paths):
                self.giving_way = True
                self._results.gives_way(landing, other)
            else:
                batch.append(landing)
        return batch[: self._size.limit(self._free_workers())]

    def _free(self, statuses: Sequence[Status]) -> int:
        free = max(1, self._free_workers()) - statuses.count("running")
        if "failed" in statuses or "running" not in statuses:
            return free
        has_gathered = time.monotonic() - self._changed_at >= _GATHER_SECONDS
        return min(free, 1) if has_gathered and statuses.count("running") == 1 else 0

    def _try_again(self, waiting: Sequence[Landing]) -> bool:
        """With nothing else to do, give work that was set aside another chance."""
        self._set_aside &= {each.task_id for each in waiting}
        self.checking = bool(self._set_aside) and self._refusals < QUICK_RETRIES
        if not waiting:
            self._size = BatchSize()
        pause = _RETRY_SECONDS * (self._refusals / QUICK_RETRIES if self.checking else min(self._refusals - 2, 10))
        if not self._set_aside or time.monotonic() - self._refused_at < pause:
            return False
        self._refused, self._set_aside, self._is_retried = self._set_aside, set(), True
        return True

    def _is_still_refused(self, tip: str, candidates: Sequence[Candidate]) -> bool:
        """Spare work that is tried again a check, if the user's files are in its way as before."""
        is_retried, self._is_retried = self._is_retried, False
        try:
            if is_retried and not self._target.remote:
                require_no_edits(self._target.repo, self._target.name, tip, candidates[-1].commit)
        except CannotMove as refusal:
            self._set_work_aside(candidates, refusal)
            return True
        return False

    def _land(self, tip: str, batch: Sequence[Candidate]) -> None:
        last, running = batch[-1], self._running
        try:
            if not self._target.move(tip, last.commit):
                return
        except CannotMove as refusal:
            self._set_work_aside(batch, refusal)
            return
        self._refusals = 0
        remember_landed(self._target.repo, last.commit)
        check = running.result(last.tree).as_check(running.checks.command) if running else None
        flaky = check and check | {"flaky": True}
        self._results.landed(
            [
                Landed(work, parent, commit, flaky if work.task_id in self._flaky else check)
                for work, parent, commit, _ in batch
            ]
        )
        for task_ids in (self._flaky, self._refused):
            task_ids.difference_update(each.landing.task_id for each in batch)

    def _set_work_aside(self, batch: Sequence[Candidate], refusal: CannotMove) -> None:
        """Only the work that has the user's files in its way waits."""
        in_the_way = [(each.landing, overlap(refusal.paths, self._admission.paths(each.landing))) for each in batch]
        for landing, paths in [each for each in in_the_way if each[1]] or in_the_way:
            self._set_aside.add(landing.task_id)
            self._results.waits(landing, CannotMove(refusal.cause, paths or refusal.paths).message)
        self._refusals = max(self._refusals + 1, QUICK_RETRIES if refusal.paths else 0)
        self._refused_at = time.monotonic()

    def _blame(self, tip: str, candidate: Candidate, proven: bool) -> None:
        """Find out whether the first task fails by itself, only with others' work, or only now and then."""
        assert self._running
        checks, landing = self._running.checks, candidate.landing
        failure, check = self._running.result(candidate.tree), partial(checks.run_to_end, stop=self._stop)
        if failure.cannot_run and (on_tip := check(tip)).cannot_run:
            cause = f"the check `{checks.command}` {on_tip.words} on {self._target.name}, so no task is to blame"
            raise CheckCannotRun(with_output(cause, on_tip.output))
        is_alone = self._target.repo.tree(landing.commit_id) == candidate.tree
        # Only a run's attempt has failures to count, which is all that this check decides.
        own = check(landing.commit_id) if landing.run_id is not None and not is_alone else None
        if own and not own.passed:
            failure, is_alone = own, True
        elif not proven and check(candidate.commit).passed:
            self._flaky.add(landing.task_id)
            cause = f"the check `{checks.command}` {failure.words}, and then passed on the same files: it is flaky"
            self._results.comment(landing, cause)
            self._results.report("flaky", landing, cause, output=failure.output)
            self._running.start(candidate.tree, candidate.commit)  # it finds that pass on record
            return
        if is_alone:
            self._results.fails_alone(landing, failure, checks.command)
        elif own and not check(tip).passed:
            self._on_failing_tip[landing.task_id] = tip
            self._results.waits(landing, f"the check passes on its work, but fails on {self._target.name} without it")
        else:
            self._results.fails_with_others(landing, tip, failure, checks.command)
        self._running.keep_only(())
        self._size.task_failed()
