"""What every dialog has: a titled box, a place for an error, and its keys along the bottom."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.geometry import Size
from textual.screen import ModalScreen

from tam.errors import TamError
from tam.text import clip
from tam.tui.canvas import Canvas
from tam.tui.chrome import hints_that_fit
from tam.tui.commands import COMMANDS
from tam.tui.cursor import MOVES, Scroll
from tam.tui.lines import BLANK, Line, wrap

if TYPE_CHECKING:
    from tam.tui.app import Dashboard

Draw = Callable[[int], Sequence[Line]]  # given the width
BACK = "escape,ctrl+c"


def key(keys: str, action: str) -> Binding:
    """With priority, so that each key is dealt with before the next is read."""
    return Binding(keys, action, priority=True)


class Text(Canvas):
    """As tall as its lines, up to the room that there is; the rest scrolls."""

    DEFAULT_CSS = "Text { height: auto; }"
    ground = "on:panel"

    def __init__(self, lines: Draw) -> None:
        super().__init__()
        self.lines, self.scroll = lines, Scroll()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines(width)) if width else 0

    def draw(self, width: int, height: int) -> Sequence[Line]:
        return self.scroll.lines(self.lines(width), height)

    def update(self) -> None:
        self.repaint()
        self.refresh(layout=True)

    def wheeled(self, x: int, step: int) -> None:
        self.scroll.wheel(step)
        self.repaint()


class Dialog(ModalScreen[None]):
    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog > #box {
        width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1; margin-top: 1;
        background: $surface; border: round $primary; border-title-style: bold;
    }
    Dialog #foot { dock: bottom; }
    Dialog Input, Dialog TextArea { width: 1fr; min-width: 6; background: $background; padding: 0 1 !important; }
    Dialog .input--placeholder, Dialog .text-area--placeholder { color: $text-muted; }
    Dialog Input:focus, Dialog TextArea:focus { background: $panel; background-tint: $panel 0%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [key(BACK, "close")]

    def __init__(self, heading: str) -> None:
        """`heading` is read as markup, so it is never a user's text."""
        super().__init__()
        self.heading = heading
        self.error: str | None = None
        self.saving = False
        self.foot = Text(self._foot)
        self.foot.id = "foot"

    @property
    def dashboard(self) -> "Dashboard":
        return cast("Dashboard", self.app)

    def parts(self) -> ComposeResult:
        raise NotImplementedError

    def hints(self) -> list[Line]:
        """Each one's target is an action of this dialog."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = self.heading
            yield from self.parts()
            yield self.foot

    def _foot(self, width: int) -> list[Line]:
        error = wrap(f"▲ {self.error}", width, "bold red", 6) if self.error else []
        return [*[BLANK] * (self.app.size.height > 15), *error, hints_that_fit(self.hints(), width)]

    def show_error(self, words: str) -> None:
        self.error = clip(self.dashboard.session.settings.without_password(words), 1000)
        self.foot.update()

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

    async def on_canvas_clicked(self, event: Canvas.Clicked) -> None:
        event.stop()
        if not event.target.startswith("#"):
            self.app.call_later(self.app.run_action, event.target, self)

    async def caught_up(self) -> None:
        """Wait until the focused field has taken the keys that came before."""
        taken = asyncio.Event()
        if self.focused and self.focused.call_later(taken.set):
            with suppress(TimeoutError):  # the field may be removed meanwhile
                await asyncio.wait_for(taken.wait(), 5)

    async def save(self, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        """Close if it goes through; otherwise stay open, as it is, with the reason."""
        if self.saving:
            return
        app, self.saving = self.dashboard, True

        def saved(data: Any) -> None:
            self.action_close()
            done(data)

        def refused(error: TamError) -> None:
            self.saving = False
            if self in app.screen_stack:
                self.show_error(error.message)
            else:
                app.tell(error.message, wrong=True)

        app.write(work, saved, refused)
        await app.settled()


class PageDialog(Dialog):
    """Lines to read, which the usual keys scroll."""

    DEFAULT_CSS = "PageDialog > #box { width: 104; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(key(",".join(COMMANDS[move].keys), f"move('{move}')") for move in MOVES),
        key("q", "close"),
    ]

    def __init__(self, heading: str, lines: Draw) -> None:
        super().__init__(heading)
        self.page = Text(lines)

    def parts(self) -> ComposeResult:
        self._fit_page()
        yield self.page

    def show_error(self, words: str) -> None:
        super().show_error(words)
        self._fit_page()

    def on_resize(self) -> None:
        self._fit_page()
        self.call_after_refresh(self.foot.repaint)

    def _fit_page(self) -> None:
        foot = len(self._foot(min(100, self.app.size.width - 4)))
        self.page.styles.max_height = max(1, self.app.size.height - 3 - foot)

    def action_move(self, move: str) -> None:
        self.page.scroll.move(move)
        self.page.repaint()
        self.foot.repaint()
