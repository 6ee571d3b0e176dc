"""The threads that talk to the database, so that the screen never waits for it."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeVar

from tam.errors import TamError
from tam.service import Session

T = TypeVar("T")
Callback = Callable[[], object]
Refused = Callable[[TamError], object]

_RETRY_SECONDS = 1.0
_LEAST_REST_SECONDS = 0.04
_REST_FOR_EACH_SECOND_READ = 3


class Link(NamedTuple):
    """What a thread needs of the app."""

    session: Session  # for its database
    post: Callable[[Callback], None]  # from any thread: run this on the app's
    redact: Callable[[TamError], str]  # make an error's message safe to show


class Job(NamedTuple):
    """Work for a thread, which gives what the app's thread should then do."""

    work: Callable[[], Callback]
    failed: Refused


def job(work: Callable[[], T], done: Callable[[T], object], failed: Refused) -> Job:
    """Pair work for a thread with what takes its result, or its refusal, on the app's."""
    return Job(lambda: partial(done, work()), failed)


def ignore(*_: object) -> None:
    """Take a result or a refusal that is not worth a word."""


def _raise(fault: Exception) -> None:
    raise fault


class Worker:
    """A daemon thread with its own connection to the database."""

    def __init__(self, link: Link) -> None:
        self._session, self._post, self._redact = link
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._main, daemon=True)
        self.waiting_since: float | None = None  # when the oldest unanswered request was made

    def _outcome(self, job: Job) -> tuple[Callback, bool]:
        """Do a job's work. Give what the app should do next, and whether it went well."""
        try:
            return job.work(), True
        except TamError as error:
            error.message = self._redact(error)
            return partial(job.failed, error), False
        except Exception as fault:  # noqa: BLE001 - raised again on the app's thread, which reports it
            return partial(_raise, fault), False

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closed.set()

    def join(self, deadline: float) -> None:
        """Wait for the thread to end, but not for one that a busy database holds up."""
        if self._thread.is_alive():
            self._thread.join(max(0.0, deadline - time.monotonic()))

    def _main(self) -> None:
        with closing(self._session.store):
            self._run()

    def _run(self) -> None:
        raise NotImplementedError


class Reader(Worker):
    """Runs the job that `plan` gives: at once when asked, and after commits with rests between."""

    def __init__(self, link: Link, plan: Callable[[], Job | None], follows_commits: bool) -> None:
        super().__init__(link)
        self._plan, self.follows_commits = plan, follows_commits
        self._changed = threading.Condition()
        self._job: Job | None = None
        self._asked = self._begun = 0
        self._stale = self._undelivered = False
        self._rest_until = 0.0

    def ask(self) -> None:
        """Read at once. What to read has changed, so any answer on its way is dropped."""
        job = self._plan()
        with self._changed:
            self._job, self._asked = job, self._asked + 1
            self.waiting_since = (self.waiting_since or time.monotonic()) if job else None
            self._changed.notify()

    def mark_stale(self) -> None:
        with self._changed:
            self._stale = True
            self._changed.notify()

    def close(self) -> None:
        super().close()
        self.mark_stale()

    def _run(self) -> None:
        while job := self._next_job():
            ticket, began = self._begun, time.monotonic()
            deliver, worked = self._outcome(job)
            rest = max(_LEAST_REST_SECONDS, min(5.0, (time.monotonic() - began) * _REST_FOR_EACH_SECOND_READ))
            with self._changed:
                self._rest_until = time.monotonic() + (rest if worked else _RETRY_SECONDS)
                self._stale |= self.follows_commits and not worked
            self._post(partial(self._deliver, ticket, deliver))

    def _next_job(self) -> Job | None:
        with self._changed:
            while not self._closed.is_set():
                rest = self._rest_until - time.monotonic()
                # One answer at a time, so that none pile up while the app is suspended for an editor.
                free = self._job is not None and not self._undelivered
                if free and (self._asked != self._begun or (self._stale and rest <= 0)):
                    self._begun, self._stale, self._undelivered = self._asked, False, True
                    self.waiting_since = self.waiting_since or time.monotonic()
                    return self._job
                self._changed.wait(rest if free and self._stale else None)
        return None

    def _deliver(self, ticket: int, deliver: Callback) -> None:
        if ticket == self._asked and not self._closed.is_set():
            self.waiting_since = None
            deliver()
        job = self._plan()
        with self._changed:
            self._job, self._undelivered = job, False
            self._changed.notify()


class Writer(Worker):
    """Runs jobs one at a time, in the order given."""

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._jobs: queue.SimpleQueue[tuple[Job, Callback] | None] = queue.SimpleQueue()
        self._unanswered = 0

    def submit(
        self, work: Callable[[], T], done: Callable[[T], object], failed: Refused, then: Callback = ignore
    ) -> None:
        """Queue some work. `then` runs after either `done` or `failed`."""
        self._unanswered += 1
        self.waiting_since = self.waiting_since or time.monotonic()
        self._jobs.put((job(work, done, failed), then))

    def close(self) -> None:
        super().close()
        self._jobs.put(None)

    def _run(self) -> None:
        while (item := self._jobs.get()) and not self._closed.is_set():
            self._post(partial(self._deliver, self._outcome(item[0])[0], item[1]))

    def _deliver(self, deliver: Callback, then: Callback) -> None:
        self._unanswered -= 1
        self.waiting_since = time.monotonic() if self._unanswered else None
        deliver()
        then()


class Watch(Worker):
    """Marks the readers stale after each commit, and after each time that the database was out of reach."""

    def __init__(self, link: Link, readers: list[Reader]) -> None:
        super().__init__(link)
        self._readers = readers

    def _run(self) -> None:
        watching = job(self._watch, ignore, lambda _: self._tell())
        while not self._closed.is_set():
            self._post(self._outcome(watching)[0])
            self._closed.wait(_RETRY_SECONDS)

    def _watch(self) -> None:
        with closing(self._session.store.watch()) as watcher:
            self._tell()  # a first read may have come before the watcher
            while not self._closed.is_set():
                if watcher.wait(0.1):
                    self._tell()

    def _tell(self) -> None:
        for reader in list(self._readers):
            if reader.follows_commits:
                reader.mark_stale()
