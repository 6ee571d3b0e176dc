"""A queue in front of SQLite's write lock.

SQLite can only be asked for its lock again and again, which wastes the processor and favours newcomers. The
kernel wakes a waiter on a file lock the moment that it is free. This decides only who asks next: a writer
that gets no turn, as on Windows or behind a stopped process, goes on and asks SQLite as any program would.
"""

import _thread
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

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

    def block(copy: int, done: SimpleQueue[None]) -> None:
        with suppress(OSError):
            fcntl.flock(copy, fcntl.LOCK_EX)
        os.close(copy)  # the lock lasts while either descriptor is open
        done.put(None)

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        # A file lock has no timeout of its own. `threading` would wait for the thread to start and to end.
        done: SimpleQueue[None] = SimpleQueue()
        _thread.start_new_thread(block, (os.dup(descriptor), done))
        with suppress(Empty):
            done.get(timeout=_LONGEST_WAIT_SECONDS)
