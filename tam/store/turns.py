"""A queue in front of SQLite's write lock.

SQLite can only be asked for its lock again and again, which wastes the processor and favours newcomers. The
kernel wakes a waiter on a file lock the moment that it is free. This decides only who asks next: a writer
that gets no turn, as on Windows or behind a stopped process, goes on and asks SQLite as any program would.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LONGEST_WAIT_SECONDS = 1.0


@contextmanager
def turn_to_write(database: str) -> Iterator[None]:
    descriptor = None
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(f"{database}-turn", os.O_RDONLY | os.O_CREAT, 0o600)
            _wait_for_lock(descriptor)
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)  # which gives the turn up, as the end of the process would


def _wait_for_lock(descriptor: int) -> None:
    import fcntl

    def block(copy: int) -> None:
        with suppress(OSError):
            fcntl.flock(copy, fcntl.LOCK_EX)
        os.close(copy)  # the lock lasts while either descriptor is open

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        # A file lock has no timeout of its own.
        waiter = threading.Thread(target=block, args=(os.dup(descriptor),), daemon=True)
        waiter.start()
        waiter.join(_LONGEST_WAIT_SECONDS)
