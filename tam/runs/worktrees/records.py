"""What tam remembers about a worktree, in small files outside it, so that any process can carry on."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tam.settings.files import draft_of


@dataclass
class Usage:
    """Whose work a worktree holds, or last held."""

    branch: str | None = None
    running: bool = False  # an agent or a check was given it, and it was not given back
    kept: bool = False  # it may hold work that is on no branch
    head: str | None = None  # the commit that tam left it at
    start: str | None = None  # the branch's commits after this one are an agent's, and are not screened yet
    target: str | None = None  # the branch that the work is for
    tip: str | None = None  # the target's commit when the attempt began
    merged: list[str] = field(default_factory=list)  # the commits that the attempt was to bring in
    leftovers: list[str] | None = None  # set by a save that left only these ignored paths, and git in order
    stamp: str | None = None  # of the index and HEAD when such a worktree was given back
    stashes: list[str] = field(default_factory=list)  # the stash's entries when the attempt began


@dataclass
class Prepared:
    """What `--copy` and `--setup` put in a worktree."""

    inputs: str = ""  # a digest of the options, and of the files to copy
    commit: str | None = None  # on which the set-up ran
    uses_every_file: bool = False  # any change outdates the set-up
    sources: list[str] = field(default_factory=list)  # what it read beyond manifests; a folder's path ends in `/`
    entries: list[str] = field(default_factory=list)  # untracked paths; a folder's ends in `/`
    copies: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # the signature of each path in the entries
    needs_spare: bool = False  # some of those have been changed before, so a copy of them is kept
    python_path: list[str] = field(default_factory=list)


Record = TypeVar("Record", Usage, Prepared)


def read_record(kind: type[Record], path: Path) -> Record | None:
    try:
        return kind(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def write_record(record: Usage | Prepared, path: Path) -> None:
    with draft_of(path, 0o600) as draft:
        draft.write_text(json.dumps(vars(record)))
