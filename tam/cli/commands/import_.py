"""`tam import`, which brings in a board or a plan and shows its progress."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tam.cli.inputs import is_terminal
from tam.cli.invocation import Invocation
from tam.cli.terminal import Span, say
from tam.text import counted


def import_(
    invocation: Invocation,
    path: Annotated[str, typer.Argument(help="A file, a Backlog.md folder, or - for standard input", metavar="PATH")],
    format_name: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="beads, backlog, taskwarrior, task-master, github, csv, plan or tam; else told from the content",
            metavar="FORMAT",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it; add nothing")] = False,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read 01/02/2027, if the CSV does not show it"),
    ] = None,
) -> None:
    """Bring in a board from another tracker or from `tam export`, or a plan.

    It adds all the tasks or none, and a second run adds nothing.

    Examples:

        tam import .beads/issues.jsonl

        tam import backlog --dry-run

        task export | tam import -
    """
    from tam.exchange.importing import import_board
    from tam.exchange.operations.plan import plan

    gc.set_threshold(100_000)  # an import keeps what it makes, so frequent collections find nothing
    with _progress_bar(invocation) as progress:
        data = import_board(
            invocation.session, path, format_name, dry_run=dry_run, day_first=day_first, progress=progress
        )
    if invocation.json or "ids" in data:
        invocation.answer(data, operation=plan)
        return
    say([Span("warning: ", "yellow"), warning] for warning in data["warnings"])
    project = invocation.session.project_name
    summary = (
        f"{'Would import' if dry_run else 'Imported'} {counted(data['created'], 'task')}"
        + (f" into {project}" if project else "")
        + (f"; {data['existing']:,} already here" if data["existing"] else "")
        + (f"; {counted(len(data['warnings']), 'warning')}." if data["warnings"] else ".")
    )
    say([summary])


@contextmanager
def _progress_bar(invocation: Invocation) -> Iterator[Callable[[str, int, int | None], None]]:
    if invocation.json or not is_terminal(sys.stderr):
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        stages = {}

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in stages:
                for earlier in bar.task_ids:
                    bar.update(earlier, visible=False)
                stages[stage] = bar.add_task(stage, total=total)
            bar.update(stages[stage], completed=done, total=total)

        yield show
