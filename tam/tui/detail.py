"""The pane that shows the selected task, in full and live."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Literal

from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.geometry import Size

from tam.labels import NEEDS_YOU, REASONS
from tam.runs.logs import attempt_log, read_tail
from tam.service import Session
from tam.service.queries.dashboard.detail import Detail, read_detail
from tam.tui import sections
from tam.tui.commands import command_action, command_hint
from tam.tui.labels import event_words
from tam.tui.lines import BLANK, GAP, Line, beside, centred, fit, sized, wrap
from tam.tui.state import Page, State
from tam.tui.text import Text, content

_DESCRIPTION_CHARACTERS = 20_000
_LOG_BYTES = 16_000
_LOG_LINES = 100
_TWO_COLUMNS_FROM = 70
_SHORTEST_PART = 4  # lines, with its gap and heading
_PARTS = 4
_TICKING_LINES = 6  # the first, where the clocks are


def read_page(session: Session, task_id: int, known: Detail | None, width: int) -> Page | None:
    """Read a task and its log, and lay its description out if there is a width. It runs on a reader's thread."""
    detail = read_detail(session, task_id, known)
    if detail is None:
        return None
    task, description, log = detail.task, None, []
    if width > 0 and task.content:
        from tam.tui.markdown import markdown_lines

        description = markdown_lines(task.content[:_DESCRIPTION_CHARACTERS], width)
    if task.attempt:
        path = attempt_log(session.settings, task.id, task.attempt, detail.attempt and detail.attempt.log)
        try:
            log = read_tail(path, _LOG_BYTES).splitlines()[-_LOG_LINES:]
        except OSError as error:
            log = [f"cannot read the log: {error.strerror}"]
    return Page(detail, description, log)


class DetailPane(VerticalScroll, can_focus=False):
    """Shows what fits of the task at a glance, and all of it once it is opened."""

    DEFAULT_CSS = """
    DetailPane { border: round $line; padding: 0 1; overflow-y: hidden; border-subtitle-align: left; }
    DetailPane.-reading { border: heavy $primary; padding: 0 0 0 1; overflow-y: scroll; }
    """

    def __init__(self, state: State, resized: Callable[[], None]) -> None:
        super().__init__()
        self.state, self._resized = state, resized
        self.is_strip = False  # a few lines below the view
        # In parts, so that a lease's clock or a growing log does not lay a long task out again.
        self._texts = [Text(partial(self._part, number)) for number in range(_PARTS)]
        self._drawn: dict[int, list[list[Line]]] = {}
        self._corners: tuple[Line, Line, str] | None = None

    def compose(self) -> ComposeResult:
        yield from self._texts

    @property
    def description_width(self) -> int:
        """The width of the description. A strip gives the rest to the history, or all if it is narrow."""
        width = self.outer_size.width - 4
        return width if not self.is_strip else width * 2 // 5 if width >= _TWO_COLUMNS_FROM else 0

    def place(self, screen: Size, beside_from: int, below_from: int) -> Literal["beside", "below", "alone", "hidden"]:
        """Go beside the view on a wide screen, else below it. With no room, an open task takes the view's place."""
        (width, height), state = screen, self.state
        has_tasks = bool(state.summary is None or state.summary.total) and not state.no_project
        beside = has_tasks and width >= beside_from
        self.is_strip = has_tasks and height >= below_from and not (beside or state.reading)
        self.display = beside or self.is_strip or state.reading
        self.set_class(state.reading, "-reading")
        share = min(104, width // 2) if state.reading else max(40, min(72, width * 3 // 10))
        self.styles.width = share if beside else "1fr"
        self.styles.height = min(12, height // 4 + 1) if self.is_strip else "1fr"
        return "beside" if beside else "below" if self.is_strip else "alone" if state.reading else "hidden"

    def repaint(self) -> None:
        if not self.display:
            return
        self._drawn = {}
        for text in self._texts:
            text.repaint()
        page, name = self.state.page, BLANK
        if page:
            task = page.detail.task
            name = ((f"#{task.id}", "bold accent"), *[GAP, (task.title, "bold")] * self.is_strip)
        key = command_hint("back" if self.state.reading else "open") if page else ()
        if self._corners != (corners := (name, key, self.app.theme)):
            self._corners = corners
            self.border_title, self.border_subtitle = (content([line], 200, self.app.theme) for line in (name, key))

    def on_resize(self) -> None:
        self.repaint()
        self._resized()

    def on_click(self, event: events.Click) -> None:
        if event.chain > 1 and not self.state.reading:
            self.screen.clear_selection()
            self.app.call_later(self.app.run_action, command_action("open"))

    def _part(self, number: int, width: int) -> list[Line]:
        if width not in self._drawn:
            self._drawn[width] = self.draw(width, self.size.height)
        return self._drawn[width][number]

    def draw(self, width: int, height: int) -> list[list[Line]]:
        """Lay the parts out. At a glance their heights are fixed, so that moving to another task needs no layout."""
        page = self.state.page
        if page is None:
            lines = centred([(("No task is selected", "muted"),)], width, height)
        elif self.is_strip:
            lines = self._strip(page, height)
        elif self.state.reading:
            return self._body(page, width, height)
        else:
            lines = [*chain(*self._body(page, width, height))]
        lines = sized(lines, height)
        return [lines[:_TICKING_LINES], lines[_TICKING_LINES:], [], []]

    def _why_needed(self, page: Page, width: int) -> list[Line]:
        reason = self.state.reasons.get(page.detail.task.id)
        if reason == "question" and not self.is_strip:  # its facts say so
            return []
        return wrap(f"{NEEDS_YOU} It {REASONS[reason].words}", width, "bold amber") if reason else []

    def _strip(self, page: Page, height: int) -> list[Line]:
        """Lay out what the task is about, beside what has just happened to it."""
        detail, now, left = page.detail, self.state.now, self.description_width
        recent = sorted((*detail.history, *detail.comments), key=lambda event: -event.id)[:height]
        latest = [(*sections.event_heading(event, now), GAP, (event_words(event), "")) for event in recent]
        if left <= 0:
            return latest
        task, about = detail.task, self._why_needed(page, left)
        if task.open_questions and detail.questions:
            about += sections.questions(detail, left)[2:]
        elif task.state == "submitted" and task.submitted:
            about += wrap(task.submitted["summary"], left, most=max(1, height))
        else:
            about += [*filter(None, _description(page, left)), *sections.links(detail, left)[2:]]
        about = sized(about or [(("No description", "muted"),)], height)
        return beside([(*fit(line, left), (" │ ", "line")) for line in about], sized(latest, height))

    def _body(self, page: Page, width: int, height: int) -> list[list[Line]]:
        task, now, reading = page.detail.task, self.state.now, self.state.reading
        head = [*sections.facts(page.detail, now, width), *self._why_needed(page, width)]
        head += sections.others(self.state, task.id, width)
        history = sections.history(page.detail, now, width)
        if reading:
            log = [line for row in page.log for line in wrap(row, width, "muted", 4)][-max(4, height // 2) :]
        else:
            log = [((row, "muted"),) for row in page.log[-max(2, height // 8) :]]
        before = [
            sections.questions(page.detail, width),
            sections.submission(task, now, width),
            sections.section("Description", _description(page, width), width),
            sections.links(page.detail, width),
        ]
        log = sections.section("Log", log, width, f"attempt {task.attempt}")
        comments = sections.comments(page.detail, now, width)
        if not reading:  # the longest parts give way, so that the history stays in sight
            room = height - len(head) - len(log) - min(len(history), max(5, height // 6))
            *before, comments = _sharing([*before, comments], room)
        return [head, [*chain(*before)], log, [*comments, *history]]


def _description(page: Page, width: int) -> list[Line]:
    task = page.detail.task
    text = task.content or ""
    lines = page.description or (wrap(text, width) if text.strip() else [])
    if len(text) > _DESCRIPTION_CHARACTERS:
        return [*lines, *wrap(f"… `tam task show {task.id}` has the rest", width, "muted")]
    return lines


def _sharing(parts: list[list[Line]], room: int) -> list[list[Line]]:
    """Cut the longest parts until all fit in `room` lines."""
    lengths = range(room, _SHORTEST_PART, -1)
    most = next((most for most in lengths if sum(min(len(part), most) for part in parts) <= room), _SHORTEST_PART)
    cut = (("… enter shows the rest", "muted", command_action("open")),)
    return [part if len(part) <= most else [*part[: most - 1], cut] for part in parts]
