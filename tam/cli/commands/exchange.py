"""`tam import`, `tam export`, `tam backup` and `tam doctor`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from tam.cli.invocation import Invocation
from tam.errors import BrokenConfig, Invalid, TamError
from tam.service import Data
from tam.text import one_line, printable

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

    with _progress_bar(invocation) as progress:
        data = import_board(
            invocation.session, path, format_name, dry_run=dry_run, day_first=day_first, progress=progress
        )
    if invocation.json:
        invocation.envelope(data)
        return
    for warning in data["warnings"]:
        _say(f"warning: {warning}")
    project = invocation.session.project_name
    _say(
        f"{'Would import' if dry_run else 'Imported'} {_counted(data['created'], 'task')}"
        + (f" into {project}" if project else "")
        + (f"; {data['existing']:,} already here" if data["existing"] else "")
        + (f"; {_counted(len(data['warnings']), 'warning')}." if data["warnings"] else ".")
    )


@contextmanager
def _progress_bar(invocation: Invocation) -> Iterator[Callable[[str, int, int | None], None]]:
    if invocation.json or not sys.stderr.isatty():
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
    from tam.exchange.outputs import scratch_text, whole_file

    session = invocation.session
    file = Path(output) if output and output != "-" else None
    chosen = format_name or _FORMAT_OF_SUFFIX.get(file.suffix.lower() if file else "", "jsonl")
    if file:
        database = str(Path(session.settings.database).resolve())
        if str(file.resolve()) in (database, f"{database}-wal", f"{database}-shm"):
            raise Invalid(f"{file} is the database itself; name another file")
        with whole_file(file, replace=True) as out:
            data = export_board(session, out, chosen, all_projects=all_projects)
        _answer(
            invocation, data | {"path": str(file.absolute())}, f"Exported {_counted(data['tasks'], 'task')} to {file}."
        )
        return
    # Through a file, so that a slow reader keeps no snapshot open, and a failure prints nothing.
    with scratch_text() as out:
        data = export_board(session, out, chosen, all_projects=all_projects)
        out.seek(0)
        if invocation.json:
            invocation.envelope(data | {"content": out.read()})
        elif sys.stdout.isatty():
            sys.stdout.writelines(map(printable, out))
        else:
            shutil.copyfileobj(out.buffer, sys.stdout.buffer)  # type: ignore[attr-defined]
            sys.stdout.flush()


def backup(
    invocation: Invocation,
    file: Annotated[
        Path | None,
        typer.Argument(help="A new file, or a folder. Default: beside the database", metavar="[FILE]", readable=False),
    ] = None,
) -> None:
    """Copy the whole database, safely while agents write. It never overwrites a file.

    Examples:

        tam backup

        tam backup before-cleanup.db3
    """
    from tam.exchange.backup import back_up

    data = back_up(invocation.session, file)
    _answer(invocation, data, f"Backed up to {data['path']} ({data['bytes']:,} bytes).")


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
        _show_report(report)
    elif not faults:
        invocation.envelope(report)
    if faults:
        first = f"{faults[0]['message']}; to fix it, {faults[0]['fix']}"
        found = f"found {_counted(len(faults), 'fault')}"
        raise TamError(f"{found}: {first}" if invocation.json else f"{found}; first, {faults[0]['fix']}", **report)


def _show_report(report: Data) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False, soft_wrap=True)
    console.print(Text(one_line(report["database"]), "bold"))
    marks = (("fixed", "fixed", "green"), ("warnings", "warning", "yellow"), ("faults", "FAULT", "bold red"))
    for check in report["checked"]:
        found = [(item, word, style) for key, word, style in marks for item in report[key] if item["check"] == check]
        if not found:
            console.print(Text.assemble((f"{'ok':<9}", "green"), check))
        for item, word, style in found:
            console.print(Text.assemble((f"{word:<9}", style), f"{check}: {one_line(item['message'])}"))
            if word != "fixed":
                console.print(Text(f"{'':<9}fix: {one_line(item['fix'])}", "cyan"))
    if report["backup"]:
        console.print(Text(f"The database as it was before is in {one_line(report['backup'])}"))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _say(line: str) -> None:
    print(one_line(line), flush=True)


def _answer(invocation: Invocation, data: Data, line: str) -> None:
    if invocation.json:
        invocation.envelope(data)
    else:
        _say(line)
