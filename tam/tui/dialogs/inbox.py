"""The inbox: everything that needs the person, what happened to each, and the keys that deal with it."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from tam.service.operations import questions, runs
from tam.service.queries.attention import MOST_SHOWN
from tam.service.queries.dashboard.inbox import Item, read_inbox
from tam.tui import sections
from tam.tui.backend import Backend
from tam.tui.commands import COMMANDS, VIEWS, command_action
from tam.tui.dialogs import inbox_items
from tam.tui.dialogs.base import BACK_HINT, MOVING, Dialog, key, own_hint
from tam.tui.dialogs.inbox_items import FITTING, MOST_OPTIONS, options_of
from tam.tui.dialogs.picker import Options
from tam.tui.landing import read_target, target_line
from tam.tui.lines import BLANK, Line, said
from tam.tui.text import Text
from tam.tui.threads import Job, ignore, job

if TYPE_CHECKING:
    from tam.runs.landing.on_demand import TargetStatus

_LEAVING = ("new_run", "take")  # they close the inbox, and work whichever item is chosen
_ON_THE_ITEM = {name for names in FITTING.values() for name in names} - {"open", *_LEAVING}
_MOST_LISTED = 8
_REACTION_SECONDS = 1.0


class Inbox(Dialog):
    """Lists the items, and selects the chosen one's task on the screen behind, where the commands act."""

    DEFAULT_CSS = "Inbox { align: center top; } Inbox > #box { margin-top: 3; }"  # so that the list holds still
    BINDINGS: ClassVar[list[BindingType]] = [
        *MOVING,
        key("!,space,tab", "next"),
        key("q", "close"),
        key("enter", "run('')"),
        *(key(COMMANDS[name].keys[0], f"run('{name}')") for name in _ON_THE_ITEM),
        *(key(COMMANDS[name].keys[0], f"leave_for('{name}')") for name in _LEAVING),
        *(key(str(number + 1), f"digit({number})") for number in range(MOST_OPTIONS)),
    ]

    def __init__(self, backend: Backend, select: Callable[[int], Awaitable[None]]) -> None:
        super().__init__(backend, "Needs you", "-wide")
        self.items: list[Item] = []
        self.list, self.page = Options(), Text(self._page)
        self._select, self._total, self._loaded = select, 0, False
        self._target: TargetStatus | None = None
        self._slid_at: float | None = None  # when someone else last took the chosen item away
        self._writes = backend.writes  # after another, an item's going is the person's own doing
        self._reader = backend.open_reader(self._job)
        self._target_reader = backend.open_reader(self._target_job)  # apart, so that git never holds the list up

    @property
    def item(self) -> Item | None:
        return None if self.list.highlighted is None else self.items[self.list.highlighted]

    def parts(self) -> ComposeResult:
        yield from (self.list, self.page)

    def on_mount(self) -> None:
        self._marked, self.state.marked = self.state.marked, {}  # its keys act on one task
        self._reader.ask()

    def on_unmount(self) -> None:
        self.state.marked = self._marked
        self.backend.close_reader(self._reader)
        self.backend.close_reader(self._target_reader)

    def on_screen_resume(self) -> None:
        self._reader.ask()

    def on_resize(self) -> None:
        self._reader.ask()

    def _job(self) -> Job:
        session, limit = self.state.session, (self.list.highlighted or 0) + MOST_SHOWN
        return job(lambda: read_inbox(session, limit), self._show, lambda error: self.show_error(error.message))

    def _target_job(self) -> Job | None:
        session = self.state.session
        return None if self.items else job(lambda: read_target(session), self._show_target, ignore)

    def _show(self, found: tuple[list[Item], int]) -> None:
        before, row, was_empty = self.item, self.list.highlighted or 0, self._loaded and not self.items
        # While this dashboard is landing work, what waits to land needs no one.
        self.items = [item for item in found[0] if not (self.state.landings and item.reason == "not_landed")]
        self._total, self._loaded = found[1] - len(found[0]) + len(self.items), True
        keys, (width, height) = [item.key for item in self.items], self.app.size
        row = keys.index(before.key) if before and before.key in keys else min(row, len(keys) - 1)
        self.list.display = bool(keys)
        self.list.styles.height = max(1, min(len(keys), _MOST_LISTED, height // 4))
        self.list.show([inbox_items.row(item, self.state.now) for item in self.items], min(100, width - 4), row)
        if before and before.key not in keys:
            own_doing = self.backend.writes > self._writes or (before.reason == "not_landed" and self.state.landings)
            self._slid_at, self._writes = None if own_doing else time.monotonic(), self.backend.writes
        if was_empty != (not keys):
            self._target_reader.ask()
        self.on_option_list_option_highlighted()

    def _show_target(self, target: "TargetStatus | None") -> None:
        self._target = target
        self.page.repaint()
        self.foot.repaint()

    def on_option_list_option_highlighted(self) -> None:
        self.page.repaint()
        self.app.call_later(self._follow)

    async def _follow(self) -> None:
        """Select the item's task, and show the keys that it allows."""
        if self.is_active and self.item and self.item.task and self.item.task.id != self.state.selected:
            await self._select(self.item.task.id)
        await self.backend.settled()
        if self.is_attached:
            self.foot.repaint()

    def _page(self, width: int) -> list[Line]:
        if item := self.item:
            others = sections.others(self.state, item.task.id, width) if item.task else []
            count = f"{(self.list.highlighted or 0) + 1} of {self._total:,}"
            return sections.section(inbox_items.heading(item), [*inbox_items.story(item, width), *others], width, count)
        calm = said("Nothing needs you" * self._loaded, "bold green")
        calm += said(" · landing…" * bool(self.state.landings), "amber")
        return [calm, BLANK, target_line(self._target)] if self._target else [calm]

    @property
    def _fitting(self) -> dict[str, str]:
        """The commands for the chosen item that are on offer. Dismissing a run needs no selected run."""
        names = FITTING[self.item.reason].items() if self.item else ()
        can = self.state.permits if self.item and self.item.reason == "run_stopped" else self.state.offers
        return {name: words for name, words in names if can(COMMANDS[name])}

    def hints(self) -> list[Line]:
        keys = [own_hint(COMMANDS[name].key, words, f"run('{name}')") for name, words in self._fitting.items()]
        if "answer" in self._fitting and (options := options_of(self.item)):
            keys.insert(0, ((f"1-{len(options)}" if options[1:] else "1", "bold accent"), (" pick", "muted")))
        if not self.items:
            ahead = self._target and (self._target.ahead or self.state.landings)
            names = ({"take": "merge it"} if ahead else {}) | {"new_run": "start a run"}
            keys = [
                own_hint(COMMANDS[name].key, words, f"leave_for('{name}')")
                for name, words in names.items()
                if self.state.offers(COMMANDS[name])
            ]
        return [*keys[:2], BACK_HINT, own_hint("!", "next", "next") if self.items[1:] else BLANK, *keys[2:]]

    async def action_move(self, move: str) -> None:
        await self.backend.settled()
        self.list.move(move)
        self._reader.ask()

    async def action_next(self) -> None:
        await self.backend.settled()
        await self.action_move("first" if self.list.highlighted == self._total - 1 else "down")

    async def _chosen(self) -> Item | None:
        """Catch up with the board and give the chosen item, unless the key was meant for one that has just gone."""
        self._reader.ask()
        await self.backend.settled()
        await self._follow()
        slid_at, self._slid_at, item = self._slid_at, None, self.item
        if slid_at and time.monotonic() - slid_at < _REACTION_SECONDS:
            self.notify("Nothing was done: someone else has just dealt with that", severity="error")
            return None
        return None if item and item.task and item.task.id != self.state.selected else item

    async def action_run(self, name: str) -> None:
        item, session = await self._chosen(), self.state.session
        if item is None or (name := name or next(iter(self._fitting), "")) not in self._fitting:
            return
        if name == "stop_run" and (run_id := item.run_id):
            self.backend.write(lambda: runs.stop(session, run_id), lambda _: self._reader.ask())
        elif name in ("open", *_LEAVING):
            await self.action_leave_for(name)
        else:
            await self.app.run_action(command_action(name))

    async def action_digit(self, number: int) -> None:
        """Pick a question's option. With no question in sight, go to that view."""
        was_question, item = bool(options_of(self.item)), await self._chosen()
        if not (was_question or options_of(self.item)) and number < len(VIEWS):
            await self.action_leave_for(VIEWS[number])
        elif item and item.task and item.question and "answer" in self._fitting:
            session, task_id, asked = self.state.session, item.task.id, item.question["number"]
            if number < len(options := options_of(item)):
                answer = partial(questions.answer, session, task_id, options[number], asked)
                self.backend.write(answer, lambda reply: self.app.notify(f"Answered #{task_id}: {reply['answer']}"))
