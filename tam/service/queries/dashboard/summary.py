"""What is always in sight: the counts, and what needs a person."""

from typing import NamedTuple

from tam.labels import Reason
from tam.rules import FINISHED, State
from tam.service.core.session import Session
from tam.service.queries.attention import findings
from tam.service.queries.dashboard import read_model
from tam.service.queries.dashboard.search import has_words
from tam.service.queries.presence import Watcher, last_seen, watchers_of
from tam.service.queries.runs import RunRow, unsettled_runs
from tam.store import Tx
from tam.store.index.counts import Counts, first_lapse
from tam.store.models.attempts import Attempt
from tam.store.statement import Dialect, Param, Query, statement

_MOST_PROJECTS = 100
_MOST_FLAGGED = 50
_AWAY_SECONDS = 1800


class Summary(NamedTuple):
    now: float  # by the database's clock
    counts: dict[State, int]
    reasons: dict[int, Reason]  # why each task needs attention, for the oldest few
    attention_total: int
    next_lapse: int | None  # a lease lapses with no commit to announce it
    newest: int  # since when the latest of those has needed attention
    has_runner: bool  # a live run lands what waits
    paused: RunRow | None  # a live run that is paused
    questions: dict[int, str]  # of the tasks in `reasons`
    watchers: list[Watcher]

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def finished(self) -> int:
        return sum(self.counts[state] for state in FINISHED)


def _summary(tx: Tx, project_id: int, most_items: int = _MOST_FLAGGED) -> Summary:
    counts = Counts(tx, project_id)
    found, total = findings(tx, counts, most_items)
    reasons = {task_id: each.item["reason"] for each in reversed(found) if (task_id := each.item["task_id"])}
    next_lapse = tx.value(first_lapse(), project=project_id, now=int(tx.now))
    live = [run.as_of(tx.now) for run in unsettled_runs(tx, project_id) if run.is_live(tx.now)]
    questions = {each.item["task_id"] or 0: each.text or "" for each in found if each.item["reason"] == "question"}
    newest = found[-1].since if found else 0
    return Summary(
        tx.now,
        counts.states,
        reasons,
        total,
        next_lapse,
        newest,
        any(run.target for run in live),
        next((run for run in live if run.state == "paused"), None),
        questions,
        watchers_of(tx, project_id),
    )


read_summary = read_model(_summary)


def read_projects(session: Session, words: str) -> dict[str, Summary]:
    """Summarise the first projects whose names have the words, an exact match first."""

    def read(tx: Tx) -> dict[str, Summary]:
        rows = sorted(
            (row for row in session.projects(tx) if has_words(row.name, words)), key=lambda r: r.name != words
        )
        return {row.name: _summary(tx, row.id, 1) for row in rows[:_MOST_PROJECTS]}

    return session.read(read)


class Absence(NamedTuple):
    since: int | None  # when the person last had the dashboard open, unless that was a moment ago
    is_eventful: bool  # agents have worked since


@statement
def _worked_since(_: Dialect, by_a_run: bool) -> Query:
    query = Attempt.select(Attempt.ended).where(Attempt.project_id == Param("project"), Attempt.ended > Param("since"))
    return (query.where(Attempt.run_id + 0 > 0) if by_a_run else query).limit(1)


def read_absence(session: Session) -> Absence:
    """Tell how long the caller has been away. For one who never came, only a run of the last day counts."""

    def read(tx: Tx) -> Absence:
        project_id = session.project(tx).id
        seen = last_seen(tx, project_id, session.caller.name)
        if seen and tx.now - seen < _AWAY_SECONDS:
            return Absence(None, False)
        worked = tx.rows(_worked_since(not seen), project=project_id, since=seen or int(tx.now) - 86_400)
        return Absence(seen, bool(worked))

    return session.read(read)
