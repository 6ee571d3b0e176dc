"""Charts of what was finished and what remains, of time in each state, and of each agent's results."""

from collections.abc import Mapping

from tam import rules
from tam.labels import money
from tam.service.queries.dashboard import stats
from tam.service.queries.dashboard.statistics import ActivityStatistics
from tam.service.queries.dashboard.summary import Summary
from tam.text import counted, fold
from tam.times import span
from tam.tui.commands import command_action
from tam.tui.cursor import more_arrows, step_of
from tam.tui.labels import DOT, STATE_LOOKS, age, agent_label, state_label, tokens_label
from tam.tui.lines import BLANK, Line, beside, fit, flowed, framed, hint, inside, shares, sized
from tam.tui.state import State
from tam.tui.views.base import Read, View, reading, stepped, title
from tam.tui.views.charts import area, bars

_RESULTS = {"finished": ("✓", "━", "green"), "rejected": ("↺", "═", "orange"), "failed": ("✗", "╌", "red")}
_TIMED_STATES = [state for state in rules.STATES if state not in rules.FINISHED]
_MOST_AGENTS = 200


class Stats(View):
    filter_help = "part of an agent's name"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.period: str | None = None  # None fits it to the project's life
        self.data: stats.Stats | None = None
        self._top = self._last_top = 0  # the first line in sight, and the furthest that it can scroll
        self._statistics = ActivityStatistics()

    def reader(self) -> Read:
        statistics, period = self._statistics, self.period
        return reading(lambda session: stats.read_stats(session, statistics, period), self.show)

    def show(self, data: stats.Stats) -> None:
        self.data = data

    def move(self, move: str) -> None:
        if self.data:
            self.period = stepped([*stats.PERIODS], self.period or self.data.period, move) or self.period
        self._scroll(step_of(move, max(1, self.size.height - 1)))

    def _scroll(self, lines: int) -> None:
        self._top = max(0, min(self._last_top, self._top + lines))

    def wheeled(self, x: int, step: int) -> None:
        self._scroll(3 * step)
        self.repaint()

    def hints(self) -> list[Line]:
        return [hint("[ ]", "range", command_action("longer")), more_arrows(self._top > 0, self._top < self._last_top)]

    def content(self, width: int, height: int) -> list[Line]:
        assert self.data and self.state.summary
        lines = self._page(self.data, self.state.summary, width, height)
        self._last_top = max(0, len(lines) - height)
        self._scroll(0)
        return lines[self._top : self._top + height]

    def _page(self, data: stats.Stats, summary: Summary, width: int, height: int) -> list[Line]:
        widths = shares(width, 2) if width >= 76 else [width, width]
        left, right = map(inside, widths)
        states, agents = _states(data, summary.counts, left, height >= 36), self._agents(data, right, height >= 36)
        tiles = _tiles(data, summary, width) if height >= 30 and width >= 76 else []
        tiles += _spending(data, width)
        table_height = max(len(states), min(len(agents), height // 3))
        chart_height = max(5, height - len(tiles) - table_height - 4)
        period = f"last {data.period}"
        known = f"last {age(data.end - data.known_from)} only" if data.known_from > data.start else period
        finished, seconds = bars(data.finished, data.start, data.end, left, chart_height)
        remaining = area(data.remaining, data.start, data.end, right, chart_height)
        each = "per " + span(seconds).replace("m00s", "m").replace("h00m", "h")
        table_height = max(len(states), len(agents))
        panels = [
            framed(finished, widths[0], title(f"Finished {sum(data.finished):,}"), f"{each}, {period}"),
            framed(remaining, widths[1], title(f"Remaining {data.remaining[-1]:,}"), period),
            framed(sized(states, table_height), widths[0], title("Time in each state"), known),
            framed(sized(agents, table_height), widths[1], title("Agents"), known),
        ]
        if width < 76:
            return [*tiles, *(line for panel in panels for line in panel)]
        return [*tiles, *beside(*panels[:2]), *beside(*panels[2:])]

    def _agents(self, data: stats.Stats, width: int, spaced: bool) -> list[Line]:
        wanted = fold(self.filter_text.strip().removeprefix("@"))
        results = [item for item in data.results.items() if wanted in fold(item[0])]
        results = sorted(results, key=lambda item: (-item[1]["finished"], item[0]))[:_MOST_AGENTS]
        if not results:
            return [(("No results in this time", "muted"),)]
        name_width = max(5, min(width - 25, 20, max(len(name) for name, _ in results)))
        heads = [f" {mark} {kind}" if width >= 70 else f" {kind}" for kind, (mark, _, _) in _RESULTS.items()]
        bar_width, most = width - name_width - len("".join(heads)) - 2, max(counts.total() for _, counts in results)
        lines: list[Line] = [(("AGENT".ljust(name_width) + "".join(heads).upper(), "bold muted"),)]
        for name, counts in results:
            line = [*fit([agent_label(name, name_width)], name_width)]
            for head, (kind, (_, _, tone)) in zip(heads, _RESULTS.items(), strict=True):
                line.append((f"{counts[kind]:{len(head)},}", tone if counts[kind] else "muted"))
            if bar_width > 4:
                line.append(("  ", ""))
                line += [(bar * (counts[kind] * bar_width // most), tone) for kind, (_, bar, tone) in _RESULTS.items()]
            lines += [*[BLANK] * spaced, tuple(line)]
        return lines


def _tiles(data: stats.Stats, summary: Summary, width: int) -> list[Line]:
    working = data.medians.get("in_progress")
    tiles = (
        (f"{100 * summary.finished // summary.total}%", "done", "green"),
        (f"{summary.counts['in_progress']:,}", "in progress", "amber"),
        (f"{summary.attention_total:,}", "needs you" if summary.attention_total == 1 else "need you", "violet"),
        (f"{data.added:,}", "added", "accent"),
        ("–" if working is None else span(working), "for an attempt", "cyan"),
    )
    bodies = [[((f"{number} ", f"bold {tone}"), (words, "muted"))] for number, words, tone in tiles]
    return beside(*map(framed, bodies, shares(width, len(tiles))))


def _spending(data: stats.Stats, width: int) -> list[Line]:
    cost, tokens, conflicts, lost, is_partial = data.spending
    if not (cost or tokens or conflicts or lost):
        return []
    parts: list[Line] = [
        ((money(cost), "bold green"),) if cost is not None else (("cost not reported", "muted"),),
        ((tokens_label(tokens), "bold cyan"),) if tokens is not None else (),
        ((span(lost), "bold amber"), (" lost to limits", "muted")),
        ((counted(conflicts, "conflict"), "bold orange" if conflicts else "muted"),),
    ]
    period = "latest attempts only" if is_partial else f"last {data.period}"
    return framed(flowed(parts, inside(width), DOT), width, title("Spent"), period)


def _states(data: stats.Stats, counts: Mapping[rules.State, int], width: int, spaced: bool) -> list[Line]:
    longest = max([1.0, *(data.medians.get(state, 0) for state in _TIMED_STATES)])
    lines: list[Line] = [((f"{'STATE':13}{'NOW':>7}{'MEDIAN':>8}", "bold muted"),)]
    for state in _TIMED_STATES:
        seconds = data.medians.get(state)
        bar = "━" * max(1, round(seconds / longest * (width - 30))) if seconds and width > 31 else ""
        numbers = ((f"{counts[state]:7,}", ""), (f"{'–' if seconds is None else span(seconds):>8}  ", "muted"))
        lines += [*[BLANK] * spaced, (*fit([state_label(state)], 13), *numbers, (bar, STATE_LOOKS[state][1]))]
    return lines
