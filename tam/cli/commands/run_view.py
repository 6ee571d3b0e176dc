"""`tam run` for people: a line for each thing that happens, above a live row for each worker."""

import time
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from tam.labels import spent
from tam.runs.events import Ended, RunEnd, RunEvent, Silent, Started, Waiting, end_words
from tam.runs.landing.events import LandingEvent
from tam.runs.logs import read_tail
from tam.runs.runner import Runner
from tam.text import clip, counted, one_line
from tam.times import seconds_of, span

_STYLES = {
    **dict.fromkeys(("started", "queued"), "dim"),
    **dict.fromkeys(("completed", "landed"), "green"),
    **dict.fromkeys(("submitted", "asked"), "cyan"),
    **dict.fromkeys(("failed", "silent"), "yellow"),
    "blocked": "bold red",
}
_WAITS = {
    "held": "Waiting: other agents hold tasks, so more may come.",
    "needs_human": "Waiting: nothing moves until you decide something; see `tam status`.",
    "missing_work": "Waiting: the tasks that are left need work that is not on the target.",
    "database": "Waiting for the database:",
    "requested": "Paused. `tam runs resume` goes on.",
}
_INDENT = " " * 10


class RunView:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._console = Console(highlight=False)
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(console=self._console, get_renderable=self._workers, transient=True, refresh_per_second=6)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def show(self, event: RunEvent) -> None:
        if event["event"] == "waiting":
            self._show_wait(event)
        elif event["event"] == "warning":
            self._say((event["cause"], "yellow"))
        elif "into" in event:
            self._show_landing(event)
        elif not (self._live.is_started and event["event"] in ("started", "queued")):
            self._show_attempt(event)

    def show_end(self, end: RunEnd) -> None:
        attempts = ", ".join(f"{count} {outcome}" for outcome, count in end["attempts"].items())
        if attempts:
            cost = spent(end["tokens"], end["cost_usd"])
            self._say()
            self._say(f"Attempts: {attempts}.", f" Spent: {cost}." * bool(cost))
        if end["landed"] and (target := end["target"]):
            remote = self._runner.options.remote
            source = f"{remote}/{target}" if remote else target
            take = f" `git merge {source}` takes the work." * (self._runner.options.into is None)
            self._say(f"{counted(end['landed'], 'task')} landed on {source}.{take}")
        if not any(end["states"].values()):
            return
        # The cause of a fault follows as an error.
        self._say((end_words(end["reason"], end["cause"] if end["reason"] == "budget" else None), "bold"))
        for each in end["missing"]:
            self._say(f"#{each['task_id']} cannot start: {each['cause']}")
        if end["advice"]:
            again = "`tam task log ID` shows what happened, and `tam task reopen ID` gives a task another try."
            self._say((f"{end['advice']} {again}", "yellow"))
        self._say()

    def _show_wait(self, event: Waiting) -> None:
        cause = clip(event["cause"] or "", 1000)
        if "resumes_at" not in event:
            self._say((_WAITS.get(event["reason"], "Waiting for more work."), "dim"), f" {cause}".rstrip())
            return
        due = seconds_of(event["resumes_at"])
        when = time.strftime("%X", time.localtime(due))
        if event["reason"] == "retry":
            self._say((f"Waiting to try again at {when}.", "dim"))
        else:
            self._say((f"Paused until {when}, with no failure counted: ", "yellow"), cause)

    def _show_attempt(self, event: Started | Silent | Ended) -> None:
        facts = [event["agent"], f"attempt {event['attempt']}" * (event["attempt"] > 1)]
        if "seconds" in event:
            facts += [span(event["seconds"]), spent(event["tokens"], event["cost_usd"])]
            facts.append((event["branch"] or "") * (event["event"] == "submitted"))
        self._say_task(event["event"], event["task_id"], event["title"], ", ".join(filter(None, facts)))
        if "success" in event and not event["success"]:
            self._say_why(event["cause"], event["output"])
        elif event["event"] == "silent":
            self._say_why("no output, change to a file or write to the board for a long time", "")

    def _show_landing(self, event: LandingEvent) -> None:
        kind = "waiting" if event["event"] == "landing_waits" else event["event"]
        self._say_task(kind, event["task_id"], event["title"] or "", event["into"])
        if event["cause"] and kind != "landed":
            self._say_why(event["cause"], event["output"])

    def _say_task(self, kind: str, task_id: int | None, title: str, facts: str) -> None:
        task = f" #{task_id} {clip(title, 70)}  " if task_id else " "
        self._say((f"{kind:<9}", _STYLES.get(kind, "magenta")), task, (facts, "dim"))

    def _say_why(self, cause: str, output: str) -> None:
        said = f": {clip(_last_line(output), 200)}" if output else ""
        for line in f"{clip(cause, 1000)}{said}".splitlines():
            self._say(_INDENT + line)

    def _say(self, *parts: str | tuple[str, str]) -> None:
        safe = (one_line(part) if isinstance(part, str) else (one_line(part[0]), part[1]) for part in parts)
        self._console.print(Text.assemble(*safe), soft_wrap=True)

    def _workers(self) -> Table:
        table = Table.grid(padding=(0, 1), expand=True)
        table.width = self._console.width - 3  # the terminal's ^C must not wrap the last row
        for ratio in (None, None, None, 1, 1):
            table.add_column(ratio=ratio, no_wrap=True, overflow="ellipsis")

        def add(who: str, seconds: str, what: str, log: Path | None) -> None:
            last = Text(one_line(_last_line(read_tail(log, 500))) if log else "", "dim")
            cells = Text(one_line(who), "cyan"), Text(seconds, justify="right"), Text(one_line(what)), last
            table.add_row(self._spinner, *cells)

        if log := self._runner.trial_log:
            add("tam", "", "Trying the check before any agent starts", log)
        for attempt in sorted(self._runner.attempts, key=lambda each: each.hold.agent):
            hold = attempt.hold
            add(
                hold.agent, span(time.monotonic() - attempt.began), f"#{hold.task_id} {hold.task['title']}", attempt.log
            )
        if (parts := self._runner.parts) and parts.context.workspace.is_landing and not log:
            add("tam", "", f"Checking and landing on {parts.context.workspace.target}", None)
        return table


def _last_line(output: str) -> str:
    return output.rstrip().rpartition("\n")[2]
