"""Each agent: what it holds, when it was last heard, and what it held before."""

from collections.abc import Mapping
from functools import partial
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
    left = {name: ended for name, run, ended in workers if run not in live}
    return {name for name, ended in left.items() if statistics.heard_at(name) < ended + _ACTIVE_SECONDS}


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
        active = name in held or statistics.heard_at(name) > tx.now - _ACTIVE_SECONDS
        return (not active, fold(name), name)

    gone = (_gone(tx, project_id, statistics) - held.keys()) & statistics.heard.keys()
    names = {*held, *statistics.heard} - (set() if with_gone or name_has else gone)
    keys = sorted(key_of(name) for name in names if fold(name_has) in fold(name))
    start = anchor if isinstance(anchor, Edge) else key_of(anchor[-1])
    window = around(scan_of(keys), start, reach, partial(_agents, tx, project_id, statistics, held))
    return Team(window, len(keys), len(gone))


def _agents(
    tx: Tx, project_id: int, statistics: ActivityStatistics, held: Mapping[str, int], keys: list[AgentKey]
) -> list[Agent]:
    """Load these agents' last events and tasks, with one query for all where that can be done."""
    names = [key[-1] for key in keys]
    last_ids = {name: statistics.heard[name][0] for name in names if name in statistics.heard}
    entries = load_entries(tx, list(last_ids.values()))
    ids = {entry.event.task_id for entry in entries.values()}
    holders = held.keys() & names
    counts = Counts(tx, project_id, (HOLDER_MARK + name for name in holders), leases=False)
    for name in holders:
        ids.update(held_by(tx, counts, name, _MOST_HELD))
    tasks = [task for task in load_tasks(tx, sorted(ids), long_text=False) if not task.is_deleted]
    tasks.sort(key=lambda task: (task.state == "in_progress", task.lease_lapsed(tx.now), task.updated), reverse=True)
    efforts = efforts_of(tx, tasks)

    def agent(name: str) -> Agent:
        own = [task for task in tasks if task.assigned_agent == name]
        in_a_run = next((efforts[task.id].heard for task in own if task.run_id and task.id in efforts), None)
        heard_at, last = in_a_run or statistics.heard_at(name) or None, entries.get(last_ids.get(name, 0))
        return Agent(name, own, held.get(name, 0), heard_at, last, list(statistics.holds.get(name, ())))

    return list(map(agent, names))
