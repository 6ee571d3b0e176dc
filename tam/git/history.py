"""Reads commits: their parents, their messages and the paths that they changed."""

from typing import NamedTuple

from tam.git.repository import Repository


class Commit(NamedTuple):
    id: str
    parents: list[str]
    author: str
    message: str
    paths: frozenset[str]  # against the first parent; empty unless they were asked for

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def commits(repo: Repository, *selection: str, paths: bool = False) -> list[Commit]:
    """The commits that `git log` selects with these arguments, newest first."""
    listing = ["--name-only", "--no-renames", "--diff-merges=first-parent", "--root"] if paths else []
    # An empty field opens each commit: no path is empty, and the message is given a first character.
    fields = repo.git.fields("log", "-z", "--format=%x00%H %P%x00>%an%x00>%B", *listing, *selection, "--")
    starts = [index for index, field in enumerate(fields) if not field]
    found = []
    for start, end in zip(starts, [*starts[1:], len(fields)], strict=False):
        ids, author, message, *changed = fields[start + 1 : end]
        commit, *parents = ids.split()
        changed[:1] = [path.removeprefix("\n") for path in changed[:1]]
        found.append(Commit(commit, parents, author[1:], message[1:], frozenset(changed)))
    return found
