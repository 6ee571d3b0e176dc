"""How states, leases, events and times are put. Each has a mark or a word as well as a colour."""

import time
from collections.abc import Sequence

from tam.engine.caller import HUMAN
from tam.engine.task import TaskRow
from tam.labels import NEEDS_YOU, STATE_MARKS, money
from tam.rules import FINISHED, LEASE_DEFAULT, State
from tam.service.queries.dashboard.activity import KIND_OF_UPDATE
from tam.service.queries.dashboard.effort import Effort
from tam.service.queries.events import StoredEvent
from tam.service.queries.tasks import TaskReply
from tam.text import NAME_CHARACTERS, clip
from tam.times import seconds_of, span
from tam.tui.commands import task_action
from tam.tui.lines import GAP, Line, Span, first_that_fits, fit, meter, said, spread, width_of
from tam.tui.theme import agent_tone

_STATE_TONES: dict[State, str] = {
    "planned": "muted",
    "prepared": "cyan",
    "assigned": "cyan",
    "in_progress": "amber",
    "submitted": "violet",
    "completed": "green",
    "revision": "orange",
    "blocked": "red",
    "cancelled": "muted",
}
STATE_LOOKS = {state: (STATE_MARKS[state], tone) for state, tone in _STATE_TONES.items()}
MARK = "▣"
WATCHER = "◉"
DOT = (" · ", "muted")
_PRIORITY_TONES = {1: "bold red", 2: "orange"}
_EVENT_TONES = {
    **dict.fromkeys(("claimed", "acknowledged", "started"), "amber"),
    **dict.fromkeys(("completed", "accepted"), "green"),
    **dict.fromkeys(("blocked", "failed", "deleted", "took over"), "red"),
    **dict.fromkeys(("rejected", "released", "reopened"), "orange"),
    "landed": "green",
    "returned": "orange",
    **dict.fromkeys(("asked", "answered"), "pink"),
    "submitted": "violet",
    "delegated": "cyan",
    "commented": "accent",
}
_LOW_LEASE = 0.25
_QUIET_SECONDS = 600


def state_label(state: State) -> Span:
    mark, tone = STATE_LOOKS[state]
    return (f"{mark} {state.replace('_', ' ')}", tone)


def priority_label(priority: int) -> Span:
    return (f"P{priority}", _PRIORITY_TONES.get(priority, "muted"))


def agent_label(name: str, most: int = NAME_CHARACTERS) -> tuple[str, str]:
    """Colour a name. A long one loses its middle, since agents' names tend to differ at the end."""
    tail = max(1, most // 3)
    return (name if len(name) <= most else f"{name[: max(0, most - tail - 1)]}…{name[-tail:]}", agent_tone(name))


def who(event: StoredEvent) -> str:
    """Name the agent or the person behind an event."""
    login = (event.account or "").partition(":")[2]
    return login if event.actor == HUMAN and login not in ("", "unknown") else event.actor


def actor_label(event: StoredEvent, most: int = NAME_CHARACTERS) -> Span:
    name, tone = agent_label(who(event), most)
    return (name, "text" if event.actor == HUMAN else tone)


def tags_label(task: TaskRow) -> Line:
    return ((" ".join(f"+{tag}" for tag in task.tags[:400].split(",")), "teal"),) if task.tags else ()


def task_label(task_id: int, title: str, tone: str = "") -> Line:
    return ((f"#{task_id} ", "muted"), (title, tone))


def task_link(task_id: int, title: str) -> Line:
    """Label a task, so that a click goes to it."""
    return ((f"#{task_id} ", "muted", task_action(task_id)), (title, "", task_action(task_id)))


def named(task: TaskRow | TaskReply) -> str:
    """Name a task in a message."""
    task_id, title = (task.id, task.title) if isinstance(task, TaskRow) else (task["id"], task["title"])
    return f"#{task_id} {clip(title, 60)}"


def needs_you(tasks: int) -> str:
    return f"{NEEDS_YOU} {tasks:,} need{'s' * (tasks == 1)} you"


def id_list(ids: Sequence[int], most: int = 3) -> str:
    return " ".join(f"#{each}" for each in ids[:most]) + (f" +{len(ids) - most}" if len(ids) > most else "")


def waits_label(task: TaskRow, width: int) -> Line:
    if task.open_questions and task.state not in FINISHED:
        return (("? needs an answer", "pink"),)
    if not task.waiting_for or task.state in FINISHED:
        return ()
    lists = (id_list(task.waiting_for, most) for most in range(min(len(task.waiting_for), max(1, width // 3)), 0, -1))
    return first_that_fits(width, *((("waits for ", "muted"), (ids, "orange")) for ids in lists))


def lease_line(task: TaskRow, now: float, width: int) -> Line:
    """Draw a lease as a bar that drains, and the time left."""
    if task.lease_expires_at is None:
        return fit([("no ack" if task.state == "assigned" else "no lease", "muted")], width)
    left = task.lease_expires_at - now
    if left <= 0:
        words = f"✗ lapsed {age(-left)} ago"
        return fit([(words if len(words) <= width else "✗ lapsed", "bold red")], width)
    share = left / (task.lease_seconds or LEASE_DEFAULT)
    label, room = (span(left), 7) if width >= 13 else (age(left), 4)
    label, tone = (f"! {label}", "orange") if share <= _LOW_LEASE else (label, "green")
    return spread(meter(share, max(0, width - max(room, len(label) + 1)), tone), [(label, tone)], width)


def holder_lines(task: TaskRow, now: float, width: int) -> list[Line]:
    """Name the holder beside its lease. A run renews its workers' leases, so theirs shows only once it lapses."""
    if task.assigned_agent is None:
        return []
    tries = said(f" try {task.attempt}" if task.attempt > 1 else None, "muted")
    holder = (agent_label(task.assigned_agent, width), *tries)
    if task.run_id and task.state == "in_progress" and not task.lease_lapsed(now):
        return [holder]
    room = width - width_of(holder) - 1
    return [(*holder, GAP, *lease_line(task, now, room))] if room >= 9 else [holder, lease_line(task, now, width)]


def tokens_label(tokens: int) -> str:
    amount = f"{tokens / 1e6:,.1f}M" if tokens >= 999_500 else f"{tokens / 1000:.0f}k" if tokens >= 1000 else tokens
    return f"{amount} tokens"


def check_label(check: object) -> Line:
    """Put the result of a check, as an attempt or a landing stores it."""
    if not isinstance(check, dict):
        return ()
    took = f" in {span(seconds)}" if isinstance(seconds := check.get("seconds"), int | float) and seconds >= 1 else ""
    return (("✓ check passed", "green") if check.get("passed") else ("✗ check failed", "bold red"), (took, "muted"))


def landing_label(task: TaskRow, has_runner: bool) -> Line:
    """Say whether finished work is on the target branch."""
    if task.landing_state == "landed":
        return (("landed", "green"),)
    if task.landing_state == "waiting":
        return (("landing", "amber") if has_runner else ("not landed", "bold orange"),)
    return (("not landed", "bold orange"),) if task.landing_state and task.state == "completed" else ()


def effort_labels(task: TaskRow, effort: Effort | None, now: float, *, at_work: bool) -> list[Line]:
    """Put the time since the agent was heard, the cost, and perhaps the time at work over all attempts."""
    if effort is None:
        return []
    labels: list[Line] = []
    if at_work and (seconds := effort.at_work(now)) >= 1:
        labels.append(((f"{age(seconds)} at work", "muted"),))
    if effort.heard and task.state == "in_progress":
        quiet = now - effort.heard
        words = "heard now" if quiet < 10 else f"heard {age(quiet // 10 * 10)} ago"
        labels.append(((words, "orange" if quiet >= _QUIET_SECONDS else "muted"),))
    return labels + ([((money(effort.cost_usd), "muted"),)] if effort.cost_usd is not None else [])


def event_label(event: StoredEvent) -> Span:
    word = event.event
    if event.metadata.get("lapsed"):
        word = "took over"
    elif word == "released" and event.metadata.get("failed"):
        word = "failed"
    elif word == "updated":
        word = KIND_OF_UPDATE.get(event.action or "", "edited")
    return (word.replace("_", " "), _EVENT_TONES.get(word, "muted"))


def event_words(event: StoredEvent) -> str:
    """Give the words that came with an event."""
    facts = event.metadata
    if event.note:
        return event.note
    if facts.get("to"):
        return f"to {facts['to']}"
    if event.event != "returned" and facts.get("previous_agent") not in (None, event.actor):
        return f"from {facts['previous_agent']}"
    fields = facts.get("fields")
    return ", ".join(str(name) for name in fields if name != "status") if isinstance(fields, list) else ""


def age(seconds: float) -> str:
    """Put a length of time in one unit, so that it seldom changes: `45s`, `12m`, `3h`, `4d`."""
    for unit, length, until in (("s", 1, 60), ("m", 60, 3600), ("h", 3600, 172_800)):
        if seconds < until:
            return f"{max(0, int(seconds // length))}{unit}"
    return f"{int(seconds // 86_400)}d"


def clock(stored: str, now: float) -> str:
    """Put a moment in eight cells: the local time, or the date if it is more than a day ago."""
    try:
        moment = seconds_of(stored)
        return time.strftime("%H:%M:%S" if now - moment < 86_400 else "%b %d  ", time.localtime(moment))
    except (ValueError, OverflowError, OSError):  # another program may have stored it
        return "?".ljust(8)
