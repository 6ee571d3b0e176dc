"""The selected task, in full and live."""

from typing import NamedTuple

from tam.agents.logs import log_path, read_tail
from tam.engine.task import Task
from tam.service.dashboard.detail import Detail, read_detail
from tam.tui import sections
from tam.tui.canvas import Canvas
from tam.tui.chrome import command_hint
from tam.tui.cursor import Scroll
from tam.tui.feed import Job
from tam.tui.lines import BLANK, Line, centred, framed, inside, sized, wrap
from tam.tui.words import NEEDS_YOU, REASONS

_DESCRIPTION_CHARACTERS = 20_000
_LOG_BYTES = 16_000
_LOG_LINES = 100


class Page(NamedTuple):
    detail: Detail
    description: list[Line] | None  # as Markdown
    log: list[str]


class DetailPane(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.page: Page | None = None
        self.scroll = Scroll()

    @property
    def task_shown(self) -> Task | None:
        """The selected task, once it has been read."""
        task = self.page.detail.task if self.page else None
        return task if task and task.id == self.dashboard.view.selected else None

    def job(self) -> Job:
        app = self.dashboard
        session, task_id, known = app.session, app.view.selected, self.page and self.page.detail
        width = inside(self.size.width) if self.display and app.has_drawn else 0

        def work() -> Page | None:
            detail = session.read(lambda tx: read_detail(tx, task_id, known)) if task_id else None
            if detail is None:
                return None
            task, description, log = detail.task, None, []
            if width > 0 and task.content:
                from tam.tui.markdown import markdown_lines

                description = markdown_lines(task.content[:_DESCRIPTION_CHARACTERS], width)
            if task.attempt:
                path = log_path(session.settings.home, session.settings.database, task.id, task.attempt)
                try:
                    log = read_tail(path, _LOG_BYTES).splitlines()[-_LOG_LINES:]
                except OSError as error:
                    log = [f"cannot read {path}: {error.strerror}"]
            return Page(detail, description, log)

        return Job(work, self._show, lambda _: None)  # the view's reader reports a database in trouble

    def _show(self, page: Page | None) -> None:
        if (page and page.detail.task.id) != (self.page and self.page.detail.task.id):
            self.scroll.top = 0
        if page != self.page:
            self.page = page
            self.repaint()
        self.dashboard.bottom_bar.repaint()

    def draw(self, width: int, height: int) -> list[Line]:
        reading, room = self.dashboard.reading, height - 2
        if self.page is None:
            return framed(sized(centred([(("No task is selected", "muted"),)], inside(width), room), room), width)
        body = sized(self.scroll.lines(self._body(self.page, inside(width), room), room), room)
        top = (((f"#{self.page.detail.task.id}", "bold accent"),), BLANK)
        bottom = (command_hint("back") if reading else command_hint("open"), self.scroll.arrows)
        return framed(body, width, "accent" if reading else "line", top=top, bottom=bottom, heavy=reading)

    def _body(self, page: Page, width: int, height: int) -> list[Line]:
        app, task = self.dashboard, page.detail.task
        lines, now = sections.facts(task, app.now, width), app.now
        if reason := app.pulse and app.pulse.needy.get(task.id):
            lines += wrap(f"{NEEDS_YOU} It {REASONS[reason]}", width, "bold amber")
        content = task.content or ""
        description = page.description or (wrap(content, width) if content.strip() else [])
        log: list[Line] = [((row, "muted"),) for row in page.log]
        if len(content) > _DESCRIPTION_CHARACTERS:
            description = [*description, *wrap(f"… `tam task show {task.id}` has the rest", width, "muted")]
        if app.reading:
            log = [line for row in page.log for line in wrap(row, width, "muted", 4)][-max(4, height // 2) :]
        else:  # what is live stays in sight
            most = max(4, height // 3)
            log = log[-max(3, height // 7) :]
            if len(description) > most + 1:
                description = [*description[:most], (("… enter shows the rest", "muted @open"),)]
        return [
            *lines,
            *sections.submission(task, now, width),
            *sections.section("Description", description, width),
            *sections.links(page.detail, width),
            *sections.section("Log", log, width, f"attempt {task.attempt}"),
            *sections.comments(page.detail, now, width),
            *sections.history(page.detail, now, width),
        ]

    def on_resize(self) -> None:
        self.dashboard.detail_reader.ask()

    def wheeled(self, x: int, step: int) -> None:
        self.scroll.wheel(step)
        self.repaint()
