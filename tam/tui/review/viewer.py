"""The two paged lists of a review: the rows of the diff, and its files."""

from functools import lru_cache

from rich.cells import chop_cells
from textual.message import Message

from tam.git.diffs import FileChange
from tam.service.queries.dashboard.window import Window
from tam.text import one_line
from tam.tui.backend import Backend
from tam.tui.canvas import Canvas
from tam.tui.cursor import Cursor, list_row
from tam.tui.line_comments import Comments, Place
from tam.tui.lines import GAP, Line, centred, fit, indented, inset, merged, spread, width_of, wrap
from tam.tui.review.diff import Diff, Row, RowKey
from tam.tui.threads import Job, job

_MOST_WRAPPED = 6  # lines for one row; the arrows page through the rest
_STATUS_TONES = {"A": "green", "D": "red", "R": "cyan"}
_LOOKS = {"+": ("green", "on:added"), "-": ("red", "on:removed"), " ": ("muted", "")}


def file_name(file: FileChange, most: int = 1000) -> Line:
    """Label a file. A long path loses its start."""
    path = file.path if len(file.path) <= most else "…" + file.path[len(file.path) - max(1, most - 1) :]
    return ((file.status, f"bold {_STATUS_TONES.get(file.status, 'amber')}"), GAP, (path, ""))


def line_counts(added: int | None, removed: int | None) -> Line:
    if added is None or removed is None:
        return (("binary", "muted"),)
    return ((f"+{added:,}", "green" if added else "muted"), (f" −{removed:,}", "red" if removed else "muted"))


class DiffViewer(Canvas):
    """Shows a diff around a cursor, below the heading of the file that is at the top."""

    class Moved(Message):
        """The cursor may be in another file."""

    def __init__(self, backend: Backend, comments: Comments) -> None:
        super().__init__()
        self.backend, self.comments = backend, comments
        self.diff: Diff | None = None
        self.words = "Reading the change…"  # while there are no rows
        self.cursor: Cursor[RowKey, Row] = Cursor()
        self._hunk_step: bool | None = None  # forward, if the next read should go to a hunk
        self._highlight = False
        self._page = 0  # of long lines
        self._reader = backend.open_reader(self._job, follows_commits=False)

    def on_unmount(self) -> None:
        self.backend.close_reader(self._reader)

    def show(self, diff: Diff) -> None:
        self.diff, self.cursor, self._highlight = diff, Cursor(), False
        self.words = "Nothing has changed since the last review" if diff.since_review else "No file changed"
        self._reader.ask()

    @property
    def file_number(self) -> int:
        anchor = self.cursor.anchor
        return anchor[0] if isinstance(anchor, tuple) else 0

    def place_of(self, row: Row) -> Place:
        assert self.diff
        line = (row.new or row.old) if row.kind in _LOOKS else 0
        return Place(self.diff.files[row.file].path, line, row.kind == "-")

    async def move(self, move: str) -> None:
        if self.cursor.behind or self._hunk_step is not None:
            await self.backend.settled()
        if move in ("left", "right"):
            self._page = max(0, self._page + (1 if move == "right" else -1))
        elif move in ("next_hunk", "last_hunk"):
            self._hunk_step = move == "next_hunk"
        elif move in ("next_file", "last_file"):
            self.go_to_file(self.file_number + (1 if move == "next_file" else -1))
        else:
            self.cursor.move(move)
            self._page = 0
        self.repaint()
        self._reader.ask()

    def go_to_file(self, number: int) -> None:
        if self.diff and 0 <= number < len(self.diff.files):
            self.cursor.jump = (number, 0)
            self._reader.ask()

    def _job(self) -> Job | None:
        diff, anchor, step, highlight = self.diff, self.cursor.anchor, self._hunk_step, self._highlight
        reach = self.app.size.height + 10

        def read(diff: Diff) -> Window[RowKey, Row]:
            start = diff.next_hunk(anchor, step) if step is not None and isinstance(anchor, tuple) else anchor
            return diff.read(start, reach, highlight=highlight)

        return job(lambda: read(diff), self._show_rows, self.backend.report) if diff else None

    def _show_rows(self, window: Window[RowKey, Row]) -> None:
        jumped = self._hunk_step is not None or isinstance(self.cursor.jump, tuple)
        self.cursor.show(window)
        if jumped:
            self.cursor.top, self._hunk_step = window.at, None
        self.repaint()
        self.post_message(self.Moved())
        if not self._highlight:  # plain rows come first, since a lexer is slow to load
            self._highlight = True
            self.call_after_refresh(self._reader.ask)

    def clicked(self, x: int, y: int, twice: bool) -> None:
        if y < len(self.cursor.rows):
            self.cursor.go(self.cursor.rows[y])
            self.repaint()
            self._reader.ask()
            if twice:
                self.app.call_later(self.app.run_action, "screen.comment")

    def wheeled(self, x: int, step: int) -> None:
        self.cursor.go(self.cursor.at + 3 * step)
        self.cursor.top = max(0, min(self.cursor.at, self.cursor.top + 3 * step))
        self.repaint()
        self._reader.ask()

    def draw(self, width: int, height: int) -> list[Line]:
        window, diff = self.cursor.window, self.diff
        if diff is None or not window.items:
            return centred(wrap(self.words, min(70, width - 2), "muted"), width, height)
        digits = len(str(max(max(row.old, row.new, 100) for row in window.items)))

        def heading(number: int, chosen: bool) -> Line:
            file = diff.files[number]
            counts = (GAP, *line_counts(file.added, file.removed), (f"  {number + 1}/{len(diff.files)} ", "muted"))
            line = spread((("▌" if chosen else " ", "accent"), *file_name(file, width - 24)), counts, width)
            return fit(line, width, "bold on:raised")

        def draw(row: Row, chosen: bool) -> list[Line]:
            if row.kind == "file":
                lines = [heading(row.file, chosen)]
            else:
                lines = _lines(row, chosen, width, digits, self._page * chosen)
            if row.kind not in ("hunk", "note") and (comment := self.comments.get(self.place_of(row))):
                words = inset((" " * (digits + 2) + "┃ ", "gold"), comment.text, width - 2, most=8)
                return [*lines, *(fit(line, width, "on:panel") for line in words)]
            return lines

        lines = self.cursor.lines(height, draw)
        top = self.cursor.top
        if top != self.cursor.at and window.items[top].kind != "file":
            lines[0] = heading(window.keys[top][0], False)
        return lines


@lru_cache(maxsize=256)
def _lines(row: Row, chosen: bool, width: int, digits: int, page: int) -> list[Line]:
    """Draw a row behind its line number, wrapped if it is long."""
    if row.kind not in _LOOKS:
        tone = "cyan" if row.kind == "hunk" else "muted"
        return [list_row(((" " * (digits + 1), ""), (row.text, tone)), chosen, width)]
    tone, ground = _LOOKS[row.kind]
    first, *rest = _pieces(row, max(2, width - digits - 4), page)
    gutter = ((f"{row.new or row.old:{digits}} ", "bold accent" if chosen else tone), (f"{row.kind} ", tone))
    lines = [(*gutter, *first), *indented(rest, (" " * (digits + 3), ""))]
    return [list_row(line, chosen, width, ground) for line in lines]


def _pieces(row: Row, room: int, page: int) -> list[Line]:
    """Break a row's code into lines of `room` cells. A very long one gives one page of itself."""
    spans = [(span[0].replace("\t", "    "), span[1]) for span in row.spans or ((row.text, ""),)]
    length = sum(len(text) for text, _ in spans)
    if length <= room and row.text.isascii():
        return [tuple(spans)]
    most = room * (_MOST_WRAPPED - 1) // 2  # characters that fit, however wide they are
    is_long = length > 2 * most or (length > most and not row.text.isascii())
    start = min(page, (length - 1) // most) * most if is_long else 0
    letters = [
        (letter, ink)
        for text, ink in spans
        for letter in one_line(text[: start + 2 * most] if row.spans else text[start : start + 2 * most])
    ]
    letters = letters[start if row.spans else 0 :][: most if is_long else None]
    pieces: list[Line] = []
    for piece in chop_cells("".join(letter for letter, _ in letters), room) or [""]:
        pieces.append(merged(letters[: len(piece)]))
        letters = letters[len(piece) :]
    rest = f"characters {start + 1:,} to {min(length, start + most):,} of {length:,}; ← → show the rest"
    return [*pieces, ((rest, "italic amber"),)] if is_long else pieces


class FileList(Canvas):
    """Lists the files of a viewer's diff, and follows its cursor."""

    def __init__(self, viewer: DiffViewer) -> None:
        super().__init__()
        self._viewer, self._top = viewer, 0

    def draw(self, width: int, height: int) -> list[Line]:
        viewer = self._viewer
        files, chosen = viewer.diff.files if viewer.diff else [], viewer.file_number
        self._top = max(min(self._top, chosen), chosen - height + 1)
        commented, lines = {place.path for place in viewer.comments}, []
        for number, file in enumerate(files[self._top : self._top + height], self._top):
            counts = ((" ✎" * (file.path in commented), "amber"), GAP, *line_counts(file.added, file.removed))
            name = file_name(file, width - 5 - width_of(counts))
            lines.append((*list_row(spread(name, counts, width - 3), number == chosen, width - 1), ("│", "line")))
        return lines + [((" " * (width - 1), ""), ("│", "line"))] * (height - len(lines))

    def clicked(self, x: int, y: int, twice: bool) -> None:
        self._viewer.go_to_file(self._top + y)

    def wheeled(self, x: int, step: int) -> None:
        self._viewer.go_to_file(self._viewer.file_number + step)
