"""Runs."""

from tam.cli.columns import Column, table
from tam.cli.terminal import Lines, Span
from tam.cli.views import Call, view
from tam.cli.views.parts import hint, moment
from tam.labels import spent
from tam.service.operations import runs
from tam.service.queries.runs import RunReply
from tam.text import clip, counted, one_line

_STYLES = {"running": "green", "paused": "yellow", "finished": "dim", "stopped": "magenta", "lost": "red"}
_REASONS = {"agent_broken": "agent or check broken"}  # programs get the one word for both


@view(runs.list_runs)
def listing(reply: runs.RunsReply, _: Call) -> Lines:
    if not reply["runs"]:
        yield ["No runs yet. ", *hint("Start one with", "tam run --with claude")]
        return
    columns = [Column("ID", right=True), *map(Column, ("STATE", "AGENT", "HOST", "STARTED"))]
    columns += [Column("WORKERS", right=True), Column("ATTEMPTS", right=True), Column("SPENT"), Column("WHY")]
    yield from table(columns, map(_row, reply["runs"]))
    for place, run in enumerate(reply["runs"]):
        if run["cause"] and (place == 0 or run["ended"] is None):
            yield [Span(f"Run {run['id']}: ", "bold"), one_line(clip(run["cause"], 1000))]


@view(runs.pause)
def paused(reply: runs.SteeringReply, _: Call) -> Lines:
    run_id = reply["run"]["id"]
    yield [f"Paused run {run_id}. Attempts under way finish. ", *hint("To go on:", f"tam runs resume {run_id}")]


@view(runs.resume)
def resumed(reply: runs.SteeringReply, _: Call) -> Lines:
    yield [f"Resumed run {reply['run']['id']}." if reply["changed"] else f"Run {reply['run']['id']} is not paused."]


@view(runs.stop)
def stopped(reply: runs.SteeringReply, _: Call) -> Lines:
    run = reply["run"]
    if run["ended"] is None:
        yield [f"Stopping run {run['id']}. Its tasks are released, with no failure counted."]
    else:
        yield [f"Run {run['id']} is over: {run['state']}."]


@view(runs.workers)
def resized(reply: runs.SteeringReply, _: Call) -> Lines:
    yield [f"Run {reply['run']['id']} has {counted(reply['run']['workers'], 'worker')}."]


def _row(run: RunReply) -> list[str | Span]:
    reason = run["reason"] or ""
    why = _REASONS.get(reason, reason.replace("_", " "))
    why += f", until {moment(run['resumes_at'])}" if run["resumes_at"] else ""
    about = run["agent"], run["host"], moment(run["started"])
    used = str(run["workers"]), str(run["attempts"]), spent(run["tokens"], run["cost_usd"])
    return [str(run["id"]), Span(run["state"], _STYLES[run["state"]]), *about, *used, why]
