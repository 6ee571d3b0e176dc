"""Finds which of a worktree's files a command reads, by the times of access that the file system keeps."""

import filecmp
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from posixpath import basename

TOP = "./"
_DAY = 86_400


def folders_of(paths: Iterable[str]) -> set[str]:
    """The folders above these paths. Each ends in `/`, as `TOP` does."""
    return {path[:end] or TOP for path in paths for end in range(len(path) + 1) if not end or path[end - 1] == "/"}


class Reads:
    """Sets the times of access back, since most systems record a read only if the last was over a day ago."""

    def __init__(self, root: Path, files: Collection[str]) -> None:
        self._root = root
        self._paths = {*files, *folders_of(files)}
        self._long_ago = time.time() - 2 * _DAY
        for path in (".git", *self._paths):
            with suppress(OSError, NotImplementedError):
                times = int(self._long_ago * 1e9), os.lstat(f"{root}/{path}").st_mtime_ns
                os.utime(f"{root}/{path}", ns=times, follow_symlinks=False)
        is_unread = not self._was_read(".git")
        (root / ".git").read_bytes()
        self.leave_a_trace = is_unread and self._was_read(".git")  # not with `noatime`, for one

    def found(self) -> set[str]:
        """The files that have been read by now, and the folders that have been listed."""
        return set(filter(self._was_read, self._paths))

    def _was_read(self, path: str) -> bool:
        try:
            return os.lstat(f"{self._root}/{path}").st_atime > self._long_ago + _DAY
        except OSError:
            return True  # it was moved


def copied(root: Path, files: Collection[str], made: Iterable[str]) -> set[str]:
    """The files that have a copy of the same name among those that were made. A hard link or a clone takes no read."""

    def likeness(path: str) -> tuple[str, int]:
        return basename(path), os.path.getsize(file) if os.path.isfile(file := f"{root}/{path}") else 0

    names, alike = set(map(basename, files)), defaultdict[tuple[str, int], list[str]](list)
    for path in made:
        if basename(path) in names and (like := likeness(path))[1]:  # an empty file is like too many others
            alike[like].append(path)
    pairs = ((path, other) for path in files if alike for other in alike.get(likeness(path), ()))
    return {path for path, other in pairs if filecmp.cmp(root / path, root / other, shallow=False)}
