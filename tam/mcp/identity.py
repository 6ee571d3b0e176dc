"""The name of a server that was given none."""

import os
import platform
import re
import sqlite3
import threading
import zlib
from itertools import count
from pathlib import Path

from tam.settings import Settings
from tam.settings.files import make_private_folder
from tam.settings.marker import repository_root


class OwnName:
    """Chosen at first use, and reserved until the process ends."""

    def __init__(self) -> None:
        self._choosing = threading.Lock()
        self._name: str | None = None
        self._reservation: sqlite3.Connection | None = None

    def get(self, settings: Settings) -> str:
        if settings.agent:
            return settings.agent
        with self._choosing:
            if self._name is None:
                self._name = self._choose(_name_of(repository_root(settings.folder)), settings.home)
            return self._name

    def _choose(self, base: str, home: Path) -> str:
        try:
            make_private_folder(folder := home / "names")
            names = (base if number == 1 else f"{base}-{number}" for number in count(1))
            return next(name for name in names if self._reserve(folder / f"{name}.lock"))
        except (OSError, sqlite3.Error):
            # With nowhere to reserve a name, being unique matters more than surviving a restart.
            return f"{base}-p{os.getpid()}"

    def _reserve(self, file: Path) -> bool:
        """SQLite's write lock works on every system, and ends with its process however that ends."""
        connection = sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            connection.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        self._reservation = connection
        return True


def _name_of(worktree: Path) -> str:
    """The checksum tells apart worktrees whose folders have the same name."""
    words = (platform.node().partition(".")[0], worktree.name)
    plain = [re.sub(r"\W+", "-", word.lower())[:24].strip("-") for word in words]
    return "-".join([*filter(None, plain), f"{zlib.crc32(os.fsencode(worktree)) & 0xFFFF:04x}"])
