"""A task as a card."""

from functools import lru_cache
from typing import NamedTuple

from tam.engine.task import TaskRow
from tam.labels import NEEDS_YOU
from tam.rules import FINISHED
from tam.service.queries.dashboard.effort import Effort
from tam.tui.labels import (
    DOT,
    MARK,
    STATE_LOOKS,
    age,
    effort_labels,
    holder_lines,
    landing_label,
    priority_label,
    state_label,
    tags_label,
    waits_label,
)
from tam.tui.lines import GAP, Line, fit, flowed, spread, width_of, wrap
from tam.tui.state import State


class _Extras(NamedTuple):
    """What a card shows that its task's row does not tell."""

    marked: bool
    reason: str | None  # why it needs attention
    question: str | None
    effort: Effort | None
    has_runner: bool
    since: str


def card(task: TaskRow, state: State, effort: Effort | None, chosen: bool, width: int, roomy: bool) -> list[Line]:
    """Draw a card and the gap below it. Its time is the time at work if it is held, and else the time in its state."""
    now, question = state.now, state.summary.questions.get(task.id) if state.summary else None
    if effort and effort.started:
        since = age(effort.at_work(now))
    else:
        since = age(now - task.since) if now - task.since >= 60 else "now"
    extras = _Extras(task.id in state.marked, state.reasons.get(task.id), question, effort, state.has_runner, since)
    return _card(task, extras, chosen, width, int(now) if task.lease_expires_at else 0, roomy)


@lru_cache(maxsize=128)
def _card(task: TaskRow, extras: _Extras, chosen: bool, width: int, now: int, roomy: bool) -> list[Line]:
    marked, reason, question, effort, has_runner, since = extras
    margin = " " * (width >= 24)
    room, finished = width - 1 - 2 * len(margin), task.state in FINISHED
    tone = "bold" if chosen else "muted strike" if task.state == "cancelled" else "muted" if finished else ""
    body = wrap(task.title.replace("\n", " "), room, tone, 3 if roomy else 2)
    if waits := waits_label(task, room):
        body.append(waits)
    if reason == "waits_on_cancelled":
        body.append((("which is cancelled", "red"),))
    body += holder_lines(task, now, room)
    landing = landing_label(task, has_runner)
    is_queued = task.state == "submitted" and bool(landing)
    facts = [() if is_queued else landing, *effort_labels(task, effort, now, at_work=False)]
    body += flowed(facts, room, DOT)
    outcome = effort and effort.outcome
    if outcome == "conflict" and task.landing_state == "returned" and not finished:
        body.append((("resolving conflict" if task.assigned_agent else "has a conflict", "orange"),))
    note = question or (None if outcome == "asked" and not task.assigned_agent else task.note)
    if note and not finished:
        body += wrap(note.replace("\n", " "), room, "italic muted", 2 if roomy else 1)
    name: Line = ((f"#{task.id}", "bold accent" if chosen else "bold muted"), GAP, priority_label(task.priority))
    if marked:
        name = ((f"{MARK} ", "bold accent"), *name)
    if reason:
        name += (GAP, (NEEDS_YOU, "amber"))
    tags, state = tags_label(task), (("⇥ ", landing[0][1]), *landing) if is_queued else (state_label(task.state),)
    if width_of(name) + width_of(tags) >= room:
        body, tags = [*body, tags], ()
    when = ((since, "muted"),) if width_of(state) + len(since) < room else ()
    lines = [spread(name, tags, room), *body, spread(state, when, room)]
    stripe = ("▊", "accent") if chosen else ("▎", "red" if reason == "lease_lapsed" else STATE_LOOKS[task.state][1])
    ground = "on:raised" if chosen else "on:panel"
    return [*(fit((stripe, (margin, ""), *fit(line, room)), width, ground) for line in lines), fit((), width)]
