"""Telling others where the person is, and telling the person's terminal when something needs them."""

import sys
import time

from tam.service.operations.presence import RENEW_SECONDS, note_presence
from tam.service.queries.dashboard.summary import Summary
from tam.text import clip, one_line
from tam.tui.backend import Backend
from tam.tui.labels import needs_you
from tam.tui.threads import ignore

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class Presence:
    """Records what the person has open when that changes, and renews the record. A failure is not worth a word."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._state = backend, backend.state
        self._writer = backend.open_writer()  # its own, so that it never holds a key or a save up
        self._noted: tuple[str | None, str, int | None] | None = None
        self._noted_at = 0.0

    def renew(self, *, leaving: bool = False) -> None:
        state, session = self._state, self._state.session
        if state.read_only or not (state.summary and state.summary.total):
            return
        place = "reviewing" if state.reviewing else "reading" if state.reading else state.view_name
        task_id = state.reviewing or state.selected
        where = (session.project_name, place, task_id)
        is_due = self._noted != where or time.monotonic() - self._noted_at > RENEW_SECONDS
        if leaving or (is_due and not self._writer.waiting_since):
            self._noted, self._noted_at = where, time.monotonic()
            self._writer.submit(lambda: note_presence(session, place, task_id, leaving=leaving), ignore, ignore)

    async def leave(self) -> None:
        self.renew(leaving=True)
        await self._backend.settled(self._writer)


class Alerts:
    """Keeps the terminal's title current, and rings its bell when something new needs the person."""

    def __init__(self, backend: Backend) -> None:
        self._app, self._state = backend.app, backend.state
        self.title = ""

    def update(self, before: Summary | None, after: Summary, *, own_doing: bool) -> None:
        needs = f"{needs_you(after.attention_total)} · " * bool(after.attention_total)
        title = one_line(f"{needs}{clip(self._state.session.project_name or '', 40)} · tam")
        if title != self.title:
            self._write(f"{'' if self.title else _SAVE_TITLE}\x1b]2;{title}\a")
            self.title = title
        is_news = before and (after.attention_total > before.attention_total or after.newest > before.newest)
        if is_news and not own_doing:
            self._app.bell()

    def close(self) -> None:
        self._write(_RESTORE_TITLE if self.title else "")

    def _write(self, codes: str) -> None:
        """Write to the stream that Textual draws on, which has no call for a title."""
        if sys.__stderr__ and not (self._app.is_headless or self._state.remote):
            sys.__stderr__.write(codes)
            sys.__stderr__.flush()
