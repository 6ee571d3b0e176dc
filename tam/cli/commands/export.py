"""`tam export`, which writes the board to a file or to standard output."""

import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from tam.cli.inputs import is_terminal
from tam.cli.invocation import Invocation
from tam.errors import Invalid
from tam.text import counted, printable

_FORMAT_OF_SUFFIX = {".csv": "csv", ".md": "markdown"}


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
