"""The merge queue as a run uses it. It lands work on a thread of its own."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from tam.errors import TamError, Unavailable
from tam.git.remotes import RemoteAway
from tam.runs.commands import Stop
from tam.runs.landing.admission import Admission
from tam.runs.landing.attempts import Attempts
from tam.runs.landing.checks import Checks, RunningChecks
from tam.runs.landing.events import LandingEvent, Reporter
from tam.runs.landing.lander import QUICK_RETRIES, Lander
from tam.runs.landing.remote_branches import delete_landed_branches
from tam.runs.landing.results import Results
from tam.runs.landing.starting import Starting
from tam.runs.landing.target import Target
from tam.runs.landing.upkeep import Upkeep
from tam.service import Session, landings

_POLL_SECONDS = 0.2
_IDLE_SECONDS = 5.0  # between looks at git while nothing waits
_LOOK_SECONDS = 1.0  # and while something does
_LONGEST_PAUSE_SECONDS = 30.0
_TIDY_SECONDS = 300.0  # between deletions of landed branches from the remote


class MergeQueue:
    """Use it in a `with`. `session` is a leader's, and `report` is called from any thread."""

    def __init__(
        self,
        session: Session,
        target: Target,
        checks: Checks | None,
        report: Callable[[LandingEvent], None],
        free_workers: Callable[[], int],
        tags: Sequence[str],
        *,
        on_idle: Callable[[], None],
        take_all: bool = False,
    ) -> None:
        self._target = target
        self.error: Exception | None = None  # that stopped the queue
        self._session = session
        self._listener = report
        reporter = Reporter(target.name, self._tell)
        self._on_idle = on_idle
        self._stop, self._wakes = Stop(), threading.Event()
        self._running = RunningChecks(checks, self._wakes.set) if checks else None
        results = Results(session, target, reporter)
        admission = Admission(session, target, results, checked=checks is not None, take_all=take_all)
        self._lander = Lander(target, self._running, admission, results, free_workers, self._stop)
        self._upkeep = Upkeep(session, target, checks, reporter, tags, self._stop)
        self.attempts = Attempts(session, target, self._upkeep, reporter, checked=checks is not None)
        self.starting = Starting(session, target, self._upkeep, admission.paths, reporter)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._asked, self._answered = object(), object()  # the same once the queue has rested since the last `wake`
        self._looked_at = self._tidied_at = time.monotonic()
        self._is_open = self._had_work = False

    def __enter__(self) -> Self:
        self._upkeep.start_afresh()
        self._upkeep.keep_up()
        self._tip, self._is_open = self._target.tip(_LOOK_SECONDS), True
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.request("the queue closed")
        self._wakes.set()
        self._thread.join()
        if not (any(exception) or self._target.repo.git.stop.is_set()):
            delete_landed_branches(self._session, self._target)

    @property
    def landing(self) -> bool:
        """Whether work is being landed, or may be."""
        return self._is_open and (self._asked is not self._answered or self._lander.checking)

    @property
    def busy(self) -> bool:
        """Whether work may still land with no need of a person. Read this before looking for a task to start."""
        return self.landing or (self._is_open and self._lander.giving_way)

    @property
    def fault(self) -> str | None:
        if self.error is None:
            return None
        return str(self.error) if isinstance(self.error, TamError | OSError) else repr(self.error)

    def wake(self) -> None:
        """Look at the board now."""
        self._asked = object()
        self._wakes.set()

    def _tell(self, event: LandingEvent) -> None:
        self.starting.reconsider()
        self._listener(event)

    def _work(self) -> None:
        try:
            outages, has_news = 0, True
            while not self._stop.cause:
                self._wakes.clear()
                asked, was_landing = self._asked, self.landing
                try:
                    if self._step(has_news or outages > 0):
                        has_news = True
                        continue
                    outages, self._answered = 0, asked
                except Unavailable:
                    pass
                except RemoteAway as away:
                    self._outwait_remote(away, outages := outages + 1, asked)
                    continue
                if not self.landing and (was_landing or has_news):
                    self._on_idle()
                has_news = self._wakes.wait(_POLL_SECONDS / 4 if self._lander.checking else _POLL_SECONDS)
        except InterruptedError:
            pass
        except Exception as error:  # noqa: BLE001 - whoever started the queue reports it
            self.error = None if self._stop.cause else error
        finally:
            self._is_open = False
            if self._running:
                self._running.close()
            self._session.close()
            self._on_idle()

    def _outwait_remote(self, away: RemoteAway, outages: int, asked: object) -> None:
        """After a few quick tries the queue comes to rest, with its work marked as waiting, and keeps trying."""
        if outages >= QUICK_RETRIES:
            with suppress(Unavailable):
                self._lander.rest(landings.unfinished(self._session), away.message)
                self._answered = asked
                self._on_idle()
        self._wakes.wait(min(_POLL_SECONDS * 2 ** min(outages, 10), _LONGEST_PAUSE_SECONDS))

    def _step(self, has_news: bool) -> bool:
        unfinished = landings.unfinished(self._session)
        has_work = any(each.state == "waiting" for each in unfinished)
        age = time.monotonic() - self._looked_at
        if (has_work and (has_news or not self._had_work or age > _LOOK_SECONDS)) or age > _IDLE_SECONDS:
            self._upkeep.keep_up()
            self._tip = self._target.tip(_LOOK_SECONDS) if has_work else self._tip
            self._looked_at = time.monotonic()
        self._had_work = has_work
        if not has_work and time.monotonic() - self._tidied_at > _TIDY_SECONDS:
            delete_landed_branches(self._session, self._target)
            self._tidied_at = time.monotonic()
        return self._lander.step(self._tip, unfinished)
