"""The board: four lanes of cards."""

from tam.engine.task import TaskRow
from tam.service.queries.dashboard.effort import Effort
from tam.service.queries.dashboard.lanes import LANES, MOST_COUNTED, CardKey, Lanes, read_lanes
from tam.service.queries.dashboard.window import Edge
from tam.tui.commands import command_action
from tam.tui.cursor import Cursor
from tam.tui.lines import GAP, Line, beside, fit, sized, spread
from tam.tui.state import State
from tam.tui.views.base import Read, View, reading
from tam.tui.views.cards import card

_LANE_TONES = ("accent", "amber", "violet", "green")
_WHEN_EMPTY = ("Nothing to do", "No one at work", "Nothing to review", "Nothing done yet")
_NARROWEST_LANE = 19


class Board(View):
    detail_from = 120
    strip_from = 20
    shows_any_task = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.cursors: list[Cursor[CardKey, TaskRow]] = [Cursor() for _ in LANES]
        self.totals = [0] * len(LANES)
        self.efforts: dict[int, Effort] = {}
        self.lane = 0
        self._first_lane = 0
        self._lane_at: list[int] = []  # by cell
        self._heading_lines = 1

    @property
    def selected(self) -> int | None:
        task = self.cursors[self.lane].item
        return self.sought or (task.id if task else None)

    @property
    def behind(self) -> bool:
        return super().behind or self.cursors[self.lane].behind

    def reader(self) -> Read:
        search, selected, reach = self.search, self.selected, self.app.size.height // 3 + 4
        anchors = [
            Edge.START if cursor.at_top and lane != self.lane else cursor.anchor
            for lane, cursor in enumerate(self.cursors)
        ]
        return reading(lambda session: read_lanes(session, search, anchors, selected, reach), self.show)

    def show(self, data: Lanes) -> None:
        for cursor, window in zip(self.cursors, data.windows, strict=True):
            cursor.show(window)
        self.totals, self.efforts, self.sought = data.totals, data.efforts, None
        if data.followed_to is not None:
            self.lane = data.followed_to
        elif not self.totals[self.lane]:
            self.lane = next((lane for lane, total in enumerate(self.totals) if total), 0)

    def move(self, move: str) -> None:
        self.sought = None
        if move in ("left", "right"):
            lanes = range(self.lane - 1, -1, -1) if move == "left" else range(self.lane + 1, len(LANES))
            here = self.cursors[self.lane]
            if (lane := next((lane for lane in lanes if self.totals[lane]), None)) is not None:
                self._enter(lane, here.rows.index(here.at) + 1 if here.at in here.rows else 0)
        else:
            self.cursors[self.lane].move(move)

    def _enter(self, lane: int, line: int) -> None:
        cursor = self.cursors[lane]
        self.lane, self.sought = lane, None
        cursor.go(cursor.rows[max(0, min(line, len(cursor.rows) - 1))] if cursor.rows else cursor.top)

    def clicked(self, x: int, y: int, twice: bool) -> None:
        if x < len(self._lane_at) and self.totals[self._lane_at[x]]:
            self._enter(self._lane_at[x], y - self._heading_lines)
            self.post_message(self.Moved(opened=twice))

    def wheeled(self, x: int, step: int) -> None:
        if x >= len(self._lane_at):
            return
        cursor = self.cursors[self._lane_at[x]]
        if self._lane_at[x] == self.lane:
            self.move("down" if step > 0 else "up")
        elif step < 0 or cursor.cut_off:
            cursor.go(cursor.top + step)
            cursor.top = cursor.at
        self.post_message(self.Moved())

    def content(self, width: int, height: int) -> list[Line]:
        self._lane_at = []
        if not any(self.totals):
            return self.nothing("", width, height)
        count = max(1, min(len(LANES), width // _NARROWEST_LANE))
        self._first_lane = max(min(self._first_lane, self.lane, len(LANES) - count), self.lane - count + 1)
        self._heading_lines = 2 if height >= 18 else 1
        margin = int(width > 80)
        blocks: list[list[Line]] = [[(GAP,) * margin] * height]
        lane_width = (width + 1 - margin) // count
        for lane in range(self._first_lane, self._first_lane + count):
            self._lane_at += [lane] * lane_width
            blocks.append([(*line, GAP) for line in self._lane(lane, lane_width - 1, height, count)])
        return [line[:-1] for line in beside(*blocks)]

    def _lane(self, lane: int, width: int, height: int, lanes_shown: int) -> list[Line]:
        cursor, tone = self.cursors[lane], _LANE_TONES[lane]

        def draw(task: TaskRow, at_cursor: bool) -> list[Line]:
            chosen = at_cursor and lane == self.lane
            return card(task, self.state, self.efforts.get(task.id), chosen, width, roomy=height >= 26)

        blank = fit((), width)
        cards = cursor.lines(height - self._heading_lines, draw)
        if not cards and not self.filter_text:
            cards = [blank, fit([(_WHEN_EMPTY[lane].center(width), "muted")], width)]
        total = f"{self.totals[lane]:,}" + "+" * (bool(self.filter_text) and self.totals[lane] >= MOST_COUNTED)
        before = ("‹", "bold", command_action("left")) if lane == self._first_lane > 0 else GAP
        last_lane = self._first_lane + lanes_shown - 1
        after = ("›", "bold", command_action("right")) if lane == last_lane < len(LANES) - 1 else GAP
        more = ("↑" * (not cursor.at_top) + "↓" * cursor.cut_off, "muted")
        heading = spread([before, (LANES[lane], f"bold {tone}"), (f" {total}", "bold")], [more, after], width)
        return sized([heading, *[(("▔" * width, tone),)] * (self._heading_lines - 1), *cards], height, blank)
