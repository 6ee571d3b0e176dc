"""The project's timeline as it happens."""

from tam.service.dashboard.activity import Entry, Trail
from tam.service.dashboard.window import END, Window
from tam.tui.chrome import command_hint
from tam.tui.lines import GAP, Line, fit, spread
from tam.tui.views.base import ListView, Read, marked
from tam.tui.words import STATE_LOOKS, agent_label, clock, event_label, event_words


class Activity(ListView[Entry]):
    """While it follows the end nothing is selected, so a key cannot act on a row that has just arrived."""

    filter_help = "@agent  #12  actions: claim progress submit reject done comment heartbeat …"

    def __init__(self) -> None:
        super().__init__()
        self.following = True
        self._trail = Trail(self.search)

    @property
    def selected(self) -> int | None:
        entry = self.cursor.item
        return entry.event.task_id if entry and not self.following else None

    def reader(self) -> Read:
        if self._trail.search != self.search:
            self._trail, self.following = Trail(self.search), True
        trail, anchor, reach = self._trail, END if self.following else self.cursor.anchor, self.reach
        return lambda tx, project: trail.read(tx, project, anchor, reach)

    def show(self, data: Window[Entry]) -> None:
        self.cursor.show(data)

    def move(self, move: str) -> None:
        cursor = self.cursor
        at_end = not cursor.window.more_after and cursor.at >= len(cursor.window.keys) - 1
        if move == "last" or (at_end and move in ("down", "page_down")):
            self.following = True
        elif move in ("up", "down", "page_up", "page_down", "first"):
            if not (self.following and move == "up"):
                cursor.move(move)
            self.following = False

    def choose(self, row: int) -> None:
        super().choose(row)
        self.following = False

    def hints(self) -> list[Line]:
        return [command_hint("up", "scroll back") if self.following else command_hint("last", "follow")]

    def content(self, width: int, height: int) -> list[Line]:
        if not self.cursor.window.items:
            return self.nothing("Nothing has happened yet", width, height)
        now, columns = self.dashboard.now, Columns(self.cursor.window, width)

        def draw(entry: Entry, at_cursor: bool) -> list[Line]:
            line, under = marked(columns.line(entry, now), at_cursor and not self.following)
            return [fit(line, width, under)]

        mode = (("● following ", "green"),) if self.following else (("paused · G follows ", "amber @last"),)
        return [spread((GAP, *columns.heading()), mode, width), *self.cursor.lines(height - 1, draw)]


class Columns:
    def __init__(self, window: Window[Entry], width: int) -> None:
        self.agent = min(max(8, width // 7), max((len(entry.event.actor) + 1 for entry in window.items), default=0))
        self.agent = max(6, self.agent)
        self.task = min(56, max(10, (width - self.agent - 24) * 9 // 20))

    def heading(self) -> Line:
        names = (("TIME", 9), ("AGENT", self.agent + 1), ("ACTION", 13), ("TASK", self.task + 1), ("NOTE", 4))
        return tuple((name.ljust(width), "bold muted") for name, width in names)

    def line(self, entry: Entry, now: float) -> Line:
        event = entry.event
        mark, tone = STATE_LOOKS.get(event.to_state or "", ("·", "muted"))
        task = ((mark, tone), (f" #{event.task_id} ", "muted"), (entry.title, ""))
        return (
            (clock(event.created, now) + " ", "muted"),
            *fit([agent_label(event.actor)], self.agent),
            GAP,
            *fit([event_label(event)], 13),
            *fit(task, self.task),
            GAP,
            (event_words(event)[:400], "muted" if event.event == "progress" else ""),
        )
