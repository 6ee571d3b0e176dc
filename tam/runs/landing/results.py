"""Writes what became of queued work onto the board, and reports it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from tam.engine.attempts import CheckResult
from tam.git.moving import listed
from tam.rules import State
from tam.runs.commands import Finished
from tam.runs.landing.events import Reporter
from tam.runs.landing.target import Target
from tam.runs.output import with_output
from tam.service import Session, landings
from tam.service.operations import tasks
from tam.service.queries.landings import Details, Landing, LastCheck
from tam.text import printable
from tam.times import iso_at

MOST_PATHS = 200  # in a landing's details


class Landed(NamedTuple):
    """Work that `commit` merged into `parent`."""

    landing: Landing
    parent: str
    commit: str
    check: CheckResult | None


class Results:
    """Each write is ignored if the task has moved on, as when another queue got there first."""

    def __init__(self, session: Session, target: Target, report: Reporter) -> None:
        self.report = report
        self._session = session
        self._target = target
        self._gives_way: dict[int, int] = {}
        self._said: dict[int, tuple[str, str | None]] = {}

    def landed(self, batch: Sequence[Landed]) -> None:
        name, checked = self._target.name, batch[-1].commit

        def record(session: Session) -> list[Landed]:
            recorded = []
            for each in batch:
                task_id, work, details = each.landing.task_id, each.landing.commit_id, each.landing.details
                details = _with_check(details, checked, each.check) | {"overtaken": each.landing.base != each.parent}
                if landings.mark_landed(session, task_id, work, name, each.commit, details, each.check):
                    recorded.append(each)
            return recorded

        # One commit to disk for the whole batch.
        for landing, _, commit, _ in self._session.together(record) if len(batch) > 1 else record(self._session):
            self._said.pop(landing.task_id, None)
            self.report(
                "landed", landing, f"landed on {name} as {commit[:12]}", state=self._state(landing), commit=commit
            )

    def conflicts(self, landing: Landing, tip: str, paths: list[str]) -> None:
        repo, against = self._target.repo, landing.details.get("against")
        cause = f"its work conflicts with {self._target.name} in {listed(paths)}"
        # It was given this conflict before, and did not finish the merge.
        failed = bool(against and repo.resolve(against) and not repo.is_ancestor(against, landing.commit_id))
        details = landing.details if failed else _returned(landing.details, tip)
        details = details | {"conflicts": paths[:MOST_PATHS]}
        self._send_back(landing, f"{cause}, still" if failed else cause, "", details, failed, None)

    def fails_with_others(self, landing: Landing, tip: str, failure: Finished, check: str) -> None:
        cause = f"the check `{check}` {failure.words} on its work merged with {self._target.name}"
        self._send_back(landing, cause, failure.output, _returned(landing.details, tip), False, failure.as_check(check))

    def fails_alone(self, landing: Landing, failure: Finished, check: str) -> None:
        cause = f"the check `{check}` {failure.words}"
        self._send_back(landing, cause, failure.output, landing.details, True, failure.as_check(check))

    def held_back(self, landing: Landing, held: dict[str, str]) -> None:
        named = listed([f"{path} ({why})" for path, why in held.items()])
        cause = f"the commits of {landing.branch} have {named}. Take those out, or submit the branch for review"
        self._send_back(landing, cause, "", landing.details, True, None)

    def waits(self, landing: Landing, why: str | None) -> None:
        """Say once what keeps work from landing. None takes that back."""
        said = self._said.get(landing.task_id)
        # Another machine's queue may say otherwise, and the two must not keep correcting each other.
        if said == (landing.commit_id, why) and (why is None or landing.why is not None):
            return
        if why != landing.why:
            landings.explain(self._session, landing.task_id, landing.commit_id, why and printable(why))
        if why and said != (landing.commit_id, why):
            self.report("landing_waits", landing, why)
        self._said[landing.task_id] = landing.commit_id, why

    def gives_way(self, landing: Landing, other: Landing) -> None:
        """Say once that work waits its turn. That needs no person, so the board is not told."""
        if self._gives_way.get(landing.task_id) != other.task_id:
            self._gives_way[landing.task_id] = other.task_id
            self.report("landing_waits", landing, f"task {other.task_id} is being merged by an agent, and lands first")

    def comment(self, landing: Landing, text: str) -> None:
        tasks.comment(self._session, landing.task_id, text)

    def _state(self, landing: Landing) -> State:
        return (landings.get(self._session, landing.task_id) or landing).task_state

    def _send_back(
        self, landing: Landing, cause: str, output: str, details: Details, failed: bool, check: CheckResult | None
    ) -> None:
        note = with_output(cause, output)
        details = _with_check(details, landing.commit_id, check)
        self._said.pop(landing.task_id, None)
        task_id, commit = landing.task_id, landing.commit_id
        if landings.send_back(self._session, task_id, commit, note, details, failed=failed, check=check):
            self.report("failed" if failed else "returned", landing, cause, state=self._state(landing), output=output)


def _returned(details: Details, tip: str) -> Details:
    returns, first_returned = details.get("returns", 0) + 1, details.get("first_returned", time.time())
    return details | {"returns": returns, "first_returned": first_returned, "against": tip}


def _with_check(details: Details, commit: str, check: CheckResult | None) -> Details:
    if check is None:
        return details.copy()
    last = LastCheck(commit=commit, passed=check["passed"], seconds=check["seconds"], at=iso_at(time.time()))
    return details | {"check": last}
