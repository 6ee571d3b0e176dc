"""The chart of who held what and when: a lane for each agent."""

from collections.abc import Sequence

from tam.service.queries.dashboard.agents import Agent
from tam.service.queries.dashboard.statistics import StateInterval
from tam.tui.commands import task_action
from tam.tui.lines import Line, Span, joined, merged

RANGES = {
    "minute": 60,
    "2 minutes": 120,
    "5 minutes": 300,
    "10 minutes": 600,
    "30 minutes": 1800,
    "hour": 3600,
    "2 hours": 7200,
    "4 hours": 14_400,
    "8 hours": 28_800,
    "day": 86_400,
    "week": 604_800,
}
_ENDINGS = {
    "held": ("▸", "amber"),
    "completed": ("✓", "green"),
    "submitted": ("◆", "violet"),
    "failed": ("✗", "red"),
    "given up": ("↩", "muted"),
}
LEGEND = joined((((mark, tone), (f" {name}", "muted")) for name, (mark, tone) in _ENDINGS.items()), ("  ", ""))
_FITTED_HOLDS = 8


def holds_of(agent: Agent, now: float) -> list[StateInterval]:
    """List an agent's holds: those that have ended, then those under way. One whose lease has lapsed ends there."""
    holds = list(agent.holds)
    for task in reversed(agent.tasks):
        if task.state == "in_progress":
            end, outcome = (task.lease_expires_at or now, "failed") if task.lease_lapsed(now) else (now, "held")
            holds.append(StateInterval(task.id, task.state, task.since, end, outcome))
    return holds


def fitting_range(lanes: Sequence[Sequence[StateInterval]], now: float) -> str:
    """Choose the shortest range that shows the last few holds of the agent that was at work last."""
    latest = max(lanes, key=lambda holds: max((hold.end for hold in holds), default=0), default=())
    oldest = min((hold.start for hold in latest[-_FITTED_HOLDS:]), default=now)
    return next((name for name, seconds in RANGES.items() if now - seconds <= oldest), [*RANGES][-1])


def lane(holds: Sequence[StateInterval], now: float, seconds: int, width: int) -> Line:
    cells: list[Span] = [("╌", "line")] * width

    def cell_at(moment: float) -> int:
        # Whole cells of the clock, so that all the bars move left together.
        return width - 1 - (int(now * width / seconds) - int(moment * width / seconds))

    for hold in holds:
        first, last = max(0, cell_at(hold.start)), min(width - 1, cell_at(hold.end))
        if last < first:
            continue
        mark, tone = _ENDINGS.get(hold.outcome, _ENDINGS["given up"])
        if first < last and cells[first][1] != "line":
            first += 1  # the end of the hold before keeps its mark
        size, name = last - first + 1, f"#{hold.task_id}"
        label = (f"▏{name}" if size > len(name) + 1 else "▏" * (size > 1)).ljust(size - 2) + f"{mark} "
        label = label[:size] if size > 1 else mark
        cells[first : last + 1] = [(letter, f"bold base on:{tone}", task_action(hold.task_id)) for letter in label]
    return merged(cells)
