"""The project's timeline as it happens."""

from collections.abc import Sequence

from tam.service.queries.dashboard.activity import Entry, EventFeed
from tam.service.queries.dashboard.window import Edge, Window
from tam.tui.commands import command_action, command_hint
from tam.tui.cursor import MOVES, list_row
from tam.tui.labels import STATE_LOOKS, actor_label, clock, event_label, event_words, task_label
from tam.tui.lines import GAP, Line, Span, fit, framed, inside, joined, sized, width_of
from tam.tui.state import State
from tam.tui.views.base import ListView, Read, reading, title


class Activity(ListView[int, Entry]):
    """The event feed. While it follows the end nothing is selected, so a key cannot act on a new row."""

    filter_help = "@agent  #12  actions: claim progress submit reject done comment heartbeat …"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.following = True
        self._feed = EventFeed(self.search)

    @property
    def selected(self) -> int | None:
        entry = self.cursor.item
        return entry.event.task_id if entry and not self.following else None

    def reader(self) -> Read:
        if self._feed.search != self.search:
            self._feed, self.following = EventFeed(self.search), True
        feed, anchor, reach = self._feed, Edge.END if self.following else self.cursor.anchor, self.reach
        return reading(lambda session: feed.read(session, anchor, reach), self.cursor.show)

    def move(self, move: str) -> None:
        cursor = self.cursor
        at_end = not cursor.window.more_after and cursor.at >= len(cursor.window.keys) - 1
        if move == "last" or (at_end and move in ("down", "page_down")):
            self.following = True
        elif move in MOVES:
            if not (self.following and move == "up"):
                cursor.move(move)
            self.following = False

    def choose(self, number: int) -> None:
        super().choose(number)
        self.following = False

    def hints(self) -> list[Line]:
        return [command_hint("up", "scroll back") if self.following else command_hint("last", "follow")]

    def content(self, width: int, height: int) -> list[Line]:
        if not self.cursor.window.items:
            return self.nothing("Nothing has happened yet", width, height)
        now, columns = self.state.now, Columns(self.cursor.window, inside(width))

        def draw(entry: Entry, at_cursor: bool) -> list[Line]:
            return [list_row(columns.line(entry, now), at_cursor and not self.following, inside(width))]

        mode = ("● following", "green") if self.following else ("paused · G follows", "amber", command_action("last"))
        rows = sized([(GAP, *columns.heading()), *self.cursor.lines(height - 3, draw)], height - 2)
        return framed(rows, width, title("Activity"), legend=(mode,), arrows=self.cursor.arrows)


class Columns:
    """Lays events out in columns. On a narrow screen the note goes, and then the time."""

    def __init__(self, window: Window[int, Entry], width: int) -> None:
        longest = max((width_of([actor_label(entry.event)]) for entry in window.items), default=0)
        time, agent, action = 9 * (width >= 50), max(5, min(longest, width // 5)) + 1, 13 if width >= 50 else 10
        rest = max(1, width - time - agent - action)
        task = min(48, rest // 2) if rest >= 36 else rest
        self.widths = {"TIME": time, "AGENT": agent, "ACTION": action, "TASK": task, "NOTE": rest - task}

    def heading(self) -> Line:
        return self._row(*([(name, "bold muted")] for name in self.widths))

    def line(self, entry: Entry, now: float) -> Line:
        event = entry.event
        mark = STATE_LOOKS[event.to_state] if event.to_state else ("·", "muted")
        return self._row(
            [(clock(event.created, now), "muted")],
            [actor_label(event, self.widths["AGENT"] - 1)],
            [event_label(event)],
            [mark, GAP, *task_label(event.task_id, entry.title)],
            [(event_words(event), "muted" if event.event == "progress" else "")],
        )

    def _row(self, *cells: Sequence[Span]) -> Line:
        return joined(fit(cell, width - 1) for cell, width in zip(cells, self.widths.values(), strict=True))
