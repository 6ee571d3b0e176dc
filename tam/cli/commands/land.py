"""`tam land`."""

import threading
from typing import TYPE_CHECKING, Annotated

import typer

from tam.cli.invocation import Invocation
from tam.text import one_line

if TYPE_CHECKING:
    from tam.runs.landing.events import LandingEvent


def land(
    invocation: Invocation,
    into: Annotated[str | None, typer.Option(help="The branch to land on", metavar="BRANCH")] = None,
    check: Annotated[str | None, typer.Option(help="A shell command that must pass first", metavar="CMD")] = None,
    remote: Annotated[str | None, typer.Option(help="Land on this git remote", metavar="NAME")] = None,
    workers: Annotated[int | None, typer.Option(help="How many checks may run at once", metavar="N")] = None,
) -> None:
    """Land the work that waits in the merge queue, with no agent.

    Options default to those of this repository's last run. Work that conflicts, or fails the check, goes back
    to the agents. With no check, only accepted work lands.

    Examples:

        tam land

        tam land --into main --check "make test" --workers 4
    """
    from tam.processes import on_stop_signals
    from tam.runs.landing.on_demand import land_now

    stop = threading.Event()

    def show(event: "LandingEvent") -> None:
        if not invocation.json:
            task = f"Task {event['task_id']} ({one_line(event['title'] or '')}): " if event["task_id"] else ""
            verdict = {"returned": "sent back, as ", "failed": "sent back, as ", "landing_waits": "waits: "}
            output = "".join(f"    {line}\n" for line in event["output"].splitlines()[-10:])
            invocation.answer_in_words(event, f"{task}{verdict.get(event['event'], '')}{event['cause']}\n{output}")

    with on_stop_signals(lambda _: stop.set()) as received:
        drained = land_now(invocation.session, into, check, remote, workers, report=show, stop=stop)
    counts = f"{len(drained['landed'])} landed, {len(drained['returned'])} sent back, {len(drained['waiting'])} waiting"
    invocation.answer_in_words(drained, f"{counts}\n" if any(drained.values()) else "Nothing waits to land\n")
    if received:
        raise typer.Exit(128 + received[0])
