"""The line at the bottom where a filter is typed. The view narrows with each key."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Label

from tam.tui.dialogs.base import BACK, Dialog, Text, key
from tam.tui.views.base import View


class Filter(Dialog):
    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    Filter { align: left bottom; background: $background 0%; }
    Filter Horizontal { height: 1; }
    Filter Label { background: $primary; color: $background; text-style: bold; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [key("enter,down,up,tab", "keep"), key(BACK, "clear")]

    def __init__(self, view: View) -> None:
        super().__init__("Filter")
        self.view = view
        self.input = Input(view.filter_text, select_on_focus=False, max_length=500, compact=True)

    def compose(self) -> ComposeResult:
        yield Text(lambda _: [((f" {self.view.filter_help}", "muted"),)])
        yield Horizontal(Label(" / "), self.input)

    def on_mount(self) -> None:
        self.set_focus(self.input)

    def on_input_changed(self) -> None:
        if self.is_active:
            self._apply(self.input.value)

    def _apply(self, text: str) -> None:
        self.view.filter_text = text.strip()
        self.dashboard.selection_moved()

    async def action_keep(self) -> None:
        await self.caught_up()
        self._apply(self.input.value)
        self.action_close()
        await self.dashboard.settled()

    def action_clear(self) -> None:
        self._apply("")
        self.action_close()
