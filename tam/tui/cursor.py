"""Moving through what is too long to show: a cursor in a list of rows, and scrolling in a widget."""

import sys
from collections.abc import Callable, Sequence
from typing import Generic

from textual.widget import Widget

from tam.service.queries.dashboard.window import Edge, Item, Key, Window
from tam.tui.lines import Line, fit

MOVES = ("up", "down", "page_up", "page_down", "first", "last")


def step_of(move: str, page: int) -> int:
    steps = dict(zip(MOVES, (-1, 1, -page, page, -sys.maxsize, sys.maxsize), strict=True))
    return steps.get(move, 0)


def scroll(widget: Widget, move: str) -> None:
    """Scroll one of Textual's containers by a move."""
    widget.scroll_relative(y=step_of(move, max(1, widget.size.height - 1)), animate=False, immediate=True)


class Cursor(Generic[Key, Item]):
    """The chosen row of a paged list. It moves at once among the loaded rows, and the next read centres them on it."""

    def __init__(self) -> None:
        self.window: Window[Key, Item] = Window()
        self.at = 0
        self.top = 0
        self.rows: list[int] = []  # the row on each line, as last drawn
        self.jump: Key | Edge | None = None  # a row that is not loaded yet
        self.cut_off = False  # whether there is more below the last line drawn

    @property
    def item(self) -> Item | None:
        return self.window.items[self.at] if self.window.items and not self.jump else None

    @property
    def anchor(self) -> Key | Edge:
        return self.jump or (self.window.keys[self.at] if self.window.keys else Edge.START)

    @property
    def at_top(self) -> bool:
        return not self.top and not self.window.more_before

    @property
    def page(self) -> int:
        return max(1, len(set(self.rows)) - 1)

    @property
    def behind(self) -> bool:
        """Whether the next move could need a row that is not loaded."""
        window, margin = self.window, self.page
        near_end = window.more_after and self.at + margin >= len(window.keys)
        return bool(self.jump or near_end or (window.more_before and self.at < margin))

    def show(self, window: Window[Key, Item]) -> None:
        """Take new rows. The list's top stays in sight if it was; otherwise the cursor keeps its line."""
        self.top = 0 if self.at_top and not window.more_before else max(0, window.at - (self.at - self.top))
        self.window, self.at, self.jump = window, window.at, None

    def move(self, move: str) -> None:
        if move == "first" and self.window.more_before:
            self.jump = Edge.START
        elif move == "last" and self.window.more_after:
            self.jump = Edge.END
        else:
            self.go(self.at + step_of(move, self.page))

    def go(self, row: int) -> None:
        self.at, self.jump = max(0, min(row, len(self.window.keys) - 1)), None

    def lines(self, height: int, draw: Callable[[Item, bool], Sequence[Line]]) -> list[Line]:
        """Scroll the cursor into sight and draw. `draw` is told whether its item is at the cursor."""
        items = self.window.items
        drawn: dict[int, Sequence[Line]] = {}

        def row(number: int) -> Sequence[Line]:
            if number not in drawn:
                drawn[number] = draw(items[number], number == self.at)
            return drawn[number]

        def highest_top(last: int, highest: int) -> int:
            top, room = last, height - len(row(last))
            while top > highest and (room := room - len(row(top - 1))) >= 0:
                top -= 1
            return top

        if not items:
            self.rows, self.cut_off = [], False
            return []
        self.top = end = highest_top(self.at, self.top)
        room = height
        while end < len(items) and room > 0:
            room -= len(row(end))
            end += 1
        if room > 0:
            self.top = highest_top(len(items) - 1, 0)
        self.rows = [each for each in range(self.top, end) for _ in row(each)][:height]
        self.cut_off = room < 0 or end < len(items) or self.window.more_after
        return [line for each in range(self.top, end) for line in row(each)][:height]

    @property
    def arrows(self) -> Line:
        return more_arrows(not self.at_top, self.cut_off)


def more_arrows(above: bool, below: bool) -> Line:
    return (("↑" * above + "↓" * below + " more", "muted"),) if above or below else ()


def list_row(line: Line, chosen: bool, width: int, ground: str = "") -> Line:
    """Put the cursor's mark or a space before a row, and fit it to the width."""
    return fit((("▌" if chosen else " ", "accent"), *line), width, "on:raised" if chosen else ground)
