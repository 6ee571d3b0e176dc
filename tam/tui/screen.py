"""The main screen: it holds the views and the detail pane, and keeps them fed."""

import time
from functools import partial
from importlib import import_module
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.geometry import Size
from textual.screen import Screen

from tam.errors import MissingProject, NotFound, TamError
from tam.service import Session
from tam.service.queries.dashboard.summary import Absence, Summary, read_absence, read_summary
from tam.settings import Settings
from tam.tui.backend import Backend
from tam.tui.bars import bottom_bar, notice_bar, top_bar
from tam.tui.commands import COMMANDS, command_action, command_hint
from tam.tui.cursor import scroll
from tam.tui.detail import DetailPane, read_page
from tam.tui.lines import BLANK, Line
from tam.tui.presence import Alerts, Presence
from tam.tui.state import Page
from tam.tui.text import Text
from tam.tui.threads import Callback, Job, ignore, job
from tam.tui.views.base import View

_REREAD_SECONDS = 10.0  # some things change with the clock alone


class MainScreen(Screen[None]):
    """Reads the summary, the view and the selected task whenever they may have changed, and shows them."""

    DEFAULT_CSS = """
    #top, #bottom { height: 1; background: $surface; }
    View, DetailPane { width: 1fr; height: 1fr; }
    """
    # With priority, each key is dealt with before the next is read, so what follows `n` lands in its dialog.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "copy_text", priority=True),  # with nothing selected, it goes on to quit
        *(
            Binding(",".join(each.keys), command_action(name), priority=True)
            for name, each in COMMANDS.items()
            if each.keys
        ),
    ]

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self.backend, self.state = backend, backend.state
        self.views: dict[str, View] = {}
        self._view_reader = backend.open_reader(self._view_job)
        self._detail_reader = backend.open_reader(self._detail_job)
        self.detail = DetailPane(self.state, self._detail_reader.ask)
        self.alerts = Alerts(backend)
        self.presence = Presence(backend)
        self._bars = Text(partial(top_bar, self.state), "top"), Text(self._bottom_bar, "bottom")
        self._panes = Container(self.view, self.detail)
        self._steered = False  # the next answer follows something that the person did
        self._read_at = 0.0
        self.live = False
        backend.after_write = self.reload

    @property
    def view(self) -> View:
        """The view in use. Its module loads when it is first shown."""
        name = self.state.view_name
        if name not in self.views:
            self.views[name] = getattr(import_module(f"tam.tui.views.{name}"), name.title())(self.state)
        return self.views[name]

    def compose(self) -> ComposeResult:
        self._arrange()
        yield from (self._bars[0], self._panes, self._bars[1])

    def go_live(self) -> None:
        """Start what the first frame need not wait for."""
        self.live = True
        self.backend.watch()
        self.set_interval(1.0, self._tick)
        self._detail_reader.ask()
        session = self.state.session
        self.backend.in_background(lambda: read_absence(session), self._welcome_back, ignore, waited_for=True)

    def _welcome_back(self, absence: Absence) -> None:
        """Open on the report if agents have worked while the person was away."""
        self.state.away_since = absence.since

        async def report() -> None:
            if self.is_active:  # or a key has opened a dialog first
                await self.run_action(command_action("report"))

        if absence.is_eventful and not self.state.read_only:
            self.app.call_later(report)

    def on_resize(self, event: events.Resize) -> None:
        self._arrange(event.size)

    def on_view_moved(self, event: View.Moved) -> None:
        self.moved(opened=event.opened)

    def repaint(self) -> None:
        for widget in (self.view, self.detail, *self._bars):
            widget.repaint()

    def reload(self) -> None:
        """Read again at once, after something that the person did."""
        self._steered, self.state.slid_at, self.state.selected = True, None, self.view.selected
        self.state.run = self.view.run
        self._view_reader.ask()
        self._detail_reader.ask()

    def moved(self, *, opened: bool = False) -> None:
        """Follow a change of selection or filter, and open or close the task."""
        self._open_task(opened)
        self.view.repaint()
        self.reload()

    async def move(self, move: str) -> None:
        if self.state.reading:
            scroll(self.detail, move)
            return
        if self.view.behind or self.backend.writer.waiting_since:
            await self.backend.settled()
        self.view.move(move)
        self.moved()

    async def go_to(self, task_id: int) -> None:
        """Select a task, on the board if this view cannot show it."""
        if not self.view.reveal(task_id):
            await self.show_view("board")
            self.view.reveal(task_id)
        self.view.filter_text = ""
        self.moved(opened=self.state.reading)

    async def show_view(self, name: str) -> None:
        selected, self.state.view_name, self.state.reading = self.state.selected, name, False
        if selected:
            self.view.reveal(selected)
        with self.app.batch_update():
            self._arrange()
            self.reload()
            if not self.view.is_attached:
                await self._panes.mount(self.view, before=0)
        self.repaint()

    def use(self, settings: Settings) -> None:
        self.state.session = Session(settings, self.state.session.caller, self.state.session.store)

    async def show_project(self, settings: Settings) -> None:
        """Switch this dashboard alone to a project: agents that rely on the config's are not redirected."""
        self.use(settings)
        dropped, self.views = list(self.views.values()), {}
        self.state.summary, self.state.selected, self.state.deleted, self.state.marked = None, None, [], {}
        with self.app.batch_update():
            await self.show_view(self.state.view_name)
            await self._panes.remove_children(dropped)

    def follow_rename(self, old: str, new: str) -> None:
        settings = self.state.session.settings
        current, marker = (new if name == old else name for name in (settings.current_project, settings.marker_project))
        self.use(settings._replace(project=new, current_project=current, marker_project=marker))
        self.notify(f"Renamed {old} to {new}")
        self.reload()

    def _open_task(self, reading: bool) -> None:
        if self.state.reading != (reading := reading and self.view.selected is not None):
            self.state.reading = reading
            self.clear_selection()
            self._arrange()
            self.repaint()

    def _arrange(self, size: Size | None = None) -> None:
        """Share the screen between the view and the selected task."""
        size, shown = size or self.app.size, self.view
        place = self.detail.place(size, shown.detail_from, shown.strip_from)
        self._bars[0].styles.margin = (0, 0, int(size.height >= 30), 0)
        self._panes.styles.layout = "vertical" if place == "below" else "horizontal"
        for view in self.views.values():
            view.display = view is shown and place != "alone"
        if self.live:  # what is read depends on the room that there is
            self.call_after_refresh(self._view_reader.ask)

    def _bottom_bar(self, width: int) -> list[Line]:
        if notice := self.backend.notice:
            return notice_bar(notice, width)
        can_open = self.state.task and not (self.detail.display or self.state.no_project)
        hints = [command_hint("open") if can_open else BLANK, *self.view.hints()]
        return bottom_bar(self.state, self.view.filter_text, hints, width)

    def _tick(self) -> None:
        summary, task = self.state.summary, self.state.task
        lapsed = summary and summary.next_lapse and summary.next_lapse <= self.state.now
        if lapsed or time.monotonic() - self._read_at > _REREAD_SECONDS:
            self._view_reader.mark_stale()
        if self.detail.display and task and task.lease_expires_at:
            self._detail_reader.mark_stale()  # its log grows with no commit
        self.presence.renew()
        self.repaint()

    def _view_job(self) -> Job:
        session, read_view = self.state.session, self.view.reader()

        def read() -> Callback:
            summary = read_summary(session)
            return partial(self._show, summary, summary.now - time.time(), read_view(session))

        return Job(read, self._show_trouble)

    def _show(self, summary: Summary, clock_lead: float, show_view: Callback) -> None:
        state, view = self.state, self.view
        before, had_tasks = view.selected, state.summary and bool(state.summary.total)
        self.alerts.update(state.summary, summary, own_doing=self._steered or bool(self.backend.writer.waiting_since))
        state.summary, state.clock_lead, state.trouble, state.no_project = summary, clock_lead, None, None
        show_view()
        view.loaded, state.selected, state.run, self._read_at = True, view.selected, view.run, time.monotonic()
        if view.selected != before:
            self._detail_reader.ask()
            if before and not (self._steered or self.backend.writer.waiting_since):
                state.slid_at = time.monotonic()
        self._steered = False
        self._open_task(state.reading)
        if had_tasks != bool(summary.total):
            self._arrange()
        for widget in (view, *self._bars):  # in this order, since the hints tell what the view had no room for
            widget.repaint()

    def _show_trouble(self, error: TamError) -> None:
        state = self.state
        if renamed := error.details.get("renamed_to"):
            self.follow_rename(str(error.details["project"]), str(renamed))
        elif isinstance(error, MissingProject | NotFound):
            name, was_missing = state.session.settings.project, state.no_project
            state.no_project = f"There is no project '{name}' in this database" if name else "Welcome to tam"
            state.summary, state.trouble, state.reading = None, None, False
            if not was_missing:
                self._arrange()
        else:
            state.trouble = error.message
        self.repaint()

    def _detail_job(self) -> Job:
        state, width = self.state, self.detail.description_width if self.detail.display and self.live else 0
        session, task_id, known = state.session, state.selected, state.page.detail if state.page else None
        # The view's reader reports a database in trouble.
        return job(lambda: read_page(session, task_id, known, width) if task_id else None, self._show_page, ignore)

    def _show_page(self, page: Page | None) -> None:
        before, self.state.page = self.state.page, page
        if (page and page.detail.task.id) != (before and before.detail.task.id):
            self.clear_selection()
            self.detail.scroll_home(animate=False, immediate=True)
        if page != before:
            self.detail.repaint()
        self._bars[1].repaint()
