"""Each run with its workers and its spending, the queue of work that is landing, and the target branch."""

from typing import TYPE_CHECKING

from tam.engine.task import TaskRow
from tam.labels import money
from tam.runs.events import end_words
from tam.service.queries.dashboard import runs
from tam.service.queries.dashboard.window import Window
from tam.service.queries.runs import RunReply
from tam.text import counted, fold
from tam.times import seconds_of, span
from tam.tui.commands import COMMANDS, command_hint
from tam.tui.cursor import list_row
from tam.tui.labels import DOT, age, agent_label, check_label, clock, effort_labels, task_link, tokens_label
from tam.tui.landing import read_target, target_line
from tam.tui.lines import (
    BLANK,
    GAP,
    WIDE_GAP,
    Line,
    beside,
    flowed,
    framed,
    indented,
    inset,
    inside,
    joined,
    meter,
    said,
    shares,
    sized,
    spread,
    wrap,
)
from tam.tui.state import State
from tam.tui.views.base import ListView, Read, reading, title

if TYPE_CHECKING:
    from tam.runs.landing.on_demand import TargetStatus

_LOOKS = {
    "running": ("●", "amber"),
    "paused": ("‖", "cyan"),
    "finished": ("✓", "green"),
    "stopped": ("■", "red"),
    "lost": ("✗", "red"),
}
_MOST_WORKERS = 12  # shown of one run


class Runs(ListView[int, RunReply]):
    heading_lines = 1
    filter_help = "part of a run's agent, host or state"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.data = runs.Runs([], {}, {}, [], [])
        self.target: TargetStatus | None = None

    @property
    def run(self) -> RunReply | None:
        return self.cursor.item

    def reader(self) -> Read:
        return reading(lambda session: (runs.read_runs(session), read_target(session)), self.show)

    def show(self, found: "tuple[runs.Runs, TargetStatus | None]") -> None:
        self.data, self.target = found
        wanted, chosen = fold(self.filter_text), self.run
        shown = [run for run in self.data.runs if wanted in fold(f"{run['agent']} {run['host']} {run['state']}")]
        ids = [run["id"] for run in shown]
        self.cursor.show(Window(ids, shown, ids.index(chosen["id"]) if chosen and chosen["id"] in ids else 0))

    def hints(self) -> list[Line]:
        paused = self.run and self.run["state"] == "paused"
        names = {
            "pause_run": "resume" if paused else "pause",
            "resize_run": "workers",
            "stop_run": "stop",
            "new_run": "new run",
        }
        names |= {"take": "merge"} if self.target and self.target.ahead else {}
        if not self.state.has_runner and any(each.state == "waiting" for each in self.data.queue):
            names["land_now"] = "land"
        return [command_hint(name, words) for name, words in names.items() if self.state.offers(COMMANDS[name])]

    def content(self, width: int, height: int) -> list[Line]:
        if height < 14:
            return self._framed(self._rows(width, height - 2), width, height)
        if width < 76:
            panels = framed(self._queue(inside(width))[:3], width, title("Landing"))
            panels += framed(self._target(inside(width))[:3], width, title("Target"))
            return self._framed(self._rows(width, height - len(panels) - 2), width, height - len(panels)) + panels
        left, right = shares(width, 2)
        queue, target = self._queue(inside(left)), self._target(inside(right))
        below = min(max(len(queue), len(target), 2), height // 3)  # lines inside the two lists' frames
        rows = self._rows(width, height - below - 4)
        below = max(below, height - 4 - max(3, len(rows)))  # what the runs leave goes to the lists
        return self._framed(rows, width, height - below - 2) + beside(
            framed(sized(queue, below), left, title("Landing")), framed(sized(target, below), right, title("Target"))
        )

    def _rows(self, width: int, height: int) -> list[Line]:
        def draw(run: RunReply, chosen: bool) -> list[Line]:
            return [*(list_row(line, chosen, inside(width)) for line in self._run(run, inside(width) - 2)), BLANK]

        if rows := self.cursor.lines(max(1, height), draw):
            return rows
        start = [command_hint("new_run", "starts one")] * self.state.offers(COMMANDS["new_run"])
        return [said("Nothing matches the filter" if self.filter_text else "No run yet", "muted"), *start]

    def _framed(self, rows: list[Line], width: int, height: int) -> list[Line]:
        return framed(sized(rows, height - 2), width, title("Runs"), arrows=self.cursor.arrows)

    def _run(self, run: RunReply, width: int) -> list[Line]:
        now, (mark, tone), tasks = self.state.now, _LOOKS[run["state"]], self.data.at_work.get(run["id"], [])
        words = "stopping" if run["state"] == "running" and run["reason"] == "requested" else run["state"]
        name = (f"Run {run['id']} ", "bold"), (f"{mark} {words}", f"bold {tone}")
        where = agent_label(run["agent"]), (f" on {run['host']}", "muted")
        when = clock(run["started"], now).strip()
        if run["state"] != "lost":
            when += f" for {span((seconds_of(run['ended']) if run['ended'] else now) - seconds_of(run['started']))}"
        lines = [spread((*name, WIDE_GAP, *where), [(f" {when}", "muted")] * (width >= 60), width)]
        if why := _why(run, now):
            lines += wrap(why, width, tone, 2)
        is_live = run["state"] in ("running", "paused")
        workers = said(f"{len(tasks)} of {counted(run['workers'], 'worker')} busy" if is_live else None)
        lines += flowed([workers, *_spending(run, now)], width, DOT)
        lines += indented((self._worker(task, width - 2) for task in tasks[:_MOST_WORKERS]), WIDE_GAP)
        return lines + [said(f"  and {len(tasks) - _MOST_WORKERS} more", "muted")] * (len(tasks) > _MOST_WORKERS)

    def _worker(self, task: TaskRow, width: int) -> Line:
        doing = (agent_label(task.assigned_agent or "", 16), GAP, *task_link(task.id, task.title))
        facts = joined(effort_labels(task, self.data.efforts.get(task.id), self.state.now, at_work=True), DOT)
        return spread(doing, (GAP, *facts) if width >= 60 else (), width)

    def _queue(self, width: int) -> list[Line]:
        lines: list[Line] = []
        for each in self.data.queue:
            if each.state == "waiting":
                label, why = ("landing", "amber") if self.state.has_runner else ("not landed", "orange"), each.why
            else:
                conflicts = ", ".join(each.details.get("conflicts", ()))
                label, why = ("sent back", "orange"), conflicts and f"conflicts in {conflicts}"
            lines.append(spread(task_link(each.task_id, each.title), [GAP, label], width))
            lines += inset(WIDE_GAP, why, width, "muted", 2) if why else []
        return lines or [said("Nothing is waiting to land", "muted")]

    def _target(self, width: int) -> list[Line]:
        landed = self.data.landed
        branches = filter(None, [*(run["target"] for run in self.data.runs), *(each.target for each in landed)])
        by_name = said(next(branches, None), "bold cyan") or said("No work has landed yet", "muted")
        lines = [target_line(self.target) if self.target else by_name]
        if landed:
            check = check_label(landed[0].details.get("check")) or said("no check", "muted")
            lines.append(joined((said((landed[0].landed_commit or "")[:8], "muted"), check), DOT))
        for each in landed:
            when = said(f" {age(self.state.now - each.since)}", "muted")
            lines.append(spread((("✓ ", "green"), *task_link(each.task_id, each.title)), when, width))
        return lines


def _why(run: RunReply, now: float) -> str | None:
    """Say why a run has ended or is paused."""
    if run["state"] == "paused":
        until = f"It goes on in {span(seconds_of(run['resumes_at']) - now)}. " if run["resumes_at"] else ""
        return until + (run["cause"] or "It was paused on request.")
    return end_words(run["reason"], run["cause"]) if run["reason"] and run["state"] != "running" else None


def _spending(run: RunReply, now: float) -> list[Line]:
    """Put what a run has used, each against its limit if it has one."""

    def against(words: str, used: float | None, limit: float | None, limit_words: str) -> Line:
        if not limit:
            return said(None if used is None else words)
        share = (used or 0) / limit
        bar = meter(share, 8, "orange" if share >= 0.8 else "green")
        return (*bar, (f" {words}", ""), (f" of {limit_words}", "muted"))

    cost, budget, tokens, max_tokens = run["cost_usd"], run["budget_usd"], run["tokens"], run["max_tokens"]
    return [
        against(money(cost or 0), cost, budget, money(budget or 0)),
        against(tokens_label(tokens or 0), tokens, max_tokens, tokens_label(max_tokens or 0)),
        against(counted(run["attempts"], "attempt"), run["attempts"], run["max_attempts"], f"{run['max_attempts']}"),
        said(run["until"] and f"until {clock(run['until'], now).strip()}"),
        said(f"{span(run['paused_seconds'])} lost to limits" if run["paused_seconds"] else None, "cyan"),
    ]
