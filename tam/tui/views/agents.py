"""A row for each agent, and a chart of who held what and when."""

from functools import partial
from typing import NamedTuple

from tam.service import Session
from tam.service.queries.dashboard.activity import Entry, EventFeed
from tam.service.queries.dashboard.agents import Agent, AgentKey, Team, read_team
from tam.service.queries.dashboard.search import Search
from tam.service.queries.dashboard.statistics import ActivityStatistics
from tam.service.queries.dashboard.window import Edge, Window
from tam.tui.commands import command_action, command_hint
from tam.tui.cursor import list_row
from tam.tui.labels import STATE_LOOKS, age, agent_label, event_label, event_words, lease_line, task_label
from tam.tui.lines import BLANK, GAP, Line, fit, framed, hint, inside, sized, width_of
from tam.tui.state import State
from tam.tui.threads import Callback
from tam.tui.views import swimlanes
from tam.tui.views.activity import Columns
from tam.tui.views.base import ListView, Read, stepped, title
from tam.tui.views.charts import axis

_NO_AGENTS = "No agent has worked here yet. `tam setup` connects yours, and `tam run` starts several."
_ALL_GONE = "No agent is at work. → shows those that have gone."


class _Widths(NamedTuple):
    agent: int
    task: int
    lease: int
    note: int  # 0 if the note has a line of its own


class Agents(ListView[AgentKey, Agent]):
    detail_from = 170
    filter_help = "part of an agent's name"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.total = self.gone = 0
        self.with_gone = False
        self.range: str | None = None  # None fits it to the work
        self._range_shown = next(iter(swimlanes.RANGES))
        self._statistics, self._feed = ActivityStatistics(), EventFeed(Search())
        self._latest: Window[int, Entry] = Window()
        self._opened: int | None = None  # it stays open when its agent moves on

    @property
    def selected(self) -> int | None:
        agent = self.cursor.item
        if self._opened and self.state.reading:
            return self._opened
        if agent and agent.tasks:
            return agent.tasks[0].id
        return agent.last.event.task_id if agent and agent.last else None

    def reader(self) -> Read:
        statistics, feed, anchor, reach = self._statistics, self._feed, self.cursor.anchor, self.reach
        name, with_gone = self.filter_text.strip().removeprefix("@"), self.with_gone

        def read(session: Session) -> Callback:
            team = read_team(session, statistics, name, anchor, reach // 2, with_gone)
            return partial(self.show, team, feed.read(session, Edge.END, reach))

        return read

    def show(self, team: Team, latest: Window[int, Entry]) -> None:
        self._opened = self.selected if self.state.reading else None
        self.total, self.gone, self._latest = team.total, team.gone, latest
        self.cursor.show(team.window)

    def move(self, move: str) -> None:
        self.range = stepped([*swimlanes.RANGES], self._range_shown, move) or self.range
        self._range_shown = self.range or self._range_shown
        self.with_gone = {"left": False, "right": True}.get(move, self.with_gone)
        super().move(move)

    def choose(self, number: int) -> None:
        super().choose(number)
        self._opened = None

    def hints(self) -> list[Line]:
        move, words = ("left", "fold") if self.with_gone else ("right", "show")
        folding = command_hint(move, f"{words} {self.gone:,} gone") if self.gone else BLANK
        return [folding, hint("[ ]", "range", command_action("longer"))]

    def content(self, width: int, height: int) -> list[Line]:
        agents, now, room = self.cursor.window.items, self.state.now, inside(width)
        if not agents:
            return self.nothing(_ALL_GONE if self.gone else _NO_AGENTS, width, height)
        widths = _widths(max(width_of([agent_label(agent.name)]) for agent in agents), room)
        row_height = 1 if widths.note or self.total * 3 + 6 > height else 2
        has_chart = height >= 12
        extra = int(not widths.note and row_height == 1)  # with many agents, only the chosen one's note is shown
        agents_shown = min(self.total, (height - 6 - extra) // (row_height + 1))
        table_height = agents_shown * row_height + extra if has_chart else height - 3

        def draw(agent: Agent, chosen: bool) -> list[Line]:
            return [list_row(line, chosen, room) for line in _row(agent, now, widths)[: row_height + chosen]]

        rows = self.cursor.lines(max(1, table_height), draw)
        name = (*title("Agents"), (f" {self.total:,}", "bold"))
        lines = framed([_heading(widths), *rows], width, name, arrows=self.cursor.arrows)
        if has_chart:
            shown = [agents[number] for number in dict.fromkeys(self.cursor.rows)]
            lines += self._chart(shown, widths.agent, width, height - len(lines))
        if (left := height - len(lines) - 2) > 0:
            columns = Columns(self._latest, room)
            latest = [columns.line(entry, now) for entry in self._latest.items[: -left - 1 : -1]]
            lines += framed(sized(latest, left), width, title("Latest"))
        return lines

    def _chart(self, agents: list[Agent], name_width: int, width: int, height: int) -> list[Line]:
        now, cells = self.state.now, max(1, inside(width) - name_width - 2)
        lanes = [swimlanes.holds_of(agent, now) for agent in agents]
        self._range_shown = self.range or swimlanes.fitting_range(lanes, now)
        seconds = swimlanes.RANGES[self._range_shown]
        spaced, body = [BLANK] * (len(agents) * 2 + 3 <= height), [BLANK] * (len(agents) * 2 + 4 <= height)
        for agent, holds in zip(agents, lanes, strict=True):
            name = fit([GAP, agent_label(agent.name, name_width)], name_width + 1)
            body += [(*name, GAP, *swimlanes.lane(holds, now, seconds, cells)), *spaced]
        body.append(((" " * (name_width + 2), ""), *axis(now - seconds, now, cells)))
        if height - len(body) - 2 < 4:
            body = sized(body, height - 2)
        return framed(body, width, title("Who held what"), f"last {self._range_shown}", legend=swimlanes.LEGEND)


def _widths(longest_name: int, room: int) -> _Widths:
    agent, lease = max(5, min(longest_name, room // 5)), 20 if room >= 100 else 16 if room >= 60 else 8
    rest = max(6, room - agent - lease - 15)
    task = min(44, rest * 9 // 20) if rest >= 60 else rest
    return _Widths(agent, task, lease, rest - task)


def _heading(widths: _Widths) -> Line:
    names = f" {'AGENT':{widths.agent}} {'TASK':{widths.task}} TRY  {'LEASE':{widths.lease}}  HEARD"
    return ((names + "  LAST NOTE" * bool(widths.note), "bold muted"),)


def _row(agent: Agent, now: float, widths: _Widths) -> list[Line]:
    attempt, lease, note = 0, fit((), widths.lease), BLANK
    if agent.tasks:
        task = agent.tasks[0]
        more = f"  +{agent.held - 1} more" if agent.held > 1 else ""
        doing: Line = (STATE_LOOKS[task.state], GAP, *task_label(task.id, task.title), (more, "amber"))
        attempt, lease = task.attempt, lease_line(task, now, widths.lease)
        note = ((task.note or "", "italic muted"),)
    else:
        doing = (("– idle", "muted"),)
        if agent.last:
            event = agent.last.event
            note = (event_label(event), (f" #{event.task_id} {event_words(event)[:200]}", "muted"))
    heard = "–" if agent.heard_at is None else age(now - agent.heard_at)
    name, tone = agent_label(agent.name, widths.agent)
    cells = (*fit([(name, f"bold {tone}")], widths.agent), GAP, *fit(doing, widths.task))
    cells += ((f" {attempt or '':>3}  ", "orange" if attempt > 1 else "muted"), *lease, (f"  {heard:>5}", "muted"))
    return [(*cells, ("  ", ""), *note)] if widths.note else [cells, ((" " * (widths.agent + 3), ""), *note)]
