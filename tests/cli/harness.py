"""The command line in this process. Each envelope that it prints is held against the JSON Schemas."""

import io
import json
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from tam.cli.catalog import Catalog
from tam.cli.manual import manual_of, subcommands
from tam.cli.tree import root_command, run
from tam.launch import open_dashboard
from tam.rules import CONTRACTS
from tests.support.board import Result

SCHEMAS = {
    name: json.loads((CONTRACTS / f"{name}.schema.json").read_bytes())
    for name in ("envelope", "task", "event", "history-entry")
}
_REGISTRY = Registry().with_resources((each["$id"], Resource.from_contents(each)) for each in SCHEMAS.values())
ENVELOPE = Draft202012Validator(SCHEMAS["envelope"], registry=_REGISTRY)
EXIT_CODES = {"not_found": 3, "conflict": 4, "forbidden": 5}


class Stream(io.TextIOWrapper):
    def __init__(self, terminal, content=b""):
        super().__init__(io.BytesIO(content), encoding="utf-8", newline="")
        self.terminal = terminal

    def isatty(self):
        return self.terminal

    def text(self):
        self.flush()
        return self.buffer.getvalue().decode()


def tam(line="", *more, stdin=b"", terminal=False, dashboard=open_dashboard):
    """`line` is split as a shell would; each of `more` is one argument."""
    out, err = Stream(terminal), Stream(terminal)
    given = Stream(terminal, stdin.encode() if isinstance(stdin, str) else stdin)
    with redirect_stdout(out), redirect_stderr(err), patch.object(sys, "stdin", given):
        code = run([*shlex.split(line), *map(str, more)], dashboard)
    return Result(code, out.text(), err.text())


def envelope_of(result):
    """The one line of a `--json` call, on the right stream and with the right exit code."""
    line, silent = (result.err, result.out) if result.code else (result.out, result.err)
    assert silent == "" and line.endswith("\n") and len(line.splitlines()) == 1, result
    envelope = json.loads(line)
    ENVELOPE.validate(envelope)
    assert result.code == (0 if envelope["ok"] else EXIT_CODES.get(envelope["error"]["code"], 1))
    return envelope


def reply(line, *more, **options):
    return envelope_of(tam(f"--json {line}", *more, **options))


def data(line, *more, **options):
    envelope = reply(line, *more, **options)
    assert envelope["ok"], envelope
    return envelope["data"]


def refusal(line, *more, **options):
    envelope = reply(line, *more, **options)
    assert not envelope["ok"], envelope
    return envelope["error"]


def shown(line, *more, **options):
    """What a person sees of a command that succeeds."""
    result = tam(line, *more, **options)
    assert (result.code, result.err) == (0, ""), result
    return result.out


def every_command(command=None):
    """The root, its groups and their commands, in the order of the help."""
    command = command or root_command(open_dashboard)
    panels = subcommands(command, Catalog()).values()
    return [command, *(each for panel in panels for member in panel for each in every_command(member))]


def manual(command):
    return manual_of(command, Catalog())
