"""Reading the records of runs, and finding the runs and agents that need a person."""

from typing import Literal, NamedTuple, TypedDict

from peewee import SQL, fn

from tam.service.queries.findings import Finding, Found
from tam.store import Tx
from tam.store.index.counts import Counts
from tam.store.models.attempts import OF_A_RUN, OPEN_AND_SILENT, Attempt
from tam.store.models.runs import OPEN_OR_NEEDS_PERSON, Run
from tam.store.statement import Columns, Dialect, Param, Query, Select, statement
from tam.times import iso_at

RunState = Literal["running", "paused", "finished", "stopped", "lost"]
Wanted = Literal["pause", "resume", "stop"]


class RunRow(NamedTuple):
    """A run as it is stored."""

    id: int
    project_id: int
    host: str
    agent: str
    target: str | None
    started: int
    ended: int | None
    expires: int
    state: RunState
    reason: str | None
    cause: str | None
    resumes_at: int | None
    paused_seconds: int
    workers: int
    wanted: Wanted | None
    needs_person: int
    budget_usd: float | None
    max_tokens: int | None
    max_attempts: int | None
    until: int | None

    def is_live(self, now: float) -> bool:
        return self.ended is None and now < self.expires

    def as_of(self, now: float) -> "RunRow":
        """With the state that follows from its lease, and from what a person has asked for."""
        if self.ended is not None:
            return self
        if not self.is_live(now):
            cause = "its runner stopped answering; it was killed, or its machine is asleep or offline"
            return self._replace(state="lost", reason="lost", cause=cause, resumes_at=None)
        if self.wanted == "pause":
            return self._replace(state="paused", reason="requested", cause=None, resumes_at=None)
        return self._replace(reason="requested") if self.wanted == "stop" else self


class RunReply(TypedDict):
    id: int
    host: str
    agent: str
    target: str | None
    state: RunState
    reason: str | None
    cause: str | None
    resumes_at: str | None
    workers: int
    started: str
    ended: str | None
    attempts: int
    tokens: int | None
    cost_usd: float | None
    paused_seconds: int
    budget_usd: float | None
    max_tokens: int | None
    max_attempts: int | None
    until: str | None


def _rows() -> Select:
    return Run.select(Columns(Run, RunRow._fields))


@statement
def _by_id(dialect: Dialect, locked: bool) -> Query:
    query = _rows().where(Run.id == Param("id"))
    return dialect.locked(query, Run, False) if locked else query


@statement
def _newest(_: Dialect) -> Query:
    return _rows().where(Run.project_id == Param("project")).order_by(Run.id.desc()).limit(Param("limit"))


@statement
def _unsettled(_: Dialect) -> Query:
    return _rows().where(Run.project_id == Param("project"), OPEN_OR_NEEDS_PERSON).order_by(Run.started)


@statement
def _spent(_: Dialect) -> Query:
    totals = fn.COUNT(SQL("*")), fn.SUM(Attempt.tokens), fn.SUM(Attempt.cost_usd)
    return Attempt.select(*totals).where(OF_A_RUN, Attempt.run_id == Param("id"))


@statement
def _open_attempts(_: Dialect) -> Query:
    query = Attempt.select(Attempt.task_id, Attempt.number, Attempt.agent)
    return query.where(OF_A_RUN, Attempt.run_id == Param("id"), Attempt.ended.is_null())


@statement
def _silent(_: Dialect) -> Query:
    query = Attempt.select(Attempt.silent_since, Attempt.task_id)
    return query.where(Attempt.project_id == Param("project"), OPEN_AND_SILENT).order_by(Attempt.silent_since)


def load_run(tx: Tx, run_id: int) -> RunRow | None:
    """In a transaction that writes, its row is locked."""
    rows = tx.rows(_by_id(tx.mode != "read"), id=run_id)
    return RunRow._make(rows[0]) if rows else None


def unsettled_runs(tx: Tx, project_id: int) -> list[RunRow]:
    """The runs that have not ended or that need a person, oldest first."""
    return [RunRow._make(row) for row in tx.rows(_unsettled(), project=project_id)]


def latest_runs(tx: Tx, project_id: int, limit: int) -> list[RunReply]:
    """The newest runs, and any older one that is unsettled. Newest first."""
    newest = map(RunRow._make, tx.rows(_newest(), project=project_id, limit=limit))
    return [run_data(tx, run) for run in sorted({*newest, *unsettled_runs(tx, project_id)}, key=lambda run: -run.id)]


def is_landing(tx: Tx, project_id: int) -> bool:
    """Whether a live run drains this project's merge queue."""
    return any(run.target and run.is_live(tx.now) for run in unsettled_runs(tx, project_id))


def open_attempts(tx: Tx, run_id: int) -> list[tuple[int, int, str]]:
    """The task's id, the number and the agent of each attempt that a run has under way."""
    return [(task_id, number, agent) for task_id, number, agent in tx.rows(_open_attempts(), id=run_id)]


def run_data(tx: Tx, stored: RunRow) -> RunReply:
    run = stored.as_of(tx.now)
    ((attempts, tokens, cost_usd),) = tx.rows(_spent(), id=run.id)
    return {
        "id": run.id,
        "host": run.host,
        "agent": run.agent,
        "target": run.target,
        "state": run.state,
        "reason": run.reason,
        "cause": run.cause,
        "resumes_at": _moment(run.resumes_at),
        "workers": run.workers,
        "started": iso_at(run.started),
        "ended": _moment(run.ended),
        "attempts": attempts,
        "tokens": tokens,
        "cost_usd": None if cost_usd is None else round(cost_usd, 6),
        "paused_seconds": run.paused_seconds,
        "budget_usd": run.budget_usd,
        "max_tokens": run.max_tokens,
        "max_attempts": run.max_attempts,
        "until": _moment(run.until),
    }


def stopped_runs(tx: Tx, counts: Counts, limit: int) -> Found:
    """Provide `run_stopped`: the runs that stopped early or are lost."""
    runs = [run for run in unsettled_runs(tx, counts.project) if not run.is_live(tx.now)]
    findings = [
        Finding(run.ended or run.expires, {"task_id": None, "reason": "run_stopped", "run_id": run.id}, run.cause)
        for run in (each.as_of(tx.now) for each in runs[:limit])
    ]
    return Found(findings, len(runs))


def silent_agents(tx: Tx, counts: Counts, limit: int) -> Found:
    """Provide `silent`: the tasks whose agent has shown no sign of life for too long."""
    rows = tx.rows(_silent(), project=counts.project)
    text = "no output, change to a file or write to the board for a long time"
    findings = [Finding(since, {"task_id": task_id, "reason": "silent"}, text) for since, task_id in rows[:limit]]
    return Found(findings, len(rows))


def _moment(seconds: int | None) -> str | None:
    return None if seconds is None else iso_at(seconds)
