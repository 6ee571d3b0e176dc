"""What `tam report` says of the time since the person was last here."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from tam.service.operations.report import Report as Reply
from tam.service.operations.report import report
from tam.service.report_page import sections, title, totals
from tam.times import iso_at
from tam.tui.backend import Backend
from tam.tui.dialogs.base import BACK_HINT, MOVING, Dialog, key, own_hint
from tam.tui.lines import BLANK, WIDE_GAP, Line, inset, wrap
from tam.tui.sections import section
from tam.tui.text import Text

_TO_INBOX = "leave_for('needs_you')"


class Report(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [*MOVING, key("q,w", "close"), key("!,enter,space", _TO_INBOX)]

    def __init__(self, backend: Backend, since: int | None) -> None:
        super().__init__(backend, "While you were away", "-wide")
        self._since, self._page = since, Text(self._lines)
        self._report: Reply | None = None

    def parts(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        session, since = self.state.session, iso_at(self._since) if self._since else "24h"
        self.backend.in_background(
            lambda: report(session, since), self._show, lambda error: self.show_error(error.message), waited_for=True
        )

    def _show(self, found: Reply) -> None:
        self._report = found
        self._page.repaint()

    def _lines(self, width: int) -> list[Line]:
        if self._report is None:
            return [BLANK]
        lines = [*wrap(title(self._report), width, "bold"), *wrap(totals(self._report), width, "muted")]
        for heading, items in sections(self._report).items():
            body: list[Line] = []
            for item in items:
                body += wrap(item.text, width, most=2)
                if item.detail:
                    body += inset(WIDE_GAP, " ".join(item.detail.split()), width, "muted", 2)
            lines += section(heading, body, width)
        return lines

    def hints(self) -> list[Line]:
        return [own_hint("!", "what needs you", _TO_INBOX), BACK_HINT]
