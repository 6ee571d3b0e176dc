"""Landing with no agent: draining the queue once, and taking the target into the user's branch."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from tam.engine.guards import check_leader
from tam.errors import Conflict, Invalid, TamError
from tam.git.command import GitFailed
from tam.git.history import commits
from tam.git.moving import advance, listed
from tam.git.repository import Repository
from tam.git.squashes import merged_commits
from tam.runs.commands import Commands
from tam.runs.landing.checks import Checks
from tam.runs.landing.events import LandingEvent, Reporter
from tam.runs.landing.following import catch_up
from tam.runs.landing.merge_queue import MergeQueue
from tam.runs.landing.messages import task_of
from tam.runs.landing.target import Target, default_target
from tam.runs.last_run import last_run
from tam.runs.options import RunOptions
from tam.runs.record import take_over_from_dead_runs
from tam.runs.worktrees.pool import Pool
from tam.runs.worktrees.preparing import Preparation
from tam.service import Session, landings
from tam.service.run_records import MOST_WORKERS

_POLL_SECONDS = 0.1


class Drained(TypedDict):
    """Task ids."""

    landed: list[int]
    returned: list[int]
    waiting: list[int]


class TargetStatus(NamedTuple):
    into: str
    users_branch: str
    ahead: int  # tasks that have landed, and that the user's branch lacks


def land_now(
    session: Session,
    into: str | None = None,
    check: str | None = None,
    remote: str | None = None,
    workers: int | None = None,
    *,
    report: Callable[[LandingEvent], None] = lambda _: None,
    stop: threading.Event | None = None,
) -> Drained:
    """Land all that can land now. What is not given is as in the repository's last run. Setting `stop` ends it."""
    check_leader(session.caller, "land")
    options, folder = _last_options(session)
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise Invalid(f"workers must be from 1 to {MOST_WORKERS}")
    if check is not None and not check.strip():
        raise Invalid("--check cannot be empty")
    settings, stop, idle = session.settings, stop or threading.Event(), threading.Event()
    waiting = [each for each in landings.unfinished(session) if each.state == "waiting"]
    preparation = Preparation(options.copy, options.setup, check or options.check, options.hooks)
    outcomes: dict[int, str] = {}

    def note(event: LandingEvent) -> None:
        if event["task_id"] and event["event"] in ("landed", "returned", "failed"):
            outcomes[event["task_id"]] = event["event"]
        report(event)

    with Commands(settings) as commands:
        repo = Repository(
            settings.folder if check and not (options.copy or options.setup) else folder, commands.env, stop
        )
        # Work goes where its run meant it to, whichever branch the user is on now.
        meant_for = next((each.target for each in waiting if each.target and repo.tip(each.target)), None)
        name = into if into is not None else options.into or meant_for
        if name is None and (branch := repo.current_branch()) in {each.branch for each in waiting}:
            raise Invalid(f"you are on {branch}, which waits to land; switch to the branch it is for, or give --into")
        target = Target(repo, name, options.remote if remote is None else remote, options.hooks)
        if target.notice:
            Reporter(target.name, report)("new_target", None, target.notice)
        with Pool(repo, settings.home, preparation, commands) as pool:
            # Work must not give way to a task that nobody is resolving.
            take_over_from_dead_runs(session, lambda: save_abandoned(pool, target))
            checks = Checks(settings, commands, pool, options.timeout) if preparation.check else None
            free = workers or options.workers
            queue = MergeQueue(
                session, target, checks, note, lambda: free, options.tags, on_idle=idle.set, take_all=into is not None
            )
            _drain(queue, idle, stop, commands)
    return {
        "landed": sorted(task_id for task_id, outcome in outcomes.items() if outcome == "landed"),
        "returned": sorted(task_id for task_id, outcome in outcomes.items() if outcome != "landed"),
        "waiting": sorted(each.task_id for each in landings.unfinished(session) if each.state == "waiting"),
    }


def save_abandoned(pool: Pool, target: Target) -> None:
    """Commit and publish what the agents of dead runners left."""
    with suppress(TamError, OSError):  # the worktree is then kept for its task
        for branch, commit in pool.save_abandoned(target.tip()):
            target.publish(branch, commit)


def _drain(queue: MergeQueue, idle: threading.Event, stop: threading.Event, commands: Commands) -> None:
    """Run the queue until it has nothing more to do, or `stop` is set."""
    ended = threading.Event()

    def pass_on_stop() -> None:
        while not ended.wait(_POLL_SECONDS):
            if stop.is_set():
                commands.stop.request("the landing was interrupted")

    threading.Thread(target=pass_on_stop, daemon=True).start()
    try:
        with suppress(InterruptedError), queue:
            while queue.landing and not stop.is_set():
                idle.wait(_POLL_SECONDS)
                idle.clear()
    finally:
        ended.set()
    if queue.error and not stop.is_set():
        raise queue.error


def target_status(session: Session) -> TargetStatus | None:
    """How far the default target is ahead of the branch that the user is on. None if there is no such target."""
    try:
        repo = Repository(session.settings.folder)
        into, branch = default_target(repo), repo.current_branch()
        if branch in (None, into) or not (tip := repo.tip(into)):
            return None
        taken = merged_commits(repo, repo.head())
        landed = commits(repo, "--basic-regexp", "--grep=^Tam-Task: ", tip, "--not", *taken)
    except (Invalid, GitFailed):
        return None
    return TargetStatus(into, str(branch), len(set(map(task_of, landed))))


def take_target(session: Session) -> TargetStatus:
    """Merge the target into the branch that the user is on, leaving every uncommitted file as it is."""
    check_leader(session.caller, "land")
    if (status := target_status(session)) is None:
        raise Conflict("no work has landed for the branch that you are on")
    repo = Repository(session.settings.folder)
    into, branch, ahead = status
    if ahead and (tip := repo.tip(into)):
        head = repo.head()
        found = catch_up(repo, into, tip, branch, head)
        if found and found.commit is None:
            raise Conflict(f"{branch} conflicts with {into} in {listed(found.conflicts)}; `tam land` makes that a task")
        if found:
            tip = repo.commit_tree(repo.tree(str(found.commit)), [head, tip], f"Merge branch '{into}'")
        if not (repo.is_ancestor(head, tip) and advance(repo, branch, head, tip)):
            raise Conflict(f"{into} does not continue {branch} as it is now; try again")
    return status


def _last_options(session: Session) -> tuple[RunOptions, Path]:
    """The last run's options, and the folder that its commands ran in."""
    folder = session.settings.folder
    if last := last_run(session.settings):
        return last.options, last.folder if last.folder.is_dir() else folder
    return RunOptions(("tam",)), folder
