"""The soak's surroundings: who holds the write lock, an open dashboard, and the sizes that must stay bounded."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.support.board import start_tam, wait_until

_WRITE_LOCK_BYTE = 120  # of the -shm file; see sqlite.org/walformat.html


def lock_holder(database):
    """The pid of the process in a write transaction on a SQLite file, if any.

    Closing the file drops this process's own locks on it, so it must have no connection open.
    """
    if sys.platform == "linux":
        layout, fields = "hhqqi4x", {"type": fcntl.F_WRLCK, "whence": 0, "start": _WRITE_LOCK_BYTE, "len": 1, "pid": 0}
    else:
        layout, fields = "qqihh", {"start": _WRITE_LOCK_BYTE, "len": 1, "pid": 0, "type": fcntl.F_WRLCK, "whence": 0}
    with suppress(FileNotFoundError), open(f"{database}-shm", "rb+", buffering=0) as file:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *fields.values()))
        found = dict(zip(fields, struct.unpack(layout, answer), strict=True))
        return None if found["type"] == fcntl.F_UNLCK else found["pid"]
    return None


class Dashboard:
    """`tam -i` on a real terminal whose output is read and counted."""

    def __init__(self, env, first_words):
        self._terminal, far_end = pty.openpty()
        termios.tcsetwinsize(far_end, (40, 160))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
        self.process = start_tam("-i", env=env | {"TERM": "xterm-256color"}, start_new_session=True, **streams)
        os.close(far_end)
        self.drawn, self.tail = 0, b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        try:
            wait_until(lambda: first_words.encode() in self.tail or self.process.poll() is not None, 60)
        except AssertionError:
            self.process.kill()
            raise
        self.drawn, self._view, self._opened = 0, 0, time.monotonic()

    def _read(self):
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(self._terminal, 1 << 16):
                self.drawn, self.tail = self.drawn + len(chunk), self.tail[-(1 << 17) :] + chunk

    def tour(self):
        """Keep it moving through its five views."""
        view = int(time.monotonic() - self._opened) // 3 % 5
        if view != self._view:
            self._view = view
            with suppress(OSError):
                os.write(self._terminal, str(view + 1).encode())

    def quit(self):
        """What went wrong with it, if anything."""
        lasted, drawn = self.process.poll() is None, self.drawn
        with suppress(OSError, subprocess.TimeoutExpired):
            os.write(self._terminal, b"q")
            self.process.wait(60)
        self.process.kill()
        code = self.process.wait()
        self._reader.join()
        os.close(self._terminal)
        if not lasted or code:
            return [f"it ended with {code}: {self.tail[-1500:]!r}"]
        return [] if drawn else ["it drew nothing while the agents worked"]


class Peaks(Counter):
    """The largest of each size so far, in MB."""

    def sample(self, database, pids, dashboard):
        with suppress(OSError):
            self._note("wal", os.path.getsize(f"{database}-wal"))
        for name, pid in [("dashboard", dashboard.process.pid), *(("agent", pid) for pid in pids)]:
            with suppress(psutil.Error):
                self._note(name, psutil.Process(pid).memory_info().rss)

    def _note(self, name, size):
        self[name] = max(self[name], round(size / 1e6, 1))
