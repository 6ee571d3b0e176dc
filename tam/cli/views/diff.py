"""A task's change, as git would show it."""

import sys

import typer

from tam.cli.inputs import is_terminal
from tam.cli.terminal import Lines, Span
from tam.cli.views import Call, view
from tam.service.operations.diff import Diff, diff
from tam.text import counted, printable

_STYLES = (("diff ", "bold"), ("+++ ", "bold"), ("--- ", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


@view(diff)
def change(reply: Diff, call: Call) -> Lines:
    files, patch = reply["files"], reply["patch"]
    if patch and not is_terminal(sys.stdout):
        typer.echo(printable(patch), nl=False)  # with its tabs, so that it can be applied
    elif patch:
        for line in patch.removesuffix("\n").split("\n"):
            yield [Span(line.expandtabs(4), next((style for start, style in _STYLES if line.startswith(start)), ""))]
    else:
        for file in files:
            name = f"{file['old_path']} → {file['path']}" if "old_path" in file else file["path"]
            if file["added"] is None:
                yield [Span("binary".rjust(13), "dim"), "  ", name]
            else:
                added, removed = f"+{file['added']}".rjust(6), f"-{file['removed']}".rjust(7)
                yield [Span(added, "green"), Span(removed, "red"), "  ", name]
        yield [Span(f"{counted(len(files), 'file')} changed", "dim")]
