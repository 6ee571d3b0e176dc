"""`tam backup` and `tam doctor`."""

from typing import Annotated

import typer

from tam.cli.invocation import Invocation
from tam.cli.terminal import Lines, Span, say
from tam.errors import BrokenConfig, Invalid, TamError
from tam.service import Data
from tam.text import counted

_MARKS = {
    "fixed": Span("fixed    ", "green"),
    "warnings": Span("warning  ", "yellow"),
    "faults": Span("FAULT    ", "bold red"),
}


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
        invocation.answer_in_words(data, f"Backed up to {data['path']} ({data['bytes']:,} bytes).\n")
        return
    if path is None:
        raise Invalid("name the backup to restore: tam backup --restore FILE")
    from tam.exchange.restore import restore_backup

    data = restore_backup(invocation.session, path)
    kept = f" What was there is in {data['previous']}." if data["previous"] else ""
    invocation.answer_in_words(data, f"Restored {file}.{kept}\n")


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
