"""One run of one command: its settings, its session, and its way to stdout, stderr and an exit code."""

import os
import sys
from functools import cached_property
from typing import TextIO, TypedDict

from tam.cli.inputs import is_terminal
from tam.errors import BrokenConfig, Invalid, TamError
from tam.service import Session, find_operation
from tam.service.core.operation import AnyOperation, Arguments
from tam.service.core.session import caller_of, in_agent_shell
from tam.settings import Settings, load_settings
from tam.settings.files import offer_config
from tam.text import printable, to_json

SCHEMA = "tam.agent/v1"
_EXIT_CODES = {"not_found": 3, "conflict": 4, "forbidden": 5}


class GlobalOptions(TypedDict, total=False):
    json: bool
    project: str
    agent: str
    role: str
    db: str
    attempt: int


class Invocation:
    """One run of one command. A command's function takes it as its first parameter."""

    def __init__(self, command: str, options: GlobalOptions) -> None:
        self.command = command
        self.json = bool(options.get("json"))
        self._options = options

    def load_settings(self) -> Settings:
        given = self._options
        try:
            return load_settings(
                db=given.get("db"),
                project=given.get("project"),
                agent=given.get("agent"),
                role=given.get("role"),
                attempt=given.get("attempt"),
            )
        except FileNotFoundError:  # as when an agent's worktree is removed under it
            raise TamError("the current folder no longer exists; change to one that does") from None

    def load_agents_settings(self) -> Settings:
        """The settings of a command that an agent's client starts. Under `tam run`, its options are ignored.

        The run's variables then name the board and the agent, and the client's config must not redirect them.
        """
        in_run = all(os.environ.get(name) for name in ("TAM_TASK_ID", "TAM_ATTEMPT", "TAM_DB", "TAM_AGENT"))
        return load_settings() if in_run else self.load_settings()

    @cached_property
    def settings(self) -> Settings:
        return self.load_settings()

    @cached_property
    def session(self) -> Session:
        at_terminal = any(map(is_terminal, (sys.stdin, sys.stdout, sys.stderr))) and not in_agent_shell()
        return Session(self.settings, caller_of(self.settings, at_terminal=at_terminal))

    def require_terminal(self, what: str) -> None:
        if self.json or not all(map(is_terminal, (sys.stdin, sys.stdout, sys.stderr))):  # Textual draws on stderr
            raise Invalid(f"{what} needs a terminal; programs use `tam status --json` or `tam events --follow`")

    def answer(self, reply: object, arguments: Arguments | None = None, operation: AnyOperation | None = None) -> None:
        """Print an operation's reply: an envelope under --json, else its view. By default it is this command's."""
        if self.json:
            self.envelope(reply)
        else:
            from tam.cli.views import Call, show

            operation = operation or find_operation(self.command)
            assert operation is not None
            show(reply, Call(operation, arguments or {}, self.session))

    def answer_in_words(self, data: object, text: str) -> None:
        """Print an envelope under --json, else `text`, with no line end added."""
        if self.json:
            self.envelope(data)
        elif sys.stdout:
            sys.stdout.write(printable(text))
            sys.stdout.flush()

    def envelope(self, data: object) -> None:
        """Print one line of JSON on stdout. A command that streams calls it once for each item."""
        meta = {"project": self.session.project_name, "agent": self.settings.agent}
        line = {"ok": True, "schema": SCHEMA, "command": self.command, "data": data, "meta": meta}
        _write(sys.stdout, to_json(line))

    def refuse(self, error: TamError) -> int:
        """Report on stderr. Returns the exit code."""
        if not self.json:
            advice = f"\nnext: {error.details['next']}" if "next" in error.details else ""
            _write(sys.stderr, printable(f"error: {error.message}{advice}"))
            return 1
        command = "startup" if isinstance(error, BrokenConfig) else self.command
        _write(sys.stderr, to_json({"ok": False, "schema": SCHEMA, "command": command, "error": error.as_data()}))
        return _EXIT_CODES.get(error.code, 1)

    def close(self) -> None:
        if "session" in self.__dict__:
            self.session.close()
            if self.settings.sources["db"] == "default":
                offer_config(self.settings.config_file)


def _write(stream: TextIO | None, line: str) -> None:
    if stream is not None:
        stream.write(line + "\n")
        stream.flush()
