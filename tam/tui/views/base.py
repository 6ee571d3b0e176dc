"""What every view has: something to read, a selection, a filter, and words for when there is nothing to show."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from textual.message import Message

from tam.service import Session
from tam.service.queries.dashboard.search import Search, parse_search
from tam.service.queries.dashboard.window import Item, Key
from tam.service.queries.runs import RunReply
from tam.tui.canvas import Canvas
from tam.tui.commands import command_hint
from tam.tui.cursor import Cursor
from tam.tui.lines import BLANK, Line, centred, wrap
from tam.tui.state import State
from tam.tui.threads import Callback

T = TypeVar("T")
Read = Callable[[Session], Callback]  # it runs on a reader's thread, and gives what shows its result


def reading(read: Callable[[Session], T], show: Callable[[T], None]) -> Read:
    return lambda session: partial(show, read(session))


class View(Canvas):
    """One of the main screen's views."""

    detail_from = 10_000  # the screen's width from which the task is shown beside the view
    strip_from = 10_000  # failing that, its height from which the task is shown below
    shows_any_task = False
    filter_help = "text  #12  @agent  +tag  p1  is:blocked  is:ready"

    class Moved(Message):
        """The mouse changed the selection, and perhaps opened the task."""

        def __init__(self, opened: bool = False) -> None:
            super().__init__()
            self.opened = opened

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.filter_text = ""
        self.loaded = False
        self.sought: int | None = None  # the task to select, until the next read has found it

    @property
    def search(self) -> Search:
        return parse_search(self.filter_text)

    @property
    def selected(self) -> int | None:
        return None

    @property
    def run(self) -> RunReply | None:
        return None

    @property
    def behind(self) -> bool:
        """Whether a move should wait for the read that is under way."""
        return not self.loaded or self.sought is not None

    def reader(self) -> Read:
        """Say what to read. The read must not look at the view, which may have moved on by then."""
        raise NotImplementedError

    def move(self, move: str) -> None:
        raise NotImplementedError

    def content(self, width: int, height: int) -> Sequence[Line]:
        raise NotImplementedError

    def reveal(self, task_id: int) -> bool:
        """Select a task, if this view can show any task."""
        if self.shows_any_task:
            self.sought = task_id
        return self.shows_any_task

    def hints(self) -> list[Line]:
        return []

    def draw(self, width: int, height: int) -> Sequence[Line]:
        state = self.state
        if state.no_project is not None:
            steps = [command_hint("projects", "choose a project" if state.read_only else "choose or make a project")]
            commands = {"tam init": "in your repository, ties it to a project", "tam demo": "shows agents at work"}
            return _welcome(state.no_project, steps, commands, width, height)
        if state.summary is None or not self.loaded:
            return centred(wrap(state.trouble or "", min(70, width - 2), "red"), width, height)
        if state.summary.total:
            return self.content(width, height)
        steps = [] if state.read_only else [command_hint("new", "add the first task")]
        commands = {
            "tam setup": "connects your coding agent",
            "tam plan FILE": "adds a whole plan",
            "tam import": "brings tasks from another tracker",
            "tam demo": "shows agents at work",
        }
        return _welcome("No tasks yet", [*steps, command_hint("help", "see every key")], commands, width, height)

    def nothing(self, words: str, width: int, height: int) -> list[Line]:
        """Say why there are no rows: the filter, or else `words`."""
        if self.filter_text:
            return centred([(("Nothing matches the filter", "bold"),), command_hint("back", "clear it")], width, height)
        return centred(wrap(words, min(60, width - 2), "muted"), width, height)


def _welcome(title: str, steps: list[Line], commands: dict[str, str], width: int, height: int) -> list[Line]:
    column = max(map(len, commands)) + 2
    shell = [((command.ljust(column), "cyan"), (words, "muted")) for command, words in commands.items()]
    lines = [*wrap(title, min(60, width - 2), "bold"), BLANK, *steps, BLANK, (("Or, in a shell:", "muted"),), *shell]
    return centred(lines, width, height)


class ListView(View, Generic[Key, Item]):
    """A view that is one paged list."""

    heading_lines = 2  # the frame and the names of the columns

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.cursor: Cursor[Key, Item] = Cursor()

    @property
    def reach(self) -> int:
        """How many rows to read on each side of the cursor."""
        return self.app.size.height + 10

    @property
    def behind(self) -> bool:
        return super().behind or self.cursor.behind

    def move(self, move: str) -> None:
        self.cursor.move(move)

    def choose(self, number: int) -> None:
        self.cursor.go(number)

    def clicked(self, x: int, y: int, twice: bool) -> None:
        if 0 <= y - self.heading_lines < len(self.cursor.rows):
            self.choose(self.cursor.rows[y - self.heading_lines])
            self.post_message(self.Moved(opened=twice))

    def wheeled(self, x: int, step: int) -> None:
        self.move("down" if step > 0 else "up")
        self.post_message(self.Moved())


def stepped(ranges: Sequence[str], shown: str, move: str) -> str | None:
    """The range of time that a move chooses, if it chooses one."""
    step = {"shorter": -1, "longer": 1}.get(move)
    return ranges[max(0, min(len(ranges) - 1, ranges.index(shown) + step))] if step else None


def title(words: str) -> Line:
    return ((words, "bold accent"),)
