"""The lines above and below every view."""

from collections.abc import Sequence

from tam.labels import NEEDS_YOU
from tam.times import span
from tam.tui.commands import COMMANDS, VIEWS, command_action, command_hint
from tam.tui.labels import MARK, WATCHER, needs_you
from tam.tui.lines import (
    BLANK,
    GAP,
    WIDE_GAP,
    Line,
    first_that_fits,
    fit,
    hints_that_fit,
    joined,
    meter,
    said,
    spread,
    width_of,
)
from tam.tui.state import State

_IN_FOOTER = (
    "accept",
    "reject",
    "answer",
    "diff",
    "reopen",
    "start",
    "done",
    "comment",
    "release",
    "delegate",
    "edit",
    "new",
    "cancel",
)


def top_bar(state: State, width: int) -> list[Line]:
    """Lay out the project, the views' tabs, the progress and the count of what needs a person."""
    name = (state.session.project_name or "no project", "bold", command_action("projects"))
    project = fit([name], max(8, width // 8), pad=False)
    start = ((" tam ", "bold base on:accent", command_action("help")), GAP, *project, GAP)
    needs = progress = BLANK
    if summary := state.summary:
        waiting = (f" {needs_you(summary.attention_total)} ", "bold ink on:gold", command_action("needs_you"))
        needs = (waiting if summary.attention_total else ("0 need you ", "muted"),)
    if summary and (run := summary.paused):
        left_words = f" for {span(run.resumes_at - state.now)}" if run.resumes_at else ""
        needs = ((f" ‖ run paused{left_words} ", "bold base on:cyan", command_action("runs")), GAP, *needs)
    if summary and summary.total:
        done = (f" {summary.finished:,}/{summary.total:,} done", "muted", command_action("stats"))
        progress = (*meter(summary.finished / summary.total, 12, "green"), done)

    caller, watching = state.session.caller, state.others
    names = ", ".join(each["name"][:16] + (f" #{each['task_id']}" if each["task_id"] else "") for each in watching[:3])
    more = f" +{len(watching) - 3}" * (len(watching) > 3)
    others = said(f"{WATCHER} {names}{more}" if watching else None, "pink")
    few = said(f"{WATCHER} {len(watching)}" if watching else None, "pink")
    role = "viewer" if state.read_only else caller.role
    you = said(f"{caller.name[:20]} ({role})" if state.remote else None, "muted")

    def tabs(pattern: str) -> Line:
        return tuple(
            (f" {number} {view.title()} ", "bold underline accent on:raised")
            if view == state.view_name
            else (pattern.format(number, view.title()), "muted", command_action(view))
            for number, view in enumerate(VIEWS, 1)
        )

    choices = (
        ((*start, GAP, *tabs(" {0} {1} ")), joined((you, others, progress, needs), WIDE_GAP)),
        ((*start, *tabs(" {0} {1} ")), joined((you, others, needs), WIDE_GAP)),
        ((*start, *tabs(" {0} {1}")), joined((you, others, needs))),
        ((*start[1:], *tabs(" {0} {1}")), joined((you, few, needs))),
        ((*start, *tabs(" {0}")), joined((you, few, needs))),
        ((GAP, *tabs(" {0}")), needs),
        ((GAP, *tabs("")), needs),
    )
    left, right = next((pair for pair in choices if width_of(pair[0] + pair[1]) <= width), choices[-1])
    return [spread(left, right, width)]


def notice_bar(notice: str, width: int) -> list[Line]:
    return [fit([(f" {NEEDS_YOU} {notice}", "")], width, "bold base on:red")]


def bottom_bar(state: State, filter_text: str, view_hints: Sequence[Line], width: int) -> list[Line]:
    """Lay out the keys that work now."""
    always = [command_hint("filter"), command_hint("palette", "commands"), command_hint("help"), command_hint("quit")]
    right = first_that_fits(width // 3, *(joined(each, WIDE_GAP) for each in (always, always[2:], always[2:3])))
    left: list[Line] = [((" read-only ", "bold base on:muted"),)] if state.read_only else []
    if state.marked:
        left.append(((f" {MARK} {len(state.marked):,} marked ", "bold base on:accent", command_action("back")),))
    if filter_text:
        shown = fit([(f" / {filter_text} ", "bold on:raised", command_action("filter"))], width // 3, pad=False)
        left += [shown] if state.reading else [shown, command_hint("back", "clear")]
    if state.reading:
        left += [command_hint("back"), command_hint("copy")]
    if state.summary and state.summary.attention_total:
        left.append(command_hint("needs_you", "needs you"))
    if not state.reading:
        left += view_hints
    left += [command_hint(name) for name in _IN_FOOTER if state.offers(COMMANDS[name])]
    return [spread((GAP, *hints_that_fit(left, width - width_of(right) - 4)), (*right, GAP), width)]
