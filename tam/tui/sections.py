"""The parts of a task's page, which the detail pane and the review dialog share."""

from collections.abc import Sequence

from tam.engine.task import Submission, TaskRow
from tam.labels import money
from tam.rules import STATE_OF_RESULT
from tam.service.queries.dashboard.detail import MOST_LINKS, Detail
from tam.service.queries.dashboard.effort import Effort
from tam.service.queries.events import StoredEvent
from tam.tui.commands import task_action
from tam.tui.labels import (
    DOT,
    STATE_LOOKS,
    WATCHER,
    actor_label,
    agent_label,
    check_label,
    clock,
    effort_labels,
    event_label,
    event_words,
    holder_lines,
    priority_label,
    state_label,
    tags_label,
    tokens_label,
    waits_label,
)
from tam.tui.lines import BLANK, GAP, WIDE_GAP, Line, fit, flowed, indented, inset, joined, rule, said, width_of, wrap
from tam.tui.state import State

_MOST_QUESTIONS = 5
_MOST_DELIVERABLES = 100


def section(title: str, body: Sequence[Line], width: int, aside: str = "") -> list[Line]:
    heading = rule(((title, "bold muted"),), width, said(aside, "muted"))
    return [BLANK, heading, *body] if body else []


def facts(detail: Detail, now: float, width: int) -> list[Line]:
    task = detail.task
    kind = "group" if task.is_group else "needs review" if task.needs_review else None
    failures = said(f"{task.failures} failed" if task.failures else None, "red")
    line = joined(([state_label(task.state)], [priority_label(task.priority)], said(kind, "muted"), failures), DOT)
    tags = [row for tag in tags_label(task) for row in wrap(tag[0], width, tag[1], 3)]
    together = joined((line, tags_label(task)), DOT)
    lines = wrap(task.title, width, "bold")
    lines += [together] if width_of(together) <= width else [line, *tags]
    lines += holder_lines(task, now, width)
    work = [*effort_labels(task, detail.effort, now, at_work=True), *work_facts(detail, cost=False)]
    return [*lines, *flowed(work, width, DOT), *_landing(detail, width), *filter(None, [waits_label(task, width)])]


def work_facts(detail: Detail, *, cost: bool = True) -> list[Line]:
    """Put the latest attempt's check, and what all the attempts have cost."""
    effort, check = detail.effort or Effort(), check_label(detail.attempt and detail.attempt.check_result)
    return [
        check or ((("no check has run", "muted"),) if detail.task.landing_state == "in_review" else ()),
        ((money(effort.cost_usd), ""),) if cost and effort.cost_usd is not None else (),
        ((tokens_label(effort.tokens), "muted"),) if effort.tokens is not None else (),
    ]


def _landing(detail: Detail, width: int) -> list[Line]:
    landing = detail.landing
    if landing and landing.state == "landed":
        return wrap(f"Landed on {landing.target} as {(landing.landed_commit or '')[:8]}", width, "green")
    if landing and landing.state == "waiting":
        return wrap(f"Not landed: {landing.why}" if landing.why else "Not landed yet", width, "orange", 4)
    return []


def others(state: State, task_id: int, width: int) -> list[Line]:
    """Say who else has a task open."""
    doing = {"reviewing": "is reviewing this", "reading": "has this open"}
    here = [each for each in state.others if each["task_id"] == task_id]
    return [
        fit([(f"{WATCHER} {each['name']} {doing.get(each['place'], 'is looking at this')}", "pink")], width)
        for each in here[:3]
    ]


def questions(detail: Detail, width: int) -> list[Line]:
    body: list[Line] = []
    for asked in reversed(detail.questions[-_MOST_QUESTIONS:]):
        body += wrap(asked["text"], width, "bold" if asked["answer"] is None else "", 12)
        options = [f"{number} {option}" for number, option in enumerate(asked["options"], 1)]
        for text in options if asked["answer"] is None else [f"{asked['answered_by']}: {asked['answer']}"]:
            body += inset(("┃ ", "pink"), text, width, most=6)
    return section("Questions", body, width)


def result(found: Submission) -> Line:
    mark, tone = STATE_LOOKS[STATE_OF_RESULT.get(found["result"], "submitted")]
    return ((f"{mark} {found['result']}", f"bold {tone}"), (" by ", "muted"), agent_label(found["by"]))


def submission(task: TaskRow, now: float, width: int) -> list[Line]:
    found = task.submitted
    if found is None:
        return []
    body = [result(found), *wrap(found["summary"], width)]
    for deliverable in found["deliverables"][:_MOST_DELIVERABLES]:
        first, *rest = wrap(deliverable, width - 2, "cyan", 5)
        body += [(("→ ", "muted"), *first), *indented(rest, WIDE_GAP)]
    if (more := len(found["deliverables"]) - _MOST_DELIVERABLES) > 0:
        body.append(((f"and {more} more", "muted"),))
    return section("Submission", body, width, clock(found["at"], now).strip())


def links(detail: Detail, width: int) -> list[Line]:
    body: list[Line] = []
    for kind, tasks in detail.links.items():
        for number, task in enumerate(tasks[:MOST_LINKS]):
            label, target = ("" if number else kind).ljust(9), task_action(task.id)
            mark, tone = STATE_LOOKS[task.state]
            body.append(((label, "muted"), (mark, tone), (f" #{task.id} ", "accent", target), (task.title, "", target)))
        if len(tasks) > MOST_LINKS:
            body.append(((" " * 9 + "and more, in the Plan view", "muted"),))
    return section("Links", body, width)


def comments(detail: Detail, now: float, width: int) -> list[Line]:
    body: list[Line] = []
    for event in reversed(detail.comments):
        body.append(((clock(event.created, now), "muted"), GAP, actor_label(event)))
        body += inset(("┃ ", "accent"), event.note or "", width, most=40)
    return section("Comments", body, width, _how_many(detail.comments, detail.task.comment_count))


def event_heading(event: StoredEvent, now: float) -> Line:
    return ((clock(event.created, now), "muted"), GAP, actor_label(event), GAP, event_label(event))


def history(detail: Detail, now: float, width: int) -> list[Line]:
    body: list[Line] = []
    for event in reversed(detail.history):
        body.append(event_heading(event, now))
        if words := event_words(event):
            body += inset((" " * 9, ""), words, width, most=4)
    return section("History", body, width, _how_many(detail.history, detail.task.entry_count))


def _how_many(shown: Sequence[StoredEvent], total: int) -> str:
    return f"latest {len(shown)} of {total:,}" if total > len(shown) else "newest first" if total > 1 else ""
