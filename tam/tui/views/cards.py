"""A task as a card."""

from functools import lru_cache

from tam.engine.task import Task
from tam.table import FINISHED
from tam.tui.lines import BLANK, GAP, Line, fit, framed, inside, width_of, wrap
from tam.tui.words import (
    NEEDS_YOU,
    age,
    holder_lines,
    priority_label,
    state_label,
    tags_label,
    waits_label,
)


def card(task: Task, width: int, now: float, *, chosen: bool, reason: str | None, roomy: bool) -> list[Line]:
    """`reason` is why it needs a person."""
    since = age(now - task.since) if now - task.since >= 60 else "now"
    return _card(task, width, int(now) if task.lease_expires_at else 0, since, chosen, reason, roomy)


@lru_cache(maxsize=128)
def _card(task: Task, width: int, now: int, since: str, chosen: bool, reason: str | None, roomy: bool) -> list[Line]:
    room, finished = inside(width), task.state in FINISHED
    tone = "bold" if chosen else "muted strike" if task.state == "cancelled" else "muted" if finished else ""
    body = wrap(task.title.replace("\n", " "), room, tone, 3 if roomy else 2)
    if waits := waits_label(task, max(1, (room - 10) // (len(str(task.id)) + 3))):
        body.append(waits)
    if reason == "waits_on_cancelled":
        body.append((("which is cancelled", "red"),))
    body += holder_lines(task, now, room)
    if task.note and not finished:
        body += wrap(task.note.replace("\n", " "), room, "italic muted", 2 if roomy else 1)
    name: Line = ((f"#{task.id}", "bold accent" if chosen else "bold muted"), GAP, priority_label(task.priority))
    if reason:
        name += (GAP, (NEEDS_YOU, "amber"))
    tags, tag_room = tags_label(task), width - width_of(name) - 6
    if width_of(tags) > tag_room and not finished:
        body.append(tags)
        tags = BLANK
    top = (name, fit(tags, tag_room, pad=False) if tag_room > 3 else BLANK)
    bottom = ((state_label(task.state),), ((since, "muted"),))
    border = "accent" if chosen else "amber" if reason else "line"
    return framed(body, width, border, top=top, bottom=bottom, heavy=chosen)
