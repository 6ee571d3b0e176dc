"""What every dialog has: a titled box that scrolls, a place for an error, and its keys along the bottom."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget

from tam.errors import TamError
from tam.labels import NEEDS_YOU
from tam.text import clip
from tam.tui.backend import Backend
from tam.tui.commands import COMMANDS, command_action
from tam.tui.cursor import MOVES, scroll
from tam.tui.lines import BLANK, Line, hint, hints_that_fit, wrap
from tam.tui.text import Text

T = TypeVar("T")
BACK = "escape,ctrl+c"


def key(keys: str, action: str) -> Binding:
    """Bind keys with priority, so that each is dealt with before the next is read."""
    return Binding(keys, action, priority=True)


def own_hint(keys: str, words: str, action: str) -> Line:
    """Show a key of the dialog in front."""
    return hint(keys, words, f"screen.{action}")


BACK_HINT = own_hint("esc", "back", "close")
MOVING = [key(",".join(COMMANDS[move].keys), f"move('{move}')") for move in MOVES]


class Dialog(ModalScreen[None]):
    """A box in front of the main screen. Its `heading` is read as markup, so it is never a user's text."""

    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog > #box {
        width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1; margin-top: 1;
        background: $surface; border: round $primary; border-title-style: bold;
    }
    Dialog.-wide > #box { width: 104; }
    Dialog #body { height: auto; }
    Dialog #foot { dock: bottom; }
    Dialog Input, Dialog TextArea { width: 1fr; min-width: 6; background: $background; padding: 0 1 !important; }
    Dialog .input--placeholder, Dialog .text-area--placeholder { color: $text-muted; }
    Dialog Input:focus, Dialog TextArea:focus { background: $panel; background-tint: $panel 0%; }
    Dialog OptionList { padding: 0; background: $surface; background-tint: $surface 0%; }
    Dialog OptionList > .option-list--option-highlighted { background: $panel; text-style: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [key("ctrl+c", "copy_text"), key(BACK, "close")]

    def __init__(self, backend: Backend, heading: str, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.backend, self.state, self.heading = backend, backend.state, heading
        self.error: str | None = None
        self.is_slow = False  # its save starts a program, and must not hold other writes up
        self.body = VerticalScroll(id="body", can_focus=False)
        self.foot = Text(self._foot, "foot")

    def parts(self) -> ComposeResult:
        """Give the widgets of the part that scrolls."""
        raise NotImplementedError

    def fixed_parts(self) -> ComposeResult:
        """Give the widgets below that, which do not scroll."""
        yield from ()

    def hints(self) -> list[Line]:
        return [BACK_HINT]

    def compose(self) -> ComposeResult:
        self.fit_body()
        with Vertical(id="box") as box:
            box.border_title = self.heading
            with self.body:
                yield from self.parts()
            yield from self.fixed_parts()
            yield self.foot

    def _foot(self, width: int) -> list[Line]:
        error = wrap(f"{NEEDS_YOU} {self.error}", width, "bold red", 6) if self.error else []
        hints = [(("Starting…", "amber"),), BACK_HINT] if self.is_slow and self.state.saving else self.hints()
        is_roomy = self.app.size.height > 15 and not self.has_class("-code")
        return [*[BLANK] * is_roomy, *error, hints_that_fit(hints, width)]

    def fit_body(self) -> None:
        width, height = self.app.size
        self.body.styles.max_height = max(1, height - 3 - len(self._foot(min(72, width - 4))))

    def on_resize(self) -> None:
        self.fit_body()

    def show_error(self, words: str | None) -> None:
        self.error = words and clip(words, 1000)
        self.foot.repaint()
        self.fit_body()

    def action_close(self) -> None:
        if self.is_active:
            self.state.saving = False
            self.dismiss()
            # A cache in Textual keeps what a widget has drawn long after the widget is gone. Refreshing drops that.
            bars = [widget.vertical_scrollbar for widget in self.query(Widget) if widget.show_vertical_scrollbar]
            for widget in (self, *self.query(Widget), *bars):
                widget.refresh()

    async def action_leave_for(self, name: str) -> None:
        """Close, and run one of the main screen's commands."""
        self.action_close()
        await self.app.run_action(command_action(name))

    async def action_move(self, move: str) -> None:
        scroll(self.body, move)

    async def caught_up(self) -> None:
        """Wait until the focused field has taken the keys that came before."""
        taken = asyncio.Event()
        if self.focused and self.focused.call_later(taken.set):
            with suppress(TimeoutError):  # the field may be removed meanwhile
                await asyncio.wait_for(taken.wait(), 5)

    async def save(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Write, and close if it goes through. Otherwise stay open, as it is, with the reason."""
        app = self.app

        def finish(saved: bool) -> None:
            if self.is_active:
                self.state.saving = False
                app.call_later(app.run_action, f"after_save({saved})")

        def saved(result: T) -> None:
            finish(True)
            self.action_close()
            done(result)

        def refused(error: TamError) -> None:
            finish(False)
            self.show_error(error.message) if self in app.screen_stack else self.backend.report(error)

        if not self.state.saving:
            self.state.saving = True
            (self.backend.in_background if self.is_slow else self.backend.write)(work, saved, refused)
            self.foot.repaint()
            await self.backend.settled()
