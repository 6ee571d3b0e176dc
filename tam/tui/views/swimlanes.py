"""Who held what and when."""

import time
from collections.abc import Sequence
from itertools import groupby

from tam.service.dashboard.agents import Agent
from tam.service.dashboard.ledger import Stay
from tam.tui.lines import Line, joined

RANGES = {
    "2 minutes": 120,
    "10 minutes": 600,
    "30 minutes": 1800,
    "hour": 3600,
    "3 hours": 10_800,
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


def holds_of(agent: Agent, now: float) -> list[Stay]:
    """Those that have ended, then those under way. One whose lease has lapsed ends there."""
    holds = list(agent.holds)
    for task in reversed(agent.tasks):
        if task.state == "in_progress":
            end, outcome = (task.lease_expires_at or now, "failed") if task.lease_lapsed(now) else (now, "held")
            holds.append(Stay(task.id, task.state, agent.name, task.since, end, outcome))
    return holds


def fitting_range(lanes: Sequence[Sequence[Stay]], now: float) -> str:
    """The shortest that shows the last few holds of the agent that was at work last."""
    latest = max(lanes, key=lambda holds: max((hold.end for hold in holds), default=0), default=())
    oldest = min((hold.start for hold in latest[-_FITTED_HOLDS:]), default=now)
    return next((name for name, seconds in RANGES.items() if now - seconds <= oldest), [*RANGES][-1])


def lane(holds: Sequence[Stay], now: float, seconds: int, width: int) -> Line:
    cells = [("·" if place % 2 else " ", "line") for place in range(width)]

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
        label = (f" {name}" if size > len(name) + 2 else name if size > len(name) else "").ljust(size - 1) + mark
        cells[first : last + 1] = [(letter, f"bold base on:{tone} @#{hold.task_id}") for letter in label]
    return tuple(("".join(letter for letter, _ in run), tone) for tone, run in groupby(cells, lambda cell: cell[1]))


def axis(start: float, end: float, width: int) -> Line:
    """Times along the bottom of a chart that ends now."""
    seconds = end - start
    pattern = "%H:%M:%S" if seconds < 600 else "%H:%M" if seconds < 2 * 86_400 else "%b %d"
    parts = max(1, min(6, width // 16))
    text = ""
    for part in range(parts):
        text = text.ljust(part * width // parts) + time.strftime(
            f"╵{pattern}", time.localtime(start + seconds * part / parts)
        )
    return ((text.ljust(width - 4) + "now╵", "muted"),)
