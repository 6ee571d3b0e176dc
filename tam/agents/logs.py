"""Where `tam run` keeps each attempt's output, and how it is read back."""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO


def board_key(database: str) -> str:
    """A short folder name for a database; a hash, because a URL may hold a password."""
    return hashlib.sha256(os.fsencode(database)).hexdigest()[:12]


def log_path(home: Path, database: str, task_id: int, attempt: int) -> Path:
    return home / "logs" / board_key(database) / f"task-{task_id}.{attempt}.log"


def create_log(path: Path) -> BinaryIO:
    """Start an empty log that only its owner can read. Each write goes straight to the file."""
    for folder in reversed(path.parents[:3]):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return open(path, "wb", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def read_tail(path: Path, max_bytes: int) -> str:
    """The end of a log, or "" if there is none. It is a program's raw output: clean it before showing it."""
    try:
        with path.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - max_bytes))
            return log.read(max_bytes).decode(errors="replace")
    except FileNotFoundError:
        return ""
