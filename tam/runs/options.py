"""What a run was asked to do."""

import math
import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from tam.errors import Invalid
from tam.rules import LEASE_MAX, LEASE_MIN
from tam.service.run_records import MOST_WORKERS
from tam.text import checked_tags

LEASE = 300  # short, since the runner renews it, and the tasks of a run that is lost wait this long

# The options whose field has another name.
_FLAGS = {"client": "--with", "tags": "--tag", "name": "--agent", "hooks": "--no-hooks"}
_ABOVE_ZERO = ("timeout", "idle_timeout", "budget", "max_tokens", "max_attempts")
_NOT_EMPTY = ("check", "setup", "into", "remote", "notify", "until", "allow", "copy")


@dataclass(frozen=True)
class RunOptions:
    """The options of `tam run`. Values that cannot work are refused."""

    command: tuple[str, ...] = ()  # the program and its arguments; with a client, more arguments for that
    client: str | None = None
    allow: tuple[str, ...] = ()
    name: str | None = None
    workers: int = 1
    tags: tuple[str, ...] = ()
    check: str | None = None
    prompt: str | None = None  # the file that `template` was read from
    template: str | None = None
    worktree: bool = False
    into: str | None = None
    remote: str | None = None
    copy: tuple[str, ...] = ()
    setup: str | None = None
    hooks: bool = True
    lease: int = LEASE
    timeout: float | None = None
    idle_timeout: float | None = None
    budget: float | None = None
    max_tokens: int | None = None
    max_attempts: int | None = None
    until: str | None = None
    notify: str | None = None
    watch: bool = False

    def __post_init__(self) -> None:
        if not (self.command or self.client):
            raise Invalid("name an agent, as in `tam run --with claude` or `tam run -- ./agent.sh`")
        if not 1 <= self.workers <= MOST_WORKERS:
            raise Invalid(f"--workers must be from 1 to {MOST_WORKERS}")
        if not LEASE_MIN <= self.lease <= LEASE_MAX:
            raise Invalid(f"--lease must be from {LEASE_MIN} to {LEASE_MAX}")
        for name in _ABOVE_ZERO:
            if (number := getattr(self, name)) is not None and not 0 < number < math.inf:
                raise Invalid(f"{_flag(name)} must be a number above 0")
        for name in _NOT_EMPTY:
            if not all(text.strip() for text in _each(getattr(self, name))):
                raise Invalid(f"{_flag(name)} cannot be empty")
        tags = tuple(checked_tags(self.tags))  # as the board spells them
        if self.tags and not tags:
            raise Invalid("--tag cannot be empty")
        object.__setattr__(self, "tags", tags)
        if self.allow and not self.client:
            raise Invalid("--allow needs --with, as tam does not set the rights of other programs")
        if (self.copy or self.setup) and not self.lands:
            raise Invalid(f"{_flag('copy' if self.copy else 'setup')} prepares worktrees, so it needs --worktree")

    @property
    def lands(self) -> bool:
        """Whether tasks get worktrees, and their work lands on a branch."""
        return bool(self.worktree or self.into or self.remote)

    @property
    def checks_by_task(self) -> bool:
        """Whether the check is another for each task, so that it tells nothing when it is run for none."""
        return "TAM_TASK_ID" in (self.check or "")

    def arguments(self) -> list[str]:
        """The words after `tam run` that give these options."""
        words: list[str] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if value == field.default or field.name in ("command", "template"):
                continue
            if isinstance(value, bool):
                words.append(_flag(field.name))
            else:
                words += [word for text in _each(value) for word in (_flag(field.name), text)]
        return [*words, "--", *self.command] if self.command else words

    def as_data(self) -> dict[str, object]:
        return asdict(self)

    @classmethod
    def from_data(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `as_data` gave, after it has been through JSON."""
        lists = {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        return cls(**{**stored, **lists})


def located(program: str) -> str:
    """A program's full path, since a worktree is another folder."""
    if found := shutil.which(program):
        return os.path.abspath(found)
    cause = "it is not an executable file" if os.path.lexists(program) else "no such program"
    if os.path.isfile(program) and not os.path.dirname(program):
        cause = f"it is not on PATH; write ./{program}"
    elif " " in program:
        cause += "; there is no shell, so give each word as an argument of its own"
    raise Invalid(f"cannot start '{program}': {cause}")


def _flag(field: str) -> str:
    return _FLAGS.get(field, "--" + field.replace("_", "-"))


def _each(value: tuple[str, ...] | str | float | None) -> tuple[str, ...]:
    if isinstance(value, tuple):
        return value
    return () if value is None else (str(value).removesuffix(".0") if isinstance(value, float) else str(value),)
