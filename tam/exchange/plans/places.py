"""Where a plan's file is, and whether the files of earlier plans are still where they were loaded."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tam.settings.marker import repository_root

_KEY_CHARACTERS = 2_000  # PostgreSQL cannot index much more


class Place(NamedTuple):
    """A file. Inside a repository, its `path` is from the `root`, and so the same in every clone and worktree."""

    root: Path
    path: str

    def key_for(self, identity: str) -> str | None:
        """What is stored to say that this plan was loaded from here."""
        key = json.dumps([identity, self.path])
        return key if len(key) <= _KEY_CHARACTERS else None

    def left_paths(self, keys: Iterable[str]) -> dict[str, str | None]:
        """By identity, newest first, the path that each plan has left; None if it is still at one of its paths.

        `keys` are oldest first. A plan has left a file that is gone, or that a later plan was loaded from.
        """
        loads: list[tuple[str, str]] = [tuple(json.loads(key)) for key in keys]
        latest = {path: identity for identity, path in loads}
        staying = {identity for path, identity in latest.items() if os.path.isfile(self.root / path)}
        last_paths = dict(loads)
        return {identity: None if identity in staying else last_paths[identity] for identity, _ in reversed(loads)}


def place_of(file: str, working_folder: Path) -> Place | None:
    """None for a pipe."""
    path = Path(file).resolve()
    if not path.is_file():
        return None
    root = repository_root(path.parent)
    if (root / ".git").exists():
        return Place(root, path.relative_to(root).as_posix())
    return Place(repository_root(working_folder), path.as_posix())
