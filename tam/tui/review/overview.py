"""What a review says about the work, above its diff or in the diff's place."""

from tam.service.queries.dashboard.detail import Detail
from tam.text import counted
from tam.tui import sections
from tam.tui.labels import DOT, who
from tam.tui.lines import GAP, Line, flowed, joined, said, wrap
from tam.tui.review.diff import Diff
from tam.tui.review.viewer import file_name, line_counts
from tam.tui.state import State

_ASKED_CHARACTERS, _ASKED_LINES = 6_000, 40
_FILES_NAMED = 12


def brief(state: State, detail: Detail, diff: Diff | None, width: int, *, roomy: bool, files: bool) -> list[Line]:
    """Lay out the title, the result, the check, the cost and the size of the change in a few lines."""
    task, found = detail.task, detail.task.submitted
    facts = [*([sections.result(found)] if found else []), *sections.work_facts(detail)]
    lines = [*wrap(task.title, width, "bold", 1), *flowed(facts, width, DOT)]
    lines += wrap(" ".join(found["summary"][:2000].split()), width, most=4 if roomy else 2) if found else []
    lines += sections.others(state, task.id, width)
    if diff:
        added, removed = sum(file.added or 0 for file in diff.files), sum(file.removed or 0 for file in diff.files)
        scope = said("Since the last review", "bold amber") if diff.since_review else said("The whole change", "muted")
        size = ((counted(len(diff.files), "file"), ""), GAP, *line_counts(added, removed))
        names = [file_name(file, 40) for file in diff.files[:_FILES_NAMED]] if files else []
        lines += flowed([scope, ((diff.change.commit[:8], "muted"),), size], width, DOT)
        lines += [(("Files  ", "muted"), *joined(names, DOT))] * bool(names)
    return lines


def in_full(state: State, detail: Detail, width: int) -> list[Line]:
    """Lay out the whole submission, what was asked, and the task's history."""
    from tam.tui.markdown import markdown_lines  # slow to import, and a diff need not wait for it

    task, now = detail.task, state.now
    asked = markdown_lines((task.content or "")[:_ASKED_CHARACTERS], width)
    if len(asked) > _ASKED_LINES or len(task.content or "") > _ASKED_CHARACTERS:
        asked = [*asked[:_ASKED_LINES], (("… the task itself has the rest", "muted"),)]
    return [
        *sections.facts(detail, now, width),
        *sections.others(state, task.id, width),
        *sections.submission(task, now, width),
        *sections.section("What was asked", asked, width),
        *sections.questions(detail, width),
        *sections.comments(detail, now, width),
        *sections.history(detail, now, width),
    ]


def overtaken(shown: Detail, latest: Detail | None) -> str | None:
    """Say who has decided on the submission that is shown, or replaced it, if anyone has."""
    if latest is None:
        return "Someone has deleted this task."
    if latest.task.state == "submitted" and latest.task.submission_id == shown.task.submission_id:
        return None
    seen = max((event.id for event in shown.history), default=0)
    decision = next((event for event in latest.history if event.id > seen and event.from_state == "submitted"), None)
    if decision is None or decision.to_state == "submitted":
        return "Someone has changed this work. Open it again to review it as it is now."
    return f"{who(decision)} has {decision.event} this" + (f": {decision.note}" if decision.note else ".")
