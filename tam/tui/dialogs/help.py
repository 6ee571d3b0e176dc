"""Every key, and what the marks mean."""

from itertools import groupby, zip_longest
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from tam.labels import NEEDS_YOU
from tam.rules import MEANING
from tam.tui.backend import Backend
from tam.tui.commands import COMMANDS, VIEWS, Command, key_name
from tam.tui.dialogs.base import MOVING, Dialog, key
from tam.tui.labels import state_label
from tam.tui.lines import BLANK, Line, fit, wrap
from tam.tui.sections import section
from tam.tui.state import State
from tam.tui.text import Draw, Text

_GROUPS = ("Look", "App", "Move", "Act", "Edit", "Runs")
_IN_REVIEW = {
    "a n r": "Accept; accept with a note; reject",
    "c enter": "Comment on the line or the file. Comments go with the decision.",
    "] [ f": "Next file; last file; find one",
    "J K": "Next hunk; last hunk",
    "← →": "Page through a very long line",
    "v": "What changed since the last review, or the whole change",
    "e s": "Open your editor, or a shell, on the work. What you change is kept.",
    "i tab": "The task and its history, or the diff",
}


class Help(Dialog):
    """Shows the lines of `main_help` or of `review_help`."""

    BINDINGS: ClassVar[list[BindingType]] = [*MOVING, key("?,enter,q", "close")]

    def __init__(self, backend: Backend, draw: Draw) -> None:
        super().__init__(backend, "Help", "-wide")
        self._page = Text(draw)

    def parts(self) -> ComposeResult:
        yield self._page


def _key(keys: str, words: str) -> Line:
    return ((keys.ljust(10), "bold accent"), (words, ""))


def review_help(width: int) -> list[Line]:
    return [_key(keys, words) for keys, words in _IN_REVIEW.items()]


def main_help(state: State, filter_help: str, width: int) -> list[Line]:
    column = (width - 2) // 2 if width >= 72 else width
    commands = [command for command in COMMANDS.values() if command.keys and state.permits(command)]
    commands = [command for command in commands if command.name not in VIEWS]
    commands.append(Command("views", (f"1-{len(VIEWS)}",), "Go to a view", "Look"))
    commands.sort(key=lambda command: _GROUPS.index(command.group))
    sides: list[list[Line]] = [[], []]
    for group, members in groupby(commands, lambda command: command.group):
        rows = [_key(" ".join(map(key_name, each.keys)), each.words) for each in members]
        sides[group in ("Act", "Edit", "Runs")] += section(group, rows, column)
    if column < width:
        lines = [(*fit(left, column + 2), *right) for left, right in zip_longest(*sides, fillvalue=BLANK)]
    else:
        lines = sides[0] + sides[1]
    marks = [(*fit([state_label(name)], 15), (meaning, "")) for name, meaning in MEANING.items()]
    marks.append((*fit([(f"{NEEDS_YOU} needs you", "amber")], 15), ("Nothing moves until a person decides", "")))
    mouse = "Click to select and twice to open. Tabs, links and the keys in the bottom bar can be clicked too."
    mouse += " Drag over a task's text to select it."
    return [
        *lines[1:],
        *section("Filter in this view", wrap(filter_help, width, "cyan"), width),
        *section("Marks", marks, width),
        *section("Mouse", wrap(mouse, width), width),
    ]
