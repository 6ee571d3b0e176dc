"""How each kind of item in the inbox is put, and which commands deal with it."""

from tam.labels import REASONS, Reason
from tam.service.queries.dashboard.inbox import Item
from tam.tui import sections
from tam.tui.labels import DOT, age, check_label, task_label
from tam.tui.lines import GAP, WIDE_GAP, Line, flowed, indented, said, wrap

MOST_OPTIONS = 9  # one for each digit
_CANCEL = {"cancel": "cancel the task"}
_DIFF = {"diff": "see the diff"}
_UNHELD = {"release": "release", "delegate": "delegate", **_CANCEL}
# By command's name, with its words here. `enter` runs the first.
FITTING: dict[Reason, dict[str, str]] = {
    "submitted": {"accept": "review", "reject": "reject", **_DIFF, **_CANCEL},
    "question": {"answer": "type an answer", **_CANCEL},
    "revision": {"reopen": "reopen", **_DIFF, **_CANCEL},
    "blocked": {"reopen": "try again", "shell": "open a shell on it", **_DIFF, **_CANCEL},
    "lease_lapsed": _UNHELD,
    "not_acknowledged": _UNHELD,
    "silent": {"open": "read its log", "release": "take it away", "comment": "comment"},
    "waits_on_cancelled": {"links": "change what it waits for", **_CANCEL},
    "empty_group": {"new": "add a task", "done": "done", **_CANCEL},
    "not_landed": {"land_now": "land it", **_DIFF},
    "run_stopped": {"new_run": "run again", "stop_run": "dismiss"},
}
_CAUSES = {"held": "has files held back", "conflict": "has a conflict"}


def _happened(item: Item) -> str:
    return _CAUSES.get(item.cause or "") or REASONS[item.reason].words


def heading(item: Item) -> str:
    return f"{f'#{item.task.id}' if item.task else f'Run {item.run_id}'} {_happened(item)}"


def row(item: Item, now: float) -> tuple[Line, Line]:
    """Give the two ends of an item's row in the list."""
    name = task_label(item.task.id, item.task.title) if item.task else said(f"Run {item.run_id}")
    return name, ((_happened(item), "amber"), (f" {age(now - item.since):>4}", "muted"))


def options_of(item: Item | None) -> list[str]:
    return item.question["options"][:MOST_OPTIONS] if item and item.question else []


def story(item: Item, width: int) -> list[Line]:
    """Lay out what happened, and a question's options."""
    if item.task and item.reason == "submitted" and (found := item.task.submitted):
        facts = flowed([sections.result(found), check_label(item.check)], width, DOT)
        return facts + wrap(found["summary"], width, most=10)
    lines = wrap(item.text, width, most=12)
    for number, option in enumerate(options_of(item)):
        first, *rest = wrap(option, width - 3, most=3)
        action = f"screen.digit({number})"
        lines.append(((f"{number + 1}", "bold accent", action), GAP, (first[0][0], "", action)))
        lines += indented(rest, WIDE_GAP)
    return lines
