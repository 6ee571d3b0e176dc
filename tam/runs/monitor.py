"""Monitoring an attempt that is under way, for a lost task and for an agent that is silent or lingers."""

import time

from tam.runs.attempt import Attempt
from tam.runs.events import Report
from tam.runs.files import IsOwn, last_change
from tam.runs.timeouts import AgentTimeouts

_LOOK_AT_FILES_SECONDS = 30
_NOTE_SECONDS = 15
_SPENDING_SECONDS = 1


class AttemptMonitor:
    """Ends the attempt if its task is lost, and its agent if that is overdue. It also flags silence on the board."""

    def __init__(self, attempt: Attempt, timeouts: AgentTimeouts, is_own: IsOwn, report: Report) -> None:
        self._agent_began: float | None = None
        self._attempt = attempt
        self._timeouts = timeouts
        self._is_own = is_own
        self._report = report
        self._said = 0
        # The record's `heard`, so that what this wrote there is not taken for the agent.
        self._on_board: int | None = None
        self._files_seen = time.time()  # by the file system's clock
        self._looked_at_files = self._noted = timeouts.heard
        self._is_flagged = False
        self._spending_due = 0.0

    def look(self, now: float) -> None:
        """`now` is the time for which the machine has been awake."""
        attempt, timeouts = self._attempt, self._timeouts
        state, reader = attempt.hold.state(), attempt.reader
        is_at_work = reader is not None and attempt.answer is None
        ending = state.ending
        if ending and not ending.lets_agent_finish:
            attempt.stop(ending.words)
            return
        said = reader.heard if reader and is_at_work else attempt.log_writes
        if said != self._said or state.heard != self._on_board:
            self._said, self._on_board, self._files_seen = said, state.heard, time.time()
            timeouts.hear(now)
        self._look_at_files(now)
        if reader and is_at_work:
            self._agent_began = now if self._agent_began is None else self._agent_began
            is_done = bool(ending or state.handed_in or state.has_question)
            timeouts.see(now, is_done=is_done, outage=reader.outage)
            if overdue := timeouts.overdue(now):
                attempt.end_agent(overdue)
            self._note_spending(now)
        if ending is None:
            self._tell_board(now)

    def seconds_at_work(self, now: float) -> float:
        """How long the agent has gone on, if it is meeting no outage."""
        reader = self._attempt.reader
        return 0 if self._agent_began is None or (reader and reader.outage) else now - self._agent_began

    def _note_spending(self, now: float) -> None:
        """That can mean reading a long transcript, so it gets only a small share of the time."""
        if now >= self._spending_due:
            began = time.monotonic()
            self._attempt.note_spending()
            self._spending_due = now + min(max(_SPENDING_SECONDS, 100 * (time.monotonic() - began)), _NOTE_SECONDS)

    def _look_at_files(self, now: float) -> None:
        """That takes a walk through the folder, so it is done only when there is no other sign."""
        timeouts, folder = self._timeouts, self._attempt.folder
        is_due = not self._is_flagged or timeouts.overdue(now) or now - self._looked_at_files >= _LOOK_AT_FILES_SECONDS
        if folder and timeouts.is_silent(now) and is_due:
            self._looked_at_files = now
            if changed := last_change(folder, self._is_own, self._files_seen):
                self._files_seen = changed
                timeouts.hear(now - max(0, time.time() - changed))

    def _tell_board(self, now: float) -> None:
        timeouts = self._timeouts
        is_silent = timeouts.is_silent(now)
        is_stale = timeouts.heard - self._noted >= _NOTE_SECONDS
        if is_silent != self._is_flagged or is_stale:
            self._on_board = self._attempt.hold.note_activity(now - timeouts.heard, is_silent=is_silent)
            self._noted, was_flagged, self._is_flagged = timeouts.heard, self._is_flagged, is_silent
            if is_silent and not was_flagged:
                self._report({"event": "silent", **self._attempt.about})
