"""The files, index and HEAD of one worktree, including what `git status` does not show."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tam.git.command import Git, nul_separated
from tam.git.repository import HEADS, current_branch, resolve

GITLINK = "160000"
SYMLINK = "120000"
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "sequencer": "cherry-pick",
    "BISECT_START": "bisect",
}
_MERGE_FILES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_UNUSUAL_ENTRY = re.compile(rb"\0(?!H 100)(.) (\d+) (\w+) (\d)\t([^\0]+)")
_DETACHED = "checkout: detached by tam"
_MOST_PATHSPECS = 200
_SEE_MODES = f"core.fileMode={os.name == 'posix'}"  # whatever the user has set, or a `chmod` would outlast a reset


class Entry(NamedTuple):
    """A line of the index."""

    tag: str  # H: ordinary; M: in conflict; S: skip-worktree; lower case: assume-unchanged
    mode: str
    object: str
    stage: str
    path: str


class Move(NamedTuple):
    """An entry of HEAD's reflog."""

    commit: str
    is_switch: bool  # HEAD went to a commit that was there before


class Checkout:
    """A worktree or a submodule that tam made. It is never sparse, and never the user's own checkout."""

    def __init__(self, git: Git, path: Path, git_dir: Path) -> None:
        self.path = path
        self.git_dir = git_dir
        self.git = git.at(path).with_settings("core.sparseCheckout=false", "index.sparse=false")

    def head(self) -> str | None:
        return resolve(self.git, "HEAD")

    def is_on(self, branch: str) -> bool:
        # The file does not say, if git keeps its refs in a reftable.
        is_written = (self.git_dir / "HEAD").read_bytes() == os.fsencode(f"ref: {HEADS}{branch}\n")
        return is_written or current_branch(self.git) == branch

    def attach(self, branch: str) -> None:
        """Put HEAD on a branch, leaving the files and the index as they are."""
        self.git.run("symbolic-ref", "HEAD", HEADS + branch)

    def detach(self, commit: str) -> None:
        """Put HEAD on a commit, leaving the files and the index as they are."""
        self.git.run("update-ref", "--no-deref", "-m", _DETACHED, "HEAD", commit)

    def reset(self, commit: str) -> None:
        """Make the tracked files those of a commit, on a detached HEAD. Changes to them are discarded."""
        self.detach(commit)
        self.git.with_settings(_SEE_MODES).run("reset", "--quiet", "--hard")

    def switch(self, old: str, new: str) -> bool:
        """Like `reset`, for files that are those of `old`: it looks only at what differs. False if git refuses."""
        if self.git.run("read-tree", "-m", "-u", old, new, ok=None).status:
            return False
        self.detach(new)
        return True

    def moves(self) -> list[Move]:
        """Where HEAD has been since tam last detached it, newest first."""
        for most in (20, 1000):  # the log grows with every task, and most attempts add little to it
            log = self.git.run("log", "--walk-reflogs", f"--max-count={most}", "--format=%H %gs", "HEAD", "--", ok=None)
            entries = list(takewhile(lambda entry: not entry.endswith(_DETACHED), filter(None, log.text.split("\n"))))
            if len(entries) < most:
                break
        return [Move(commit, what.startswith("checkout:")) for commit, _, what in (e.partition(" ") for e in entries)]

    def remove_locks(self) -> None:
        """Remove the lock files of git commands that were killed. None may be running here."""
        for lock in self.git_dir.rglob("*.lock"):
            if lock.is_file():
                lock.unlink(missing_ok=True)

    def unfinished(self) -> str | None:
        """The git command, other than a merge, that was left half-way."""
        return next((command for name, command in _UNFINISHED.items() if (self.git_dir / name).exists()), None)

    def merge_heads(self) -> list[str]:
        file = self.git_dir / "MERGE_HEAD"
        return file.read_text().split() if file.exists() else []

    def set_merge_heads(self, commits: Sequence[str]) -> None:
        """Say what the next commit merges. With none, a merge, cherry-pick or revert under way is over."""
        if commits and commits == self.merge_heads():
            return
        for name in _MERGE_FILES:
            (self.git_dir / name).unlink(missing_ok=True)
        if commits:
            (self.git_dir / "MERGE_HEAD").write_text("".join(f"{commit}\n" for commit in commits))

    def unusual_entries(self) -> list[Entry]:
        """The index, but for ordinary files: conflicts, links, submodules, and files that git was told to overlook."""
        listing = b"\0" + self.git.run("ls-files", "--stage", "-v", "-z").stdout
        return [Entry._make(map(os.fsdecode, fields)) for fields in _UNUSUAL_ENTRY.findall(listing)]

    def hide(self, paths: Sequence[str]) -> None:
        """Make git take these files for unchanged, without looking."""
        self._update_index("--assume-unchanged", paths)

    def reveal(self, entries: Sequence[Entry], *, absent_too: bool = False) -> None:
        """Make git look again at files marked assume-unchanged or skip-worktree.

        A skipped file that is absent stays skipped, unless `absent_too`: a sparse checkout is not a deletion.
        """
        assumed = [entry.path for entry in entries if entry.tag in "hs"]
        skipped = [e.path for e in entries if e.tag in "Ss" and (absent_too or os.path.lexists(self.path / e.path))]
        self._update_index("--no-assume-unchanged", assumed)
        self._update_index("--no-skip-worktree", skipped)
        if absent_too:
            (self.git_dir / "info" / "sparse-checkout").unlink(missing_ok=True)

    def tracked(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that are in the index, or in a submodule's."""
        within = paths if len(paths) <= _MOST_PATHSPECS else ()
        found = self.git.fields("ls-files", "-z", "--recurse-submodules", "--", *within) if paths else []
        return set(found).intersection(paths)

    def untracked(self) -> list[str]:
        """All that git does not track, ignored or not. A folder with nothing tracked is one entry, ending in `/`."""
        return self.git.fields("ls-files", "--others", "--directory", "-z")

    def untracked_if_unedited(self) -> list[str] | None:
        """`untracked`, or None if a tracked file differs from the index."""
        with ThreadPoolExecutor(1) as thread:  # each goes over the whole tree
            untracked = thread.submit(self.untracked)
            return (
                None
                if self.git.with_settings(_SEE_MODES).fields("ls-files", "--modified", "-z")
                else untracked.result()
            )

    def stamp(self) -> str:
        """A value that differs once git has written the index or moved HEAD."""
        found = [(self.git_dir / name).stat() for name in ("index", "HEAD")]
        return " ".join(f"{each.st_ino}:{each.st_ctime_ns}" for each in found)

    def new_files(self, untracked: Collection[str], excludes: Path) -> list[str]:
        """The files among `untracked` that are not ignored. A nested repository is one entry, ending in `/`."""
        return self._others(untracked, excludes)

    def ignored(self, untracked: Collection[str], excludes: Path) -> list[str]:
        return self._others(untracked, excludes, "--ignored", "--directory")

    def stage_deletions(self) -> tuple[list[str], list[str]]:
        """Drop deleted files from the index. Returns those, and the tracked paths that are edited or in conflict."""
        edits = self._edits()
        self._update_index("--force-remove", deleted := [path for path, is_there in edits.items() if not is_there])
        return deleted, [path for path, is_there in edits.items() if is_there]

    def stage(self, paths: Sequence[str]) -> None:
        self._update_index("--add", paths, "--replace")

    def unstage(self, paths: Sequence[str], commit: str) -> None:
        """Give these paths the index entries that they have in a commit. The files stay."""
        if paths:
            options = ("--pathspec-from-file=-", "--pathspec-file-nul")
            self.git.run("reset", "--quiet", *options, commit, stdin=nul_separated(paths))

    def write_tree(self) -> str:
        return self.git.text("write-tree")

    def has_tracked_changes(self) -> bool:
        is_staged = not self.git.test("diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--")
        return is_staged or bool(self._edits())

    def _edits(self) -> dict[str, bool]:
        """The tracked paths that differ from the index, each with whether it is still there."""
        fields = self.git.fields(
            "diff", "--raw", "-0", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=dirty"
        )
        edits = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, mode, blob, _, status = facts.removeprefix(":").split()
            # To git, a file that was committed with other line ends than its attributes ask for is always changed.
            if not (status == "M" and mode == old_mode and mode.startswith("100") and _is_blob(self.path / path, blob)):
                edits[path] = int(mode) != 0
        return edits

    def _others(self, untracked: Collection[str], excludes: Path, *options: str) -> list[str]:
        if not untracked:
            return []
        # Naming the entries spares git a second walk over the whole tree.
        within = untracked if len(untracked) <= _MOST_PATHSPECS else ()
        rules = (f"--exclude-from={excludes}", "--exclude-per-directory=.gitignore")
        return self.git.fields("ls-files", "--others", "-z", *rules, *options, "--", *within)

    def _update_index(self, option: str, paths: Sequence[str], *more: str) -> None:
        if paths:
            self.git.run("update-index", option, *more, "-z", "--stdin", stdin=nul_separated(paths))


def _is_blob(path: Path, blob: str) -> bool:
    """Whether a file has exactly the bytes of an object."""
    start = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest() == blob


def exclude_rules(git: Git) -> bytes:
    """The user's ignore rules that are in no `.gitignore`: their global file, then `info/exclude`."""
    config_home = git.env.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = (
        git.text("config", "--type=path", f"--default={config_home}/git/ignore", "--get", "core.excludesFile"),
        git.text("rev-parse", "--path-format=absolute", "--git-path", "info/exclude"),
    )
    return b"".join(path.read_bytes() + b"\n" for path in map(git.folder.joinpath, files) if path.is_file())


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, even a read-only one. No link is followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for folder, folders, files in os.walk(path):
            # Only Windows needs a file to be writable, and elsewhere it may be a hard link to a file of the user's.
            for each in (Path(folder, name) for name in folders + (files if os.name == "nt" else [])):
                if not each.is_symlink():
                    each.chmod(stat.S_IRWXU)
        shutil.rmtree(path)
