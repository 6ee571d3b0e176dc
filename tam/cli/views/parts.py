"""The words and colours that several views share."""

import time
from collections.abc import Iterable, Sequence

from tam.cli.terminal import Line, Span
from tam.rules import FINISHED, State
from tam.service.queries.tasks import TaskReply
from tam.times import seconds_of, span

_STATE_STYLES: dict[State, str] = {
    "prepared": "blue",
    "assigned": "blue",
    "in_progress": "yellow",
    "submitted": "magenta",
    "completed": "green",
    "revision": "red",
    "blocked": "bold red",
    "cancelled": "dim",
}
_PRIORITY_STYLES = {1: "bold red", 2: "yellow", 4: "dim", 5: "dim"}
_MOST_IDS = 5


def state(name: State, text: str | None = None) -> Span:
    return Span(text or name, _STATE_STYLES.get(name, ""))


def number(task_id: int) -> Span:
    return Span(f"#{task_id}", "cyan")


def listed(words: Sequence[str], most: int = 20, between: str = ", ") -> str:
    """The first words, and how many more there are."""
    return between.join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def numbers(ids: Sequence[int], most: int = _MOST_IDS) -> str:
    return listed([f"#{task_id}" for task_id in ids], most, " ")


def title(task: TaskReply) -> Span:
    return Span(task["title"], "dim" if task.get("state") in FINISHED else "")


def priority(task: TaskReply) -> Span:
    return Span(str(task["priority"]), _PRIORITY_STYLES.get(task["priority"], ""))


def joined(parts: Iterable[Span], between: str = " · ") -> list[Span]:
    return [piece for part in parts if part.text for piece in (Span(between, "dim"), part)][1:]


def hint(words: str, command: str) -> Line:
    return [Span(f"{words} ", "dim"), Span(command, "cyan")]


def moment(text: str) -> str:
    """A stored time, in the reader's time zone."""
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds_of(text)))
    except (ValueError, OverflowError, OSError):  # an old or imported row may hold anything
        return text


def situation(task: TaskReply) -> list[Span]:
    """Who has the task and for how long, what it waits for, and its landing. Any of its keys may be absent."""
    parts = [Span("group" if task.get("group") else "", "dim"), Span(task.get("assigned_agent") or "")]
    if task.get("lease_expired"):
        parts.append(Span("lease lapsed", "red"))
    elif expires := task.get("lease_expires_at"):
        parts.append(Span(f"{span(seconds_of(expires) - time.time() + 1)} left", "dim"))
    if task.get("waiting_for"):
        parts.append(Span(f"waits for {numbers(task['waiting_for'])}", "dim"))
    if landing := task.get("landing"):
        target = f" on {landing['into']}" if landing["into"] else ""
        parts.append(
            Span(f"landed{target}", "dim") if landing["state"] == "landed" else Span(f"to land{target}", "yellow")
        )
    return [part for part in parts if part.text]


def headline(task: TaskReply) -> list[Span]:
    return [number(task["id"]), Span(f" {task['title']}  "), *joined([state(task["state"]), *situation(task)])]


def progress(done: int, total: int, cells: int = 20) -> list[Span]:
    full = cells * done // total
    return [Span("█" * full, "green"), Span("░" * (cells - full), "dim"), Span(f" {done:,} of {total:,} done")]
