"""Each agent: what it holds, when it was last heard, and what it held before."""

from typing import NamedTuple

from peewee import fn

from tam.engine.loading import load_tasks
from tam.engine.task import TaskRow
from tam.service.queries.dashboard import read_model
from tam.service.queries.dashboard.activity import Entry, load_entries
from tam.service.queries.dashboard.effort import efforts_of
from tam.service.queries.dashboard.statistics import NO_AGENTS, ActivityStatistics, StateInterval
from tam.service.queries.dashboard.window import Edge, Window, around, scan_of
from tam.service.queries.runs import unsettled_runs
from tam.store import Tx
from tam.store.index.buckets import HOLDER_MARK
from tam.store.index.counts import Counts, holder_counts
from tam.store.index.ranges import held_by
from tam.store.models import Event
from tam.store.models.attempts import Attempt
from tam.store.statement import Dialect, Param, Query, statement
from tam.text import fold

_ACTIVE_SECONDS = 300  # an agent between two tasks keeps its place in the list
_MOST_HELD = 5
_RECENT_EVENTS = 2_000

AgentKey = tuple[bool, str, str]  # whether it is idle, its name for sorting, its name


class Agent(NamedTuple):
    name: str
    tasks: list[TaskRow]  # the first few that it holds, the one at hand first
    held: int
    heard_at: float | None
    last: Entry | None
    holds: list[StateInterval]  # those that have ended, oldest first


class Team(NamedTuple):
    window: Window[AgentKey, Agent]
    total: int
    gone: int  # workers of runs that have ended


@statement
def _recent_actors(_: Dialect) -> Query:
    latest = Event.select(Event.id, Event.actor).where(Event.project_id == Param("project"))
    latest = latest.order_by(Event.id.desc()).limit(_RECENT_EVENTS).alias("latest")
    query = latest.select_from(latest.c.actor).where(latest.c.actor.not_in(NO_AGENTS))
    return query.group_by(latest.c.actor).order_by(fn.MAX(latest.c.id).desc())


@statement
def _recent_workers(_: Dialect) -> Query:
    latest = Attempt.select(Attempt.agent, Attempt.run_id, Attempt.ended)
    latest = latest.where(Attempt.project_id == Param("project"), Attempt.ended.is_null(False))
    latest = latest.order_by(Attempt.ended.desc()).limit(_RECENT_EVENTS).alias("latest")
    query = latest.select_from(latest.c.agent, fn.MAX(latest.c.run_id), fn.MAX(latest.c.ended))
    return query.where(latest.c.run_id.is_null(False)).group_by(latest.c.agent)


def _gone(tx: Tx, project_id: int, statistics: ActivityStatistics) -> set[str]:
    """Name the workers whose run is over, and that have not been heard since."""
    live = {run.id for run in unsettled_runs(tx, project_id) if run.is_live(tx.now)}
    workers = tx.rows(_recent_workers(), project=project_id)
    return {
        name
        for name, run, ended in workers
        if run not in live and statistics.heard.get(name, (0, 0.0))[1] < ended + _ACTIVE_SECONDS
    }


@read_model
def recent_agents(tx: Tx, project_id: int) -> list[str]:
    """Name the agents that wrote lately, the last heard first."""
    return tx.column(_recent_actors(), project=project_id)


@read_model
def read_team(
    tx: Tx,
    project_id: int,
    statistics: ActivityStatistics,
    name_has: str,
    anchor: AgentKey | Edge,
    reach: int,
    with_gone: bool,
) -> Team:
    """List the agents around the anchor: the active first, then by name."""
    statistics.catch_up(tx, project_id)
    held = holder_counts(tx, project_id)

    def key_of(name: str) -> AgentKey:
        active = name in held or statistics.heard.get(name, (0, 0.0))[1] > tx.now - _ACTIVE_SECONDS
        return (not active, fold(name), name)

    def load(keys: list[AgentKey]) -> list[Agent]:
        names = [key[-1] for key in keys]
        heard = {name: statistics.heard[name] for name in names if name in statistics.heard}
        entries = load_entries(tx, [event_id for event_id, _ in heard.values()])
        last = {name: entries[event_id] for name, (event_id, _) in heard.items() if event_id in entries}
        ids = {entry.event.task_id for entry in last.values()}
        holders = held.keys() & names
        counts = Counts(tx, project_id, (HOLDER_MARK + name for name in holders), leases=False)
        for name in holders:
            ids.update(held_by(tx, counts, name, _MOST_HELD))
        tasks = [task for task in load_tasks(tx, sorted(ids), long_text=False) if not task.is_deleted]
        tasks.sort(
            key=lambda task: (task.state == "in_progress", task.lease_lapsed(tx.now), task.updated), reverse=True
        )
        efforts = efforts_of(tx, tasks)
        own_voice = {
            task.assigned_agent: efforts[task.id].heard
            for task in reversed(tasks)
            if task.id in efforts and task.run_id
        }
        return [
            Agent(
                name,
                [task for task in tasks if task.assigned_agent == name],
                held.get(name, 0),
                own_voice.get(name) or (heard[name][1] if name in heard else None),
                last.get(name),
                list(statistics.holds.get(name, ())),
            )
            for name in names
        ]

    gone = (_gone(tx, project_id, statistics) - held.keys()) & statistics.heard.keys()
    names = {*held, *statistics.heard} - (set() if with_gone or name_has else gone)
    keys = sorted(key_of(name) for name in names if fold(name_has) in fold(name))
    start = anchor if isinstance(anchor, Edge) else key_of(anchor[-1])
    return Team(around(scan_of(keys), start, reach, load), len(keys), len(gone))
