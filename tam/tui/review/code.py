"""A dialog that shows a task's work: a summary, and the diff if there is a commit."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from tam.errors import TamError
from tam.service.queries.dashboard.detail import Detail
from tam.service.queries.dashboard.search import has_words
from tam.tui.backend import Backend
from tam.tui.cursor import scroll
from tam.tui.dialogs.base import BACK_HINT, MOVING, Dialog, key, own_hint
from tam.tui.dialogs.help import Help, review_help
from tam.tui.dialogs.picker import Option, Picker
from tam.tui.line_comments import Comments
from tam.tui.lines import BLANK, Line
from tam.tui.review import overview
from tam.tui.review.diff import Diff
from tam.tui.review.viewer import DiffViewer, FileList, file_name, line_counts
from tam.tui.text import Text

_FILE_LIST_FROM = 120  # columns
_MOST_FILES_OFFERED = 100


class Work(Dialog):
    """Shows the work and changes nothing. A second look opens on what changed since the first."""

    DEFAULT_CSS = """
    Work.-code { background: $background; }
    Work.-code > #box { width: 100%; height: 100%; margin: 0; }
    Work #code { height: 1fr; }
    Work DiffViewer { width: 1fr; height: 100%; }
    Work FileList { width: 25%; max-width: 46; height: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *MOVING,
        key("q", "close"),
        key("space", "move('page_down')"),
        key("left,h", "move('left')"),
        key("right,l", "move('right')"),
        key("J", "move('next_hunk')"),
        key("K", "move('last_hunk')"),
        key("[", "move('last_file')"),
        key("]", "move('next_file')"),
        key("f", "choose_file"),
        key("?", "help"),
        key("v", "switch_scope"),
        key("i,tab", "switch_page"),
    ]

    def __init__(self, backend: Backend, detail: Detail, heading: str, comments: Comments) -> None:
        self.has_code = detail.has_commit
        super().__init__(backend, f"{heading} #{detail.task.id}", "-code" if self.has_code else "-wide")
        self.detail, self.session = detail, self.state.session
        self.viewer = DiffViewer(backend, comments)
        self.files = FileList(self.viewer)
        self.overview = Text(self._overview)
        self._code = Horizontal(self.files, self.viewer, id="code")
        self._code.display = self.has_code
        self._diffs: list[Diff] = []  # since the last review and whole, if they differ; the one shown is first

    def parts(self) -> ComposeResult:
        yield self.overview

    def fixed_parts(self) -> ComposeResult:
        yield self._code

    def _overview(self, width: int) -> list[Line]:
        if not self._code.display:
            return overview.in_full(self.state, self.detail, width)
        columns, rows = self.app.size
        roomy, names_files = rows >= 30, columns < _FILE_LIST_FROM
        lines = overview.brief(self.state, self.detail, self.viewer.diff, width, roomy=roomy, files=names_files)
        return [*lines, *[BLANK] * roomy]

    def on_mount(self) -> None:
        self.read_change()

    def on_resize(self) -> None:
        self.files.display = self.app.size.width >= _FILE_LIST_FROM

    def on_diff_viewer_moved(self) -> None:
        self.files.repaint()

    def read_change(self) -> None:
        session, task = self.session, self.detail.task

        def read() -> list[Diff]:
            from tam.service.queries.changes import change_of  # slow to import

            scopes = (True, False) if task.state == "submitted" else (False,)
            changes = {change_of(session, task.id, since_review=since): since for since in scopes}
            return [Diff(change, since) for change, since in changes.items() if change]

        if self.has_code:
            self.backend.in_background(read, self._show_diffs, self._show_no_diff, waited_for=True)

    def _show_diffs(self, diffs: list[Diff]) -> None:
        if diffs and self.is_attached:
            self._diffs = diffs
            self.viewer.show(diffs[0])
            self.overview.repaint()
            self.foot.repaint()
        else:
            self._show_no_diff(TamError("The task has no commit."))

    def _show_no_diff(self, error: TamError) -> None:
        self.viewer.words = f"The diff cannot be shown. {error.message}"
        self.viewer.repaint()

    def hints(self) -> list[Line]:
        return [BACK_HINT, *self.code_hints()]

    def code_hints(self) -> list[Line]:
        if not self._code.display:
            return [own_hint("i", "the diff", "switch_page")] * self.has_code
        other_scope = "since review" if self._diffs and self._diffs[-1].since_review else "whole change"
        return [
            own_hint("v", other_scope, "switch_scope") if len(self._diffs) > 1 else BLANK,
            own_hint("i", "details", "switch_page"),
            own_hint("[ ]", "file", "move('next_file')"),
            own_hint("J K", "hunk", "move('next_hunk')"),
            own_hint("f", "find a file", "choose_file"),
        ]

    async def action_move(self, move: str) -> None:
        if self._code.display:
            await self.viewer.move(move)
        else:
            scroll(self.body, move)

    async def action_help(self) -> None:
        await self.app.push_screen(Help(self.backend, review_help))

    def action_switch_scope(self) -> None:
        if len(self._diffs) > 1:
            self._show_diffs(self._diffs[::-1])

    def action_switch_page(self) -> None:
        self._code.display = self.has_code and not self._code.display
        self.overview.repaint()
        self.foot.repaint()

    async def action_choose_file(self) -> None:
        files = self.viewer.diff.files if self.viewer.diff else []

        async def go(number: int) -> None:
            self.viewer.go_to_file(number)

        def matching(typed: str) -> list[Option]:
            found = [(number, file) for number, file in enumerate(files) if has_words(file.path, typed)]
            return [
                Option(file.path, file_name(file, 54), line_counts(file.added, file.removed), partial(go, number))
                for number, file in found[:_MOST_FILES_OFFERED]
            ]

        if files:
            await self.app.push_screen(Picker(self.backend, "Files", "Type part of a path", matching, lambda _: ()))
