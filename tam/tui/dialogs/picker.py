"""A list that narrows as one types: the command palette and the project switcher."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Input, OptionList

from tam.tui.backend import Backend
from tam.tui.cursor import step_of
from tam.tui.dialogs.base import BACK_HINT, Dialog, key, own_hint
from tam.tui.lines import BLANK, GAP, Line, said, spread
from tam.tui.text import Text, content
from tam.tui.threads import Job, job


class Option(NamedTuple):
    name: str  # it keeps the cursor when the list changes
    left: Line
    right: Line
    run: Callable[[], Awaitable[object]]


Finder = Callable[[str], Sequence[Option]]  # given what is typed


class Options(OptionList, can_focus=False):
    """Rows to choose from, moved through by the dialog's keys."""

    DEFAULT_CSS = "Options { overflow-y: scroll; text-wrap: nowrap; text-overflow: clip; }"

    def __init__(self) -> None:
        super().__init__(compact=True)

    def show(self, rows: Sequence[tuple[Line, Line]], width: int, chosen: int) -> None:
        """Replace the rows, each of which has a left and a right end."""
        lines = (spread((GAP, *left), (GAP, *right, GAP), width - 1) for left, right in rows)
        self.set_options([content([line], width, self.app.theme) for line in lines])
        self.highlighted = chosen if rows else None

    def move(self, move: str) -> None:
        if self.highlighted is not None:
            self.highlighted = max(0, min(self.option_count - 1, self.highlighted + step_of(move, self.size.height)))


class Picker(Dialog):
    """Offers what `known` gives at once, and what `find` gives on a reader's thread."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "pick"),
        key("up,ctrl+p,shift+tab", "move('up')"),
        key("down,ctrl+n,tab", "move('down')"),
        key("pageup", "move('page_up')"),
        key("pagedown", "move('page_down')"),
    ]

    def __init__(
        self, backend: Backend, heading: str, prompt: str, known: Finder, find: Finder, *, found_first: bool = False
    ) -> None:
        super().__init__(backend, heading)
        self._known, self._find, self._found_first = known, find, found_first
        self.input, self.list = Input(placeholder=prompt, compact=True), Options()
        self._options: Sequence[Option] = ()
        self._status = Text(self._status_lines)
        self._typed: str | None = None
        self._moved = False
        self._reader = backend.open_reader(self._job)

    def _status_lines(self, width: int) -> list[Line]:
        words = " Looking…" if self._reader.waiting_since else " Nothing matches"
        return [BLANK if self._options else said(words, "muted")]

    def parts(self) -> ComposeResult:
        self.list.styles.height = max(1, min(15, self.app.size.height - 7))
        yield from (self.input, self._status, self.list)

    def hints(self) -> list[Line]:
        return [own_hint("enter", "choose", "pick"), own_hint("↑ ↓", "move", "move('down')"), BACK_HINT]

    def on_mount(self) -> None:
        self.set_focus(self.input)
        self.on_input_changed()

    def on_unmount(self) -> None:
        self.backend.close_reader(self._reader)

    def on_input_changed(self) -> None:
        if self.input.value != self._typed:
            self._typed, self._moved = self.input.value, False
            self._reader.ask()
            if not self._found_first:
                self._show(())

    def _job(self) -> Job:
        typed = self.input.value.strip()
        return job(lambda: self._find(typed), self._show, lambda error: self.show_error(error.message))

    @property
    def _chosen(self) -> Option | None:
        return None if self.list.highlighted is None else self._options[self.list.highlighted]

    def _show(self, found: Sequence[Option]) -> None:
        known, kept = self._known(self.input.value.strip()), self._chosen if self._moved else None
        self._options = [*found, *known] if self._found_first else [*known, *found]
        chosen = next((row for row, option in enumerate(self._options) if kept and option.name == kept.name), 0)
        self.list.show([(each.left, each.right) for each in self._options], min(72, self.app.size.width - 4), chosen)
        self._status.repaint()

    async def action_move(self, move: str) -> None:
        self._moved = True
        self.list.move(move)

    def on_option_list_option_selected(self) -> None:
        self._moved = True
        self.app.call_later(self.action_pick)

    async def action_pick(self) -> None:
        await self.caught_up()
        self.on_input_changed()
        await self.backend.settled()
        if (option := self._chosen) and self.is_active and not (self._found_first and self._reader.waiting_since):
            self.action_close()
            await option.run()
