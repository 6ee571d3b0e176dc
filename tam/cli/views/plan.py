"""What loading a plan did, or for a dry run what it would do, with the plan as a tree."""

from tam.cli.terminal import Line, Lines, Span
from tam.cli.views import Call, view
from tam.cli.views.parts import hint, listed, numbers, state
from tam.exchange.operations.plan import plan
from tam.exchange.plans.reply import PlanReply, TreeRow
from tam.labels import STATE_MARKS
from tam.rules import FINISHED
from tam.text import clip, counted

_DEEPEST_INDENT = 10
_MOST_GONE = 20


@view(plan)
def loaded(data: PlanReply, _: Call) -> Lines:
    is_dry_run, ready = data.get("dry_run", False), data.get("ready", [])
    if tree := data.get("tree"):
        is_ready = set(ready)
        yield from (_row(row, row["key"] in is_ready) for row in tree)
        yield []
    for warning in data.get("warnings", ()):
        yield [Span("warning: ", "yellow"), warning]
    new = "" if is_dry_run or data["existing"] else numbers(sorted(filter(None, data["ids"].values())))
    yield [
        Span("Would add " if is_dry_run else "Added ", "bold"),
        counted(data["created"], "task"),
        f": {new}" if new else "",
        f"; {data['existing']:,} already on the board" if data["existing"] else "",
    ]
    yield from _differences(data)
    if agents := data.get("agents"):
        yield [Span("Ready now: ", "green"), listed(ready) or "nothing"]
        yield [f"It can keep {counted(agents, 'agent')} busy; its longest chain is {counted(data['rounds'], 'task')}."]


def _row(row: TreeRow, is_ready: bool) -> Line:
    style = "dim" if row["state"] in FINISHED else "bold" if row["group"] else ""
    after = [name if isinstance(name, str) else f"#{name}" for name in row["depends_on"]]
    # A key that is only made from the title would say it twice.
    key = row["key"] if any(map(str.isdigit, row["key"])) and not row["group"] and len(row["key"]) < 20 else ""
    return [
        "  " * min(row["depth"], _DEEPEST_INDENT),
        state(row["state"], STATE_MARKS[row["state"]]),
        Span(f" {key}" if key else "", "cyan"),
        Span(f" {clip(row['title'], 80)}", style),
        Span("  ready" if is_ready else "", "green"),
        Span(f"  after {listed(after, 4)}" if after and row["state"] not in FINISHED else "", "dim"),
    ]


def _differences(data: PlanReply) -> Lines:
    if updated := data.get("updated"):
        yield [Span("Would update: " if data.get("dry_run") else "Updated: ", "bold"), listed(updated)]
    for key, reason in data.get("left_alone", {}).items():
        yield [Span("Left alone: ", "yellow"), f"{key} (#{data['ids'][key]}): {reason}"]
    if deleted := data.get("deleted"):
        yield [Span("Deleted since, and left so: ", "yellow"), listed(deleted)]
    if gone := data.get("gone"):
        yield [Span("Gone from the file, and still on the board: ", "yellow"), numbers(gone, _MOST_GONE)]
    if "left_alone" not in data and (differing := data.get("differing")):
        yield [Span("Unlike the file, and not edited: ", "yellow"), listed(differing)]
        yield [*hint("To apply the file, add", "--update"), *hint("; if it is another plan, add", "--name NAME")]
