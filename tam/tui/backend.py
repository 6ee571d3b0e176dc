"""The screens' link to the board: it runs the threads, and brings their answers to the app's own."""

import asyncio
import contextvars
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from textual.app import App

from tam.errors import Conflict, Forbidden, TamError
from tam.service.access import without_paths
from tam.tui.state import State
from tam.tui.threads import Callback, Job, Link, Reader, Refused, Watch, Writer, ignore

T = TypeVar("T")

PATIENCE_SECONDS = 0.5  # how long a key may wait for the effect of the key before it
SLOW_SECONDS = 1.0


class Backend:
    """Keeps readers up with every commit, and runs writes in order."""

    def __init__(self, app: App[None], state: State, failed: Callable[[Exception], None]) -> None:
        self.state = state
        if state.read_only:
            state.session.store.sets_up = False
        self._link = Link(state.session, self._post, self.redacted)
        self.readers: list[Reader] = []
        self.writer = Writer(self._link)
        self._writers = [self.writer]
        self._errands: list[Writer] = []  # those that a key waits for
        self.writes = 0  # how many it has been asked for
        self.after_write: Callback = ignore
        self.app, self._failed = app, failed
        self._watch = Watch(self._link, self.readers)
        self._answered = asyncio.Event()
        self._loop, self._variables = asyncio.get_running_loop(), contextvars.copy_context()
        self._closed = False
        self.writer.start()

    def open_writer(self) -> Writer:
        """Start a thread that runs jobs in order, beside the one that saves."""
        self._writers.append(writer := Writer(self._link))
        writer.start()
        return writer

    @cached_property
    def lander(self) -> Writer:
        """The thread for landing and merging, which may take as long as a check does."""
        return self.open_writer()

    def in_background(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Refused | None = None,
        *,
        waited_for: bool = False,
    ) -> None:
        """Run one slow job on a thread of its own. If it is `waited_for`, the next key gives it a moment."""
        thread = self.open_writer()
        self._errands += [thread] * waited_for

        def end() -> None:
            thread.close()
            self._writers.remove(thread)
            self._errands = [each for each in self._errands if each is not thread]

        thread.submit(work, done, failed or self.report, end)

    def open_reader(self, plan: Callable[[], Job | None], *, follows_commits: bool = True) -> Reader:
        """Start a thread that runs the job that `plan` gives, when asked and after each commit."""
        self.readers.append(reader := Reader(self._link, plan, follows_commits))
        reader.start()
        return reader

    def close_reader(self, reader: Reader) -> None:
        self.readers.remove(reader)
        reader.close()

    def watch(self) -> None:
        """Begin to follow commits. A missing database is now an error, since an empty one would hide the loss."""
        self.state.session.store.sets_up = False
        self._watch.start()

    def close(self) -> None:
        """End the threads, since a late read would make a database that the caller has removed."""
        self._closed = True
        threads, deadline = (self._watch, *self._writers, *self.readers), time.monotonic() + SLOW_SECONDS
        for thread in threads:
            thread.close()
        for thread in threads:
            thread.join(deadline)

    def write(self, work: Callable[[], T], done: Callable[[T], object], failed: Refused | None = None) -> None:
        """Change the board: the one way to. A refusal is shown, unless `failed` takes it."""
        refused = failed or self.report
        if self.state.read_only:
            refused(Forbidden("This dashboard is read-only"))
        else:
            self.writes += 1
            self.writer.submit(work, done, refused, self.after_write)

    def report(self, error: TamError) -> None:
        self.app.notify(error.message, severity="error")

    @property
    def waits(self) -> list[float]:
        """When each thread that owes an answer was asked."""
        return [thread.waiting_since for thread in (self.writer, *self._errands, *self.readers) if thread.waiting_since]

    @property
    def notice(self) -> str | None:
        """What is wrong with the database, if anything is."""
        if self.state.trouble:
            return f"Retrying: {self.state.trouble}"
        waits = (each.waiting_since for each in (self.writer, *self.readers) if each.waiting_since)
        if not any(time.monotonic() - since > SLOW_SECONDS for since in waits):
            return None
        return "The database is busy; still trying to save" if self.writer.waiting_since else "Waiting for the database"

    async def settled(self, *others: Writer) -> None:
        """Wait until the screen shows all that was asked for, unless the database is slow."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        with suppress(TimeoutError):
            while waits := [*self.waits, *(each.waiting_since for each in others if each.waiting_since)]:
                self._answered.clear()
                left = min(deadline, max(waits) + PATIENCE_SECONDS) - time.monotonic()
                await asyncio.wait_for(self._answered.wait(), left)

    def redacted(self, error: TamError) -> str:
        """Take the password out, and the database's folder too: a browser must not see it, and a bar has no room."""
        session = self.state.session
        short = "of this board" if self.state.remote else os.path.basename(session.store.location)
        message = session.settings.without_password(error.message).replace(session.store.location, short)
        # A conflict quotes the board, where a title such as "Fix /api/users" names no folder.
        return without_paths(message) if self.state.remote and not isinstance(error, Conflict) else message

    def _post(self, callback: Callback) -> None:
        """Run a callback on the app's thread. It skips the message queue, where a key may be waiting for it."""

        def run() -> None:
            try:
                if self.app.is_running and not self._closed:
                    callback()
            except Exception as fault:  # noqa: BLE001 - the app's outer edge
                self._failed(fault)
            self._answered.set()

        with suppress(RuntimeError):  # the app has ended
            self._loop.call_soon_threadsafe(run, context=self._variables)
