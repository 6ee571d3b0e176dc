"""The application: it opens the main screen, passes commands on, and ends cleanly after a fault."""

import gc
import io
import sys
from collections import deque
from contextlib import redirect_stderr
from importlib import import_module

from textual import events
from textual.app import App
from textual.notifications import SeverityLevel

from tam.engine.caller import Caller
from tam.errors import Invalid
from tam.service import Session
from tam.settings import Settings
from tam.text import clip, printable
from tam.tui.backend import Backend
from tam.tui.commands import COMMANDS, VIEWS
from tam.tui.screen import MainScreen
from tam.tui.state import State
from tam.tui.theme import PALETTES, chosen_theme, textual_theme
from tam.tui.threads import ignore

_QUIET_SECONDS = 0.3  # for the selected task to be read and drawn


def _import_ahead() -> None:
    """Load the dialogs while the person looks at the board, so that the first key need not."""
    import_module("tam.tui.flows.dispatch")
    import_module("tam.service.queries.changes")


class Dashboard(App[None], inherit_bindings=False):
    """The dashboard. After a fault its `return_code` is 1, and `fault` has the exception."""

    TITLE = "tam"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    CSS = """
    Toast { padding: 0 1; min-width: 36; }
    * { scrollbar-size-vertical: 1; }
    """

    def __init__(self, state: State) -> None:
        super().__init__()
        for name in PALETTES:
            self.register_theme(textual_theme(name))
        self.set_reactive(App.theme, chosen_theme(state.session.settings.theme))
        self.stylesheet.set_variables(self.get_css_variables())
        self.state = state
        self.fault: BaseException | None = None
        self._typed_ahead: deque[events.Key | events.Paste] = deque()

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(Backend(self, self.state, self._fail))
        return self.main

    async def on_mount(self) -> None:
        self.main.reload()
        await self.main.backend.settled()  # the first frame has the tasks in it
        self.call_after_refresh(self._after_first_frame)

    def _after_first_frame(self) -> None:
        gc.freeze()
        gc.enable()
        self.main.go_live()
        self.set_timer(_QUIET_SECONDS, lambda: self.main.backend.in_background(_import_ahead, ignore))

    def on_unmount(self) -> None:
        self.main.alerts.close()
        self.main.backend.close()

    async def action_command(self, name: str) -> None:
        if COMMANDS[name].group == "Move":
            await self.main.move(name)
        else:
            from tam.tui.flows.dispatch import dispatch  # dialogs are slow to import

            await dispatch(self.main, name)

    async def action_go_to(self, task_id: int) -> None:
        if self.screen is self.main:
            await self.main.go_to(task_id)

    async def on_event(self, event: events.Event) -> None:
        """Hold back what is typed while a dialog waits for its save, since it is meant for what comes next."""
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded and self._holds(event):
            self._typed_ahead.append(event)
        else:
            await super().on_event(event)

    def _holds(self, event: events.Key | events.Paste) -> bool:
        key = event.key if isinstance(event, events.Key) else None
        if self.state.saving and (key == "ctrl+c" or (key == "escape" and not self._typed_ahead)):
            self._drop_typed_ahead()
            return False
        return bool(self.state.saving or self._typed_ahead)

    async def action_after_save(self, saved: bool) -> None:
        """Pass on what was typed during a save, unless the save was refused."""
        if not saved:
            self._drop_typed_ahead()
        while self._typed_ahead and not self.state.saving:
            await super().on_event(self._typed_ahead.popleft())

    def _drop_typed_ahead(self) -> None:
        if self._typed_ahead:
            texts = (
                each.text if isinstance(each, events.Paste) else each.character or "" for each in self._typed_ahead
            )
            self.notify(f"Typed during the save, and not used: {' '.join(''.join(texts).split())}", severity="warning")
            self._typed_ahead.clear()

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show one message at a time, as plain text."""
        self.call_later(self.clear_notifications)  # in turn, after any that is still on its way
        seconds = timeout or (3 if severity == "information" else 8)
        super().notify(printable(clip(message, 500)), severity=severity, timeout=seconds, markup=False)

    def bell(self) -> None:
        """Ring the terminal, and note the fault if that is why it rings.

        Textual has no public hook for a fault, but rings while it handles one. Were it to stop, `run` would still
        fail safely, and only lack the cause.
        """
        if self.return_code:
            self.fault = self.fault or sys.exception()
        super().bell()

    def _fail(self, fault: Exception) -> None:
        self.fault = self.fault or fault
        self.exit(return_code=1)


def run(settings: Settings, caller: Caller, view: str | None, read_only: bool, remote: bool) -> None:
    """Run the app, and raise any fault as an error that is safe to show."""
    name = (view or VIEWS[0]).strip().lower()
    if name not in VIEWS:
        raise Invalid(f"unknown view '{clip(name, 60)}'; use one of {', '.join(VIEWS)}")
    app = Dashboard(State(Session(settings, caller), name, read_only, remote))
    with redirect_stderr(io.StringIO()):  # Textual's report of a fault shows local variables, a password among them
        app.run()
    if app.return_code:
        from tam.service.core.faults import as_internal_error

        fault = app.fault if isinstance(app.fault, Exception) else RuntimeError("the dashboard stopped")
        raise as_internal_error(fault, settings)
