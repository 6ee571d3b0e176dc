"""What a run asks of an agent client, and what it gets back. Nothing here starts a process or reads the board."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tam.processes import tam_command
from tam.runs.clients.outages import Outage

# The text between a shell's `&&`, `||`, `|` and `;`.
_SIMPLE_COMMAND = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[<>]&|[^;&|\n])+""")


class Resume(NamedTuple):
    """A session to go on with, and the tokens that earlier attempts used in it."""

    session: str
    tokens: int | None = None


@dataclass(frozen=True)
class Request:
    """One start of an agent. `command` is the program and the user's own words for it."""

    command: Sequence[str]
    env: Mapping[str, str]
    scratch: Path  # a private folder that lasts as long as the process
    check: str | None = None
    allow: Sequence[str] = ()
    budget_usd: float | None = None
    resume: Resume | None = None

    @property
    def session(self) -> str | None:
        """The session to resume. It comes from the board, so one that could pass for an option is dropped."""
        return self.resume.session if self.resume and re.fullmatch(r"\w[\w-]*", self.resume.session) else None

    def home(self, variable: str, default: str = "") -> Path:
        """A client's own folder: the one that its variable names, or else one in the user's home."""
        return Path(self.env.get(variable) or Path(self.env.get("HOME") or Path.home(), default))

    @property
    def allowed_commands(self) -> list[str]:
        """What the agent may run, with or without more arguments. Clients judge each part of a line by itself."""
        parts = (part.strip() for line in (self.check or "", *self.allow) for part in _SIMPLE_COMMAND.findall(line))
        return list(dict.fromkeys(filter(None, parts)))

    @property
    def board_variables(self) -> list[str]:
        """The names that tam needs to find the board. Some clients pass on only those that they are told of."""
        return sorted(name for name in self.env if name.startswith(("TAM_", "PG")))


class Reader(ABC):
    """Follows one process's output. One thread feeds it; any may read its attributes."""

    def __init__(self) -> None:
        self.heard = 0  # grows when the agent says or does something, and not when its client only retries
        self.outage: Outage | None = None
        self.error: str | None = None
        self.tokens: int | None = None
        self.cost_usd: float | None = None
        self.session: str | None = None
        self.session_lost = False
        self.denied: list[str] = []

    @property
    @abstractmethod
    def summary(self) -> str:
        """The agent's last words."""

    def tokens_so_far(self) -> int | None:
        """The best count there is while the process runs, or once it has ended without giving one."""
        return self.tokens

    @abstractmethod
    def feed(self, piece: bytes) -> bytes:
        """Take the next piece of output, and return what to add to the log."""

    @abstractmethod
    def finish(self, exit_code: int | None) -> bytes:
        """Take the end of the output. `exit_code` is None if the process had to be ended."""


class Launch(NamedTuple):
    """A process to start with the prompt on its standard input, and the reader for all that it prints."""

    command: list[str]
    env: dict[str, str]
    reader: Reader


class Client(ABC):
    """A kind of agent."""

    program: str
    title: str
    reports_tokens = True
    reports_cost = False
    reports_when_interrupted = False  # what it has spent, at SIGINT though not at SIGTERM

    @abstractmethod
    def launch(self, request: Request) -> Launch:
        """Work out how to start the agent. Files that it needs go in `request.scratch`."""


def mcp_server() -> dict[str, str | list[str]]:
    """The entry for tam's server that all the clients' configs share."""
    program, *words = tam_command()
    return {"command": program, "args": [*words, "mcp"]}
