"""Merges two commits without a checkout."""

import os
import tempfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tam.git.command import Git, GitFailed
from tam.git.repository import Repository


class Merge(NamedTuple):
    tree: str  # with conflict markers in it, if there are conflicts
    conflicts: list[str]


def merge(repo: Repository, ours: str, theirs: str) -> Merge:
    """Merge as `git merge` would in a checkout of `ours`, with the merge drivers that its `.gitattributes` name."""
    merged = _merge_tree(repo.git, ours, theirs)
    # Git reads attributes from the user's checkout, which may not have those of `ours` yet.
    attributes = _attribute_files(repo, ours, merged.conflicts) if merged.conflicts else {}
    if all(_holds(repo.root / path, content) for path, content in attributes.items()):
        return merged
    with tempfile.TemporaryDirectory(prefix="tam-merge-") as scratch:
        folder = Path(scratch, "tree")
        for path, content in attributes.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        git = repo.git.at(folder).with_env(
            GIT_DIR=str(repo.common_dir), GIT_WORK_TREE=str(folder), GIT_INDEX_FILE=os.path.join(scratch, "index")
        )
        return _merge_tree(git, ours, theirs)


def has_all_of(repo: Repository, commit: str, work: str) -> bool:
    """Whether merging the work into a commit would change nothing."""
    return repo.merge_base(commit, work) is not None and merge(repo, commit, work) == (repo.tree(commit), [])


def _merge_tree(git: Git, ours: str, theirs: str) -> Merge:
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    result = git.run("merge-tree", *options, "--end-of-options", ours, theirs, ok=(0, 1))
    if not result.fields:  # a bad name exits with 1 too
        raise GitFailed(f"git merge-tree: {result.complaint}")
    tree, *conflicts = filter(None, result.fields)
    # Some conflicts, such as a folder that was split in two, belong to no file.
    return Merge(tree, conflicts or ["."] * result.status)


def _attribute_files(repo: Repository, commit: str, paths: list[str]) -> dict[str, bytes]:
    """The `.gitattributes` files of a commit that bear on these paths."""
    folders = {folder for path in paths[:1000] for folder in PurePosixPath(path).parents if ".." not in folder.parts}
    names = sorted(str(folder / ".gitattributes") for folder in folders) or [".gitattributes"]
    entries = (entry.partition("\t") for entry in repo.git.fields("ls-tree", "-z", commit, "--", *names))
    return {
        path: repo.git.run("cat-file", "blob", facts.split()[2]).stdout
        for facts, _, path in entries
        if facts.startswith("100")
    }


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.read_bytes() == content
