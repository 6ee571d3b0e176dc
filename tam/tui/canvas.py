"""The one kind of widget that the views are made of: it draws lines, and sends only those that changed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.color import Color
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from tam.tui.lines import Line, fit, sized
from tam.tui.theme import PALETTES, style_of

if TYPE_CHECKING:
    from tam.tui.app import Dashboard


class Canvas(Widget):
    ALLOW_SELECT = False
    ground = ""  # a tone beneath every span's own

    class Clicked(Message):
        """A span whose tone has the word `@target`."""

        def __init__(self, target: str) -> None:
            super().__init__()
            self.target = target

    def __init__(self) -> None:
        super().__init__()
        self._lines: list[Line] = []
        self._strips: dict[int, Strip] = {}
        self._drawn_for: tuple[Any, ...] = ()

    @property
    def dashboard(self) -> "Dashboard":
        return cast("Dashboard", self.app)

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """From what is already in memory: no query runs here."""
        raise NotImplementedError

    def repaint(self) -> None:
        if self.display and self._drawn_for and (changed := self._redraw()):
            self.refresh(*(Region(0, y, self._drawn_for[0], 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != (*self.size, self.app.theme):
            self._redraw()
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        if y not in self._strips:
            width, _, theme = self._drawn_for
            line = fit(self._lines[y] if y < len(self._lines) else (), width, self.ground)
            strip = Strip([Segment(text, style_of(theme, tone)) for text, tone in line if text], width)
            if self.app.no_color:
                for line_filter in self.get_line_filters():
                    strip = strip.apply_filter(line_filter, Color.parse(PALETTES[theme]["base"]))
            self._strips[y] = strip
        return self._strips[y]

    def _redraw(self) -> list[int]:
        width, height = self.size
        drawn_for = (width, height, self.app.theme)
        if drawn_for != self._drawn_for:
            self._lines, self._strips, self._drawn_for = [], {}, drawn_for
        before, self._lines = self._lines, sized(self.draw(width, height) if width and height else (), height)
        changed = [y for y, line in enumerate(self._lines) if not before or line != before[y]]
        for y in changed:
            self._strips.pop(y, None)
        return changed

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for text, tone in fit(self._lines[event.y] if 0 <= event.y < len(self._lines) else (), self.size.width):
            x -= cell_len(text)
            if x < 0:
                if "@" in tone:
                    self.post_message(self.Clicked(tone.rpartition("@")[2].split()[0]))
                    return
                break
        self.clicked(event.x, event.y, event.chain > 1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.wheeled(event.x, 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.wheeled(event.x, -1)

    def clicked(self, x: int, y: int, twice: bool) -> None: ...

    def wheeled(self, x: int, step: int) -> None: ...
