"""`tam import` and `tam export`."""

import gc
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from tam.cli.invocation import Invocation, is_terminal
from tam.cli.terminal import Span, say
from tam.errors import Invalid
from tam.text import counted, printable

_FORMAT_OF_SUFFIX = {".csv": "csv", ".md": "markdown"}


def import_(
    invocation: Invocation,
    path: Annotated[str, typer.Argument(help="A file, a Backlog.md folder, or - for standard input", metavar="PATH")],
    format_name: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="beads, backlog, taskwarrior, task-master, github, csv or tam; else told from the content",
            metavar="FORMAT",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it; add nothing")] = False,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read 01/02/2027, if the CSV does not show it"),
    ] = None,
) -> None:
    """Bring in a board from another tracker, or from `tam export`.

    It adds all the tasks or none, and a second run adds nothing.

    Examples:

        tam import .beads/issues.jsonl

        tam import backlog --dry-run

        task export | tam import -
    """
    from tam.exchange.importing import import_board

    gc.set_threshold(100_000)  # an import keeps what it makes, so frequent collections find nothing
    with _progress_bar(invocation) as progress:
        data = import_board(
            invocation.session, path, format_name, dry_run=dry_run, day_first=day_first, progress=progress
        )
    if invocation.json:
        invocation.envelope(data)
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


def export(
    invocation: Invocation,
    format_name: Annotated[
        Literal["jsonl", "csv", "markdown"] | None,
        typer.Option("--format", help="Default: jsonl, or what --output ends in", case_sensitive=False),
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="Write this file, not standard output", metavar="FILE")
    ] = None,
    all_projects: Annotated[bool, typer.Option("--all-projects", help="Every project in the database")] = False,
) -> None:
    """Write the board out. JSONL loses nothing, and `tam import` reads it back.

    Examples:

        tam export --output board.jsonl

        tam export --format csv > board.csv
    """
    from tam.exchange.exporting import export_board
    from tam.exchange.outputs import named_path, scratch_text, whole_file

    session = invocation.session
    file = named_path(output) if output and output != "-" else None
    chosen = format_name or _FORMAT_OF_SUFFIX.get(file.suffix.lower() if file else "", "jsonl")
    if file:
        database = str(Path(session.settings.database).resolve())
        if str(file.resolve()) in (database, f"{database}-wal", f"{database}-shm"):
            raise Invalid(f"{file} is the database itself; name another file")
        with whole_file(file, replace=True) as out:
            data = export_board(session, out, chosen, all_projects=all_projects)
        invocation.answer_in_words(
            data | {"path": str(file.absolute())}, f"Exported {counted(data['tasks'], 'task')} to {file}.\n"
        )
        return
    # Through a file, so that a slow reader keeps no snapshot open, and a failure prints nothing.
    with scratch_text() as out:
        data = export_board(session, out, chosen, all_projects=all_projects)
        out.seek(0)
        if invocation.json:
            invocation.envelope(data | {"content": out.read()})
        elif is_terminal(sys.stdout):
            sys.stdout.writelines(map(printable, out))
        else:
            shutil.copyfileobj(out.buffer, sys.stdout.buffer)  # type: ignore[attr-defined]
            sys.stdout.flush()
