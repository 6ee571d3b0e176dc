"""Which thread reads, and which runs a call.

One thread reads a message and runs it, so calls keep their order and pay for no hand-over. When a call
is slow, a deputy reads in its place: pings and cancellations get through, and further calls queue up.
"""

import threading
import time
from collections import deque
from collections.abc import Callable

Job = Callable[[], None]

_SLOW_SECONDS = 0.05
# Past either of these, reading stops until the queue shortens.
_QUEUED_JOBS = 1_000
_QUEUED_BYTES = 16 << 20


class Scheduler:
    def __init__(self, read_one: Callable[[], bool]) -> None:
        """`read_one` takes in one message, and returns False at the end of input."""
        self._read_one = read_one
        self._state = threading.Condition()
        self._queue: deque[tuple[Job, int]] = deque()
        self._queued_bytes = 0
        self._running: Job | None = None
        self._started = threading.Event()
        self._deputy_reads = False
        self._ended = False

    def enqueue(self, job: Job, size: int) -> None:
        with self._state:
            self._queue.append((job, size))
            self._queued_bytes += size

    def run(self) -> None:
        """Until the input has ended and the queue is empty."""
        threading.Thread(target=self._deputise, daemon=True).start()
        while True:
            if job := self._take():
                if not self._started.is_set():
                    self._started.set()
                job()
            elif self._ended or not self._read_one():
                return

    def _take(self) -> Job | None:
        """The next job, or None when it is this thread's turn to read."""
        with self._state:
            self._running = None
            while self._deputy_reads and not self._queue:
                self._state.wait()
            if self._queue:
                self._running, size = self._queue.popleft()
                self._queued_bytes -= size
            return self._running

    def _deputise(self) -> None:
        while not self._ended:
            self._started.wait()
            self._started.clear()
            watched = self._running
            time.sleep(_SLOW_SECONDS)
            while watched and self._read_beside(watched):
                pass

    def _read_beside(self, slow: Job) -> bool:
        """Read one message if that job is still running."""
        with self._state:
            full = len(self._queue) >= _QUEUED_JOBS or self._queued_bytes >= _QUEUED_BYTES
            if self._running is not slow or full:
                return False
            self._deputy_reads = True
        more = False
        try:
            more = self._read_one()
        finally:
            with self._state:
                self._deputy_reads, self._ended = False, not more
                self._state.notify()
        return more
