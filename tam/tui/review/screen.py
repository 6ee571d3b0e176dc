"""Deciding on a submission. It decides on the one that it shows, and says so when that is decided or replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import ClassVar

from textual.binding import BindingType

from tam.engine.task import TaskRow
from tam.errors import Conflict, NotFound
from tam.rules import STATE_OF_RESULT
from tam.service.operations import review
from tam.service.queries.dashboard.detail import Detail, read_detail
from tam.text import counted
from tam.tui import landing
from tam.tui.backend import Backend
from tam.tui.commands import COMMANDS
from tam.tui.dialogs.base import BACK_HINT, key, own_hint
from tam.tui.dialogs.form import Field, Form, Values
from tam.tui.labels import named
from tam.tui.line_comments import Comment, Place, with_comments
from tam.tui.lines import BLANK, Line
from tam.tui.review.code import Work
from tam.tui.review.overview import overtaken
from tam.tui.review.workspace import open_in_terminal
from tam.tui.threads import Job, ignore, job

_REJECTION = (
    Field("reason", help="What must change? The next agent reads this.", rows=4),
    Field("next_agent", help="An agent; leave it empty for anyone"),
    Field("then", choices=("try again", "leave it for now")),
)


class Review(Work):
    """Adds the decision, comments on lines, and the person's own changes to the view of the work."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("a", "accept"),
        key("o", "accept(True)"),
        key("n", "accept_with_note"),
        key("r", "reject"),
        key("c,enter", "comment"),
        key("e", "work_on(True)"),
        key("$,s", "work_on(False)"),
    ]

    def __init__(self, backend: Backend, detail: Detail) -> None:
        task = detail.task
        self.comments = backend.state.comments.setdefault((task.id, task.attempt), {})
        super().__init__(backend, detail, "Review", self.comments)
        self.outcome = STATE_OF_RESULT[found["result"] if (found := task.submitted) else "SUCCESS"]
        self.allowed = {verb for verb in ("accept", "reject") if self.state.offers(COMMANDS[verb])}
        self._changing = False  # the person has the work open, so a new commit is their own
        self._reader = backend.open_reader(self._job)

    def on_mount(self) -> None:
        self.state.reviewing = self.detail.task.id
        self._reader.ask()

    def on_unmount(self) -> None:
        self.state.reviewing = None
        self.backend.close_reader(self._reader)

    def _job(self) -> Job:
        shown = self.detail
        return job(lambda: read_detail(self.session, shown.task.id, shown), self._follow, ignore)

    def _follow(self, latest: Detail | None) -> None:
        if self.allowed and not (self.state.saving or self._changing) and (words := overtaken(self.detail, latest)):
            self.allowed = set()
            self.show_error(words)
            if isinstance(front := self.app.screen, Form):  # the person is writing a reason or a comment
                front.show_error(words)
        self.overview.repaint()

    @property
    def _may_change(self) -> bool:
        return bool(self.has_code and self.allowed and not (self.state.remote or self._changing))

    def hints(self) -> list[Line]:
        succeeded, accepts, rejects = self.outcome == "completed", "accept" in self.allowed, "reject" in self.allowed
        rejecting = f"reject with {counted(len(self.comments), 'comment')}" if self.comments else "reject"
        first, *rest = self.code_hints() or [BLANK]
        return [
            own_hint("a", "accept" if succeeded else f"accept as {self.outcome}", "accept") if accepts else BLANK,
            own_hint("o", "accept and reopen", "accept(True)") if accepts and not succeeded else BLANK,
            own_hint("r", rejecting, "reject") if rejects else BLANK,
            own_hint("c", "comment", "comment") if rejects and self.has_code else BLANK,
            first,
            BACK_HINT,
            own_hint("?", "keys", "help") if self.has_code else BLANK,
            *[own_hint("e", "editor", "work_on(True)"), own_hint("s", "shell", "work_on(False)")] * self._may_change,
            *rest,
            own_hint("n", "accept with a note", "accept_with_note") if accepts else BLANK,
        ]

    @contextmanager
    def _deciding(self) -> Iterator[TaskRow]:
        """Give the task as shown. If the decision is refused because it came second, say who came first."""
        shown = self.detail
        try:
            yield shown.task
        except (Conflict, NotFound) as refusal:
            raise Conflict(overtaken(shown, read_detail(self.session, shown.task.id)) or refusal.message) from None

    def _accept(self, note: str = "", reopen: bool = False) -> None:
        with self._deciding() as task:
            review.accept(self.session, task.id, task.submission_id, with_comments(note, self.comments), reopen)

    def _reject(self, values: Values) -> None:
        reason, final = with_comments(values["reason"], self.comments), values["then"] != "try again"
        with self._deciding() as task:
            review.reject(self.session, task.id, reason, task.submission_id, values["next_agent"], final)

    def _accepted(self, _: None) -> None:
        task = self.detail.task
        lands = task.landing_state == "in_review" and self.outcome == "completed"
        self._close_with(f"Accepted {named(task)}" + "\nIt is queued to land" * lands)
        if lands:
            landing.follow(self.backend, task.id)

    def _rejected(self, _: None) -> None:
        self._close_with(f"Rejected {named(self.detail.task)}")

    def _close_with(self, message: str) -> None:
        self.state.comments.pop((self.detail.task.id, self.detail.task.attempt), None)
        self.action_close()
        self.app.notify(message)

    def _may(self, verb: str) -> bool:
        return verb in self.allowed and not self._changing

    async def action_accept(self, reopen: bool = False) -> None:
        if self._may("accept") and not (reopen and self.outcome == "completed"):
            await self.save(lambda: self._accept(reopen=reopen), self._accepted)

    async def action_accept_with_note(self) -> None:
        def accept(values: Values) -> None:
            self._accept(values["note"])

        if self._may("accept"):
            fields, about = [Field("note", help="For the history", rows=3)], named(self.detail.task)
            await self.app.push_screen(Form(self.backend, "Accept", about, fields, accept, self._accepted, "accept"))

    async def action_reject(self) -> None:
        if self._may("reject"):
            about = named(self.detail.task)
            if self.comments:
                about += f"\nWith {counted(len(self.comments), 'comment')} on the diff. A reason is optional."
            form = Form(self.backend, "Reject", about, _REJECTION, self._reject, self._rejected, "reject")
            form.suggest("next_agent", [self.detail.task.submitter or ""])
            await self.app.push_screen(form)

    async def _place(self) -> tuple[Place, str] | None:
        """Give the line at the cursor, and its code."""
        await self.backend.settled()
        if (row := self.viewer.cursor.item) is None:
            return None
        place = self.viewer.place_of(row)
        return place, row.text if place.line else ""

    async def action_comment(self) -> None:
        if "reject" not in self.allowed or not (found := await self._place()):
            return
        place, code = found

        def keep(text: str) -> None:
            self.comments.pop(place, None)
            if text.strip():
                self.comments[place] = Comment(code, text.strip())
            for widget in (self.viewer, self.files, self.foot):
                widget.repaint()

        before = self.comments[place].text if place in self.comments else ""
        fields = [Field("comment", before, "It goes with your decision. Empty removes it.", rows=4)]
        about = f"{place}\n{code.strip()}"
        await self.app.push_screen(Form(self.backend, "Comment", about, fields, itemgetter("comment"), keep, "keep"))

    async def action_work_on(self, editor: bool) -> None:
        if self._may_change:
            found = await self._place()
            self._changing = True
            open_in_terminal(self.backend, self.detail.task.id, found[0] if found and editor else None, self._changed)

    def _changed(self, commit: str | None, latest: Detail | None) -> None:
        """Show the commit that holds the person's changes, so that a decision is on that."""
        self._changing = False
        if commit and latest and (found := latest.task.submitted) and found.get("commit") == commit:
            self.detail = latest
            self.read_change()
        if self.is_attached:
            self.foot.repaint()
            self._follow(latest)
