"""What a merge queue does to the board: handing work in, listing it, and recording what became of it."""

from collections.abc import Collection

from tam.engine.attempts import CheckResult, update_attempt
from tam.engine.landings import put_landing, update_landing
from tam.engine.request import Request, Work
from tam.engine.task import TaskRow
from tam.engine.transition import transition
from tam.rules import Verb
from tam.service.core.session import Session
from tam.service.queries.attempts import attempts_of
from tam.service.queries.landings import Details, landed_since, landing_of, tasks_held_by, unfinished_landings
from tam.service.queries.landings import Landing as Landing
from tam.service.queries.runs import load_run, unsettled_runs
from tam.store import Tx
from tam.text import to_json

_RECENT = 48


def get(session: Session, task_id: int) -> Landing | None:
    return session.read(lambda tx: landing_of(tx, task_id))


def unfinished(session: Session) -> list[Landing]:
    """The project's landings that wait or were sent back, oldest first."""
    return session.read(lambda tx: unfinished_landings(tx, session.project(tx).id))


def recent(session: Session, since: float) -> tuple[list[Landing], list[Landing]]:
    """The last tasks to land since a moment, and the unfinished landings. Both are oldest first."""

    def read(tx: Tx) -> tuple[list[Landing], list[Landing]]:
        project = session.project(tx).id
        unfinished = unfinished_landings(tx, project)
        return landed_since(tx, project, since, _RECENT), unfinished

    return session.read(read)


def any_under_way(session: Session, runs: Collection[int]) -> bool:
    """Whether an agent of one of these runs is at work, or work is about to land or to be sent back."""

    def read(tx: Tx) -> bool:
        project = session.project(tx).id
        is_held = tasks_held_by(tx, project, runs) > 0
        return is_held or any(each.state == "waiting" and not each.why for each in unfinished_landings(tx, project))

    return session.read(read)


def workers_landing_on(session: Session, target: str) -> int:
    """How many workers the live runs with this target have."""

    def read(tx: Tx) -> int:
        runs = unsettled_runs(tx, session.project(tx).id)
        return sum(run.workers for run in runs if run.target == target and run.is_live(tx.now))

    return session.read(read)


def is_held_by_its_run(session: Session, task: TaskRow) -> bool:
    """Whether the task's last attempt left files that could not be committed, and its run is still working."""

    def read(tx: Tx) -> bool:
        was_held = any(each.outcome == "held" for each in attempts_of(tx, task.id, task.attempt))
        run = load_run(tx, task.run_id) if was_held and task.run_id else None
        return run is not None and run.as_of(tx.now).state == "running"

    return session.read(read)


def merge_tasks(session: Session, target: str) -> list[Landing]:
    """The open tasks that merge the user's branch into a target."""
    found = session.read(lambda tx: unfinished_landings(tx, session.project(tx).id, in_review_too=True))
    return [each for each in found if "follows" in each.details and each.target == target]


def hand_in(session: Session, task_id: int, work: Work, summary: str, deliverables: tuple[str, ...] = ()) -> TaskRow:
    """Submit the holder's work. It goes to review unless it is `queued`, and always if the task needs review."""

    def write(tx: Tx) -> TaskRow:
        task = session.task(tx, task_id)
        queued = work.accepted or (work.queued and not task.needs_review)
        request = Request("submit", result="SUCCESS", summary=summary, deliverables=deliverables)
        return transition(tx, session.caller, task, request._replace(work=work._replace(queued=queued))).task

    return session.write(write)


def amend(session: Session, task_id: int, commit: str, new_commit: str) -> bool:
    """Put a person's changes in the place of unlanded work. Returns False if that is no longer at `commit`."""

    def write(tx: Tx) -> bool:
        task = session.task(tx, task_id)
        if not (landing := _at(tx, task_id, commit)) or landing.state not in ("in_review", "waiting"):
            return False
        transition(tx, session.caller._replace(internal=True), task, Request("amend", commit=new_commit))
        update_landing(tx, task_id, commit_id=new_commit)
        return True

    return session.write(write)


def explain(session: Session, task_id: int, commit: str, why: str | None) -> None:
    """Record what keeps waiting work from landing, or that nothing does any more."""

    def write(tx: Tx) -> None:
        session.task(tx, task_id, deleted_too=True, waits=False)
        if (landing := _at(tx, task_id, commit)) and landing.state == "waiting":
            update_landing(tx, task_id, why=why)

    session.write(write)


def adopt(session: Session, task_id: int, work: Work) -> None:
    """Queue the branch of a task that was completed before tam had a queue."""

    def write(tx: Tx) -> None:
        task = session.task(tx, task_id)
        if task.state == "completed" and task.landing_state is None:
            put_landing(tx, task, work._replace(accepted=True), "waiting")

    session.write(write)


def start_with(session: Session, task_id: int, work: Work) -> None:
    """Give a new task work to merge, as if that had been sent back."""
    session.write(lambda tx: put_landing(tx, session.task(tx, task_id), work, "returned"))


def mark_landed(
    session: Session,
    task_id: int,
    commit: str,
    target: str,
    landed_commit: str,
    details: Details | None = None,
    check: CheckResult | None = None,
) -> bool:
    """Record that the work is on the target, and complete a task that waited for that. False if it is known."""

    def write(tx: Tx) -> bool:
        task = session.task(tx, task_id, deleted_too=True)
        if not (landing := _at(tx, task_id, commit)) or landing.state == "landed":
            return False
        kept = to_json(landing.details if details is None else details)
        update_landing(tx, task_id, state="landed", target=target, landed_commit=landed_commit, since=int(tx.now))
        update_landing(tx, task_id, why=None, details=kept)
        verb: Verb = "land" if (task.state, landing.state) == ("submitted", "waiting") else "note_landing"
        request = Request(verb, commit=landed_commit, note=f"Landed on {target} as {landed_commit[:12]}")
        _note_outcome(tx, landing, "completed", check)
        transition(tx, session.caller._replace(internal=True, attempt=None), task, request)
        return True

    return session.write(write)


def send_back(
    session: Session,
    task_id: int,
    commit: str,
    note: str,
    details: Details,
    *,
    failed: bool = False,
    check: CheckResult | None = None,
) -> bool:
    """Give waiting work back to the agents. An acceptance is kept. Returns False if it no longer waits."""

    def write(tx: Tx) -> bool:
        task = session.task(tx, task_id, deleted_too=True)
        if not (landing := _at(tx, task_id, commit)) or landing.state != "waiting":
            return False
        update_landing(tx, task_id, state="returned", since=int(tx.now), why=None, details=to_json(details))
        request = Request("send_back", note=note, failed=failed)
        _note_outcome(tx, landing, "failed" if failed else "conflict", check)
        transition(tx, session.caller._replace(internal=True, attempt=None), task, request)
        return True

    return session.write(write)


def _at(tx: Tx, task_id: int, commit: str) -> Landing | None:
    """The landing, if it is still of this commit: two queues may race. Lock the task first."""
    landing = landing_of(tx, task_id)
    return landing if landing and landing.commit_id == commit else None


def _note_outcome(tx: Tx, landing: Landing, outcome: str, check: CheckResult | None) -> None:
    checked = {"check_result": to_json(check)} if check else {}
    update_attempt(tx, landing.task_id, landing.attempt, outcome=outcome, **checked)
