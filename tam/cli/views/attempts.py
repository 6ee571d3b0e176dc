"""A task's attempts: a line of facts for each, then what the agent said."""

from tam.cli.terminal import Lines, Span, prose
from tam.cli.views import Call, view
from tam.cli.views.parts import joined, moment
from tam.labels import spent
from tam.service.operations.attempts import Attempts, attempts
from tam.service.queries.attempts import AttemptReply
from tam.times import seconds_of, span

_STYLES = {None: "yellow", "completed": "green", "submitted": "magenta", "failed": "red", "lapsed": "red"}


@view(attempts)
def listing(reply: Attempts, _: Call) -> Lines:
    for attempt in reply["attempts"]:
        yield from _attempt(attempt)
    if not reply["attempts"]:
        yield ["No one has claimed it yet."]


def _attempt(attempt: AttemptReply) -> Lines:
    outcome, ended, check = attempt["outcome"], attempt["ended"], attempt["check"]
    took = f", for {span(seconds_of(ended) - seconds_of(attempt['started']))}" if ended else ""
    yield joined(
        [
            Span(f"Attempt {attempt['number']}", "bold"),
            Span((outcome or "under way").replace("_", " "), _STYLES.get(outcome, "")),
            Span(attempt["agent"], "blue"),
            Span(moment(attempt["started"]) + took, "dim"),
            Span(f"run {attempt['run']}" if attempt["run"] else "", "dim"),
            Span(spent(attempt["tokens"], attempt["cost_usd"]), "dim"),
        ]
    )
    if where := " at ".join(filter(None, (attempt["branch"], (attempt["commit"] or "")[:12]))):
        yield [Span("  Work   ", "dim"), where]
    if check:
        verdict = Span("passed", "green") if check["passed"] else Span("failed", "red")
        yield [Span("  Check  ", "dim"), verdict, f" in {span(check['seconds'])}: {check['command']}"]
    if attempt["summary"]:
        yield from prose(attempt["summary"], 2)
