"""`tam import`, `tam export`, `tam backup` and `tam doctor`."""

import gc
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from tam.cli.invocation import Invocation, is_terminal
from tam.cli.terminal import Lines, Span, say
from tam.cli.views.parts import counted
from tam.errors import BrokenConfig, Invalid, TamError
from tam.service import Data
from tam.text import printable

_FORMAT_OF_SUFFIX = {".csv": "csv", ".md": "markdown"}
_MARKS = {
    "fixed": Span("fixed    ", "green"),
    "warnings": Span("warning  ", "yellow"),
    "faults": Span("FAULT    ", "bold red"),
}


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
        _answer(
            invocation, data | {"path": str(file.absolute())}, f"Exported {counted(data['tasks'], 'task')} to {file}."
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


def backup(
    invocation: Invocation,
    file: Annotated[
        str | None, typer.Argument(help="A new file, or a folder. Default: beside the database", metavar="[FILE]")
    ] = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Put the backup FILE in place, after a backup of what is there")
    ] = False,
) -> None:
    """Copy the whole database, safely while agents write. It never overwrites a file.

    Examples:

        tam backup

        tam backup before-cleanup.db3

        tam backup --restore before-cleanup.db3
    """
    from tam.exchange.outputs import named_path

    path = named_path(file) if file else None
    if not restore:
        from tam.exchange.backup import back_up

        data = back_up(invocation.session, path)
        _answer(invocation, data, f"Backed up to {data['path']} ({data['bytes']:,} bytes).")
        return
    if path is None:
        raise Invalid("name the backup to restore: tam backup --restore FILE")
    from tam.exchange.restore import restore_backup

    data = restore_backup(invocation.session, path)
    kept = f" What was there is in {data['previous']}." if data["previous"] else ""
    _answer(invocation, data, f"Restored {file}.{kept}")


def doctor(
    invocation: Invocation,
    fix: Annotated[bool, typer.Option("--fix", help="Take a backup, then rebuild what is derived")] = False,
) -> None:
    """Check the config, the database, the histories, the links and all derived data.

    It exits 1 on a fault, and names the fix for each.

    Examples:

        tam doctor

        tam doctor --fix
    """
    from tam.exchange.doctor import examine

    try:
        report = examine(invocation.session, fix=fix)
    except BrokenConfig as error:
        raise BrokenConfig(f"{error.message}; correct that file, or move it away to use the defaults") from None
    faults = report["faults"]
    if not invocation.json:
        say(_report_lines(report))
    elif not faults:
        invocation.envelope(report)
    if faults:
        first = f"{faults[0]['message']}; to fix it, {faults[0]['fix']}"
        found = f"found {counted(len(faults), 'fault')}"
        raise TamError(f"{found}: {first}" if invocation.json else f"{found}; first, {faults[0]['fix']}", **report)


def _report_lines(report: Data) -> Lines:
    yield [Span(report["database"], "bold")]
    for check in report["checked"]:
        found = [(item, mark) for key, mark in _MARKS.items() for item in report[key] if item["check"] == check]
        if not found:
            yield [Span("ok       ", "green"), check]
        for item, mark in found:
            yield [mark, f"{check}: {item['message']}"]
            if mark is not _MARKS["fixed"]:
                yield [Span(f"         fix: {item['fix']}", "cyan")]
    if report["backup"]:
        yield [f"The database as it was before is in {report['backup']}"]


def _answer(invocation: Invocation, data: Data, line: str) -> None:
    if invocation.json:
        invocation.envelope(data)
    else:
        say([line])
