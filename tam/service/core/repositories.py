"""Telling repositories apart, so that `tam init` in two with the same folder name makes two projects."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tam.errors import TamError
from tam.git.repository import Repository
from tam.service.core.projects import find_project
from tam.store import Tx
from tam.store.models.repositories import ProjectRepository
from tam.store.statement import Columns, Dialect, Param, Query, delete, insert, statement
from tam.text import NAME_CHARACTERS


class Fingerprint(NamedTuple):
    """Digests of where a checkout is, where it was cloned from, and how its history begins."""

    folder: str
    origin: str | None = None
    first_commit: str | None = None

    def matches(self, other: "Fingerprint") -> bool:
        if self.folder in (other.folder, other.origin) or self.origin == other.folder:
            return True
        if self.origin and other.origin:  # two made from one template share a first commit
            return self.origin == other.origin
        return self.first_commit is not None and self.first_commit == other.first_commit


@statement
def _tied_to(_: Dialect) -> Query:
    query = ProjectRepository.select(Columns(ProjectRepository, Fingerprint._fields))
    return query.where(ProjectRepository.project_id == Param("project_id"))


def fingerprint(root: Path) -> Fingerprint:
    folder, origin, first_commit = str(root), "", ""
    with suppress(TamError):  # it may be no repository, or have no commit yet
        repository = Repository(root)
        folder = str(repository.common_dir).removesuffix(f"{os.sep}.git")
        origin = repository.git.run("config", "remote.origin.url", ok=None).text
        first_commit = repository.git.text("rev-list", "--max-parents=0", "--first-parent", "HEAD")
    # One host and path, whether the address is for SSH or HTTPS.
    origin = re.sub(r"^(\w+://)?([^/]*@)?|(/?\.git)?/*$", "", origin).replace(":", "/")
    return Fingerprint(
        _digest(folder), (origin and _digest(origin)) or None, (first_commit and _digest(first_commit)) or None
    )


def name_for(tx: Tx, root: Path, own: Fingerprint) -> str:
    """The folder's name, or a longer one if another repository has the project of that name."""

    def is_anothers(name: str) -> bool:
        project = find_project(tx, name)
        tied = tx.rows(_tied_to(), project_id=project.id) if project and not project.is_deleted else []
        return bool(tied) and not any(own.matches(Fingerprint._make(row)) for row in tied)

    return next(name for name in _names(root) if not is_anothers(name))


def tie(tx: Tx, project_id: int, own: Fingerprint) -> None:
    row = {"project_id": project_id, **own._asdict()}
    tx.run(delete(ProjectRepository, ("project_id", "folder")), **row)
    tx.run(insert(ProjectRepository, tuple(row)), **row)


def _names(root: Path) -> Iterator[str]:
    longer = f"{root.parent.name}-{root.name}"[10 - NAME_CHARACTERS :]
    yield from (root.name, longer)
    yield from (f"{longer}-{number}" for number in count(2))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
