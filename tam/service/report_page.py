"""A report in words: its outline, for a terminal, and as Markdown."""

import time
from typing import NamedTuple

from tam.labels import spent
from tam.service.markdown import escaped
from tam.service.queries.needs import headline
from tam.service.queries.report import Report
from tam.text import counted, one_line
from tam.times import seconds_of, span


class Item(NamedTuple):
    """An entry of a list. `text` and `detail` hold users' words; `command` does not."""

    text: str
    detail: str | None = None
    command: str | None = None


def title(report: Report) -> str:
    since = time.strftime("%a %d %b %Y %H:%M", time.localtime(seconds_of(report["since"])))
    return f"{report['project']} since {since}"


def sections(report: Report) -> dict[str, list[Item]]:
    """The headings that have anything under them, most urgent first."""
    needs = [Item(headline(each), _run_on(each["detail"]), each["command"]) for each in report["needs_you"]]
    landed = [
        Item(f"Task {each['task_id']}, {each['commit'][:12]} on {each['into']}: {each['title']}")
        for each in report["landed"]
    ]
    completed = [Item(f"Task {each['task_id']}: {each['title']}") for each in report["completed"]]
    failed = [
        Item(
            f"Task {each['task_id']}, attempt {each['attempt']}, now {each['state']}: {each['title']}",
            _run_on(each["why"]),
        )
        for each in report["failed"]
    ]
    lists = (
        ("Needs you", needs, report["needs_you_total"]),
        ("Landed", landed, report["landed_total"]),
        ("Completed", completed, report["completed_total"]),
        ("Failed attempts", failed, report["failed_total"]),
    )
    return {
        f"{heading} ({f'{len(items)} of ' if total > len(items) else ''}{total:,})": items
        for heading, items, total in lists
        if items
    }


def _run_on(text: str | None) -> str | None:
    """Join lines into one that still shows where each ended."""
    lines = [line.strip().removeprefix("- ") for line in (text or "").splitlines() if line.strip()]
    return " ".join([*(line if line[-1] in ".,:;?!" else f"{line};" for line in lines[:-1]), *lines[-1:]]) or None


def totals(report: Report) -> str:
    """One line of what was spent. It leaves out what is not known."""
    lost = report["seconds_lost_to_limits"]
    used = counted(report["attempts"], "attempt"), spent(report["tokens"], report["cost_usd"])
    parts = (*used, lost > 0 and f"{span(lost)} lost to limits")
    return ", ".join(part for part in parts if part) + ("." if report["needs_you"] else ". Nothing needs you.")


def as_markdown(report: Report) -> str:
    lines = [f"# {_plain(title(report))}", "", totals(report)]
    for heading, items in sections(report).items():
        lines += ["", f"## {heading}", ""]
        for item in items:
            parts = (_plain(item.text), item.detail and _plain(item.detail), item.command and f"`{item.command}`")
            lines.append("- " + " — ".join(filter(None, parts)))
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    return escaped(one_line(text))
