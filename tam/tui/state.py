"""What the dashboard knows and what the person has chosen. The main screen keeps it current, and widgets draw it."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from tam.engine.guards import permits
from tam.engine.task import TaskRow
from tam.labels import Reason
from tam.rules import FINISHED, Verb
from tam.service import Session
from tam.service.queries.dashboard.detail import Detail
from tam.service.queries.dashboard.summary import Summary
from tam.service.queries.presence import Watcher
from tam.service.queries.runs import RunReply
from tam.tui.commands import Command
from tam.tui.line_comments import Comments
from tam.tui.lines import Line


class Page(NamedTuple):
    """A task as the detail pane shows it."""

    detail: Detail
    description: list[Line] | None  # as Markdown
    log: list[str]


@dataclass
class State:
    """The dashboard's state. Only the app's thread reads or writes it."""

    session: Session
    view_name: str = "board"
    read_only: bool = False
    remote: bool = False  # shown in a browser, which gets no program or file of this machine
    summary: Summary | None = None
    clock_lead: float = 0.0  # of the database's clock over this machine's
    no_project: str | None = None  # why there is none to show
    trouble: str | None = None  # why the database cannot be read
    selected: int | None = None
    page: Page | None = None  # it lags behind `selected` by one read
    reading: bool = False  # the keys scroll the selected task
    slid_at: float | None = None  # when someone else's write last changed which task is selected
    run: RunReply | None = None  # the selected one
    reviewing: int | None = None
    comments: dict[tuple[int, int], Comments] = field(default_factory=dict)  # not yet sent, by task and attempt
    landings: int = 0  # how many `tam land` processes it has started or is about to
    away_since: int | None = None
    saving: bool = False  # the dialog in front waits for its write
    warned_of: tuple[str, float | None] | None = None  # what quitting has asked about, and since when it has waited
    marked: dict[int, Detail] = field(default_factory=dict)  # each as it was when marked
    deleted: list[list[int]] = field(default_factory=list)  # by deletion, the latest last

    @property
    def now(self) -> float:
        """The time by the database's clock, which judges leases."""
        return time.time() + self.clock_lead

    @property
    def detail(self) -> Detail | None:
        """All about the selected task, once it has been read."""
        return self.page.detail if self.page and self.page.detail.task.id == self.selected else None

    @property
    def task(self) -> TaskRow | None:
        return self.detail.task if self.detail else None

    @property
    def targets(self) -> list[Detail]:
        """What a command for several tasks acts on: the marked ones, or else the selected one."""
        return list(self.marked.values() or filter(None, [self.detail]))

    @property
    def reasons(self) -> dict[int, Reason]:
        """Why each task that needs attention does."""
        return self.summary.reasons if self.summary else {}

    @property
    def has_runner(self) -> bool:
        """Whether something is landing the work that waits."""
        return bool(self.landings or (self.summary and self.summary.has_runner))

    @property
    def others(self) -> list[Watcher]:
        """Who else is watching."""
        watchers = self.summary.watchers if self.summary else []
        return [each for each in watchers if each["name"] != self.session.caller.name]

    def permits(self, command: Command) -> bool:
        """Tell whether this kind of dashboard has a command at all."""
        if (command.group == "Runs" or command.name in ("shell", "answer")) and self.session.caller.rights != "leader":
            return False
        return not ((command.local and self.remote) or (command.writes and self.read_only))

    def offers(self, command: Command) -> bool:
        """Tell whether a command can be carried out now."""
        if not self.permits(command) or (command.writes and self.no_project and command.name != "new_project"):
            return False
        if command.verb is None:
            return self._has_subject(command.name)
        subjects = self.targets if command.many else filter(None, [self.detail])
        return any(self._allows(each.task, command.verb) for each in subjects)

    def _has_subject(self, name: str) -> bool:
        task = self.task
        if name in ("pause_run", "resize_run", "stop_run"):
            return bool(self.run and self.run["state"] in ("running", "paused"))
        if name == "answer":
            return bool(task and task.open_questions and task.state not in FINISHED)
        if name == "shell":
            has_work = task and (task.landing_state or task.run_id) and task.landing_state != "landed"
            return bool(task and has_work and not task.assigned_agent)
        if name == "diff":
            return bool(self.detail and self.detail.has_commit)
        return name != "undo" or bool(self.deleted)

    def _allows(self, task: TaskRow, verb: Verb) -> bool:
        caller = self.session.caller
        if verb == "release" and task.state == "in_progress" and task.assigned_agent is None:
            verb = "update"  # with no holder, an update puts it back
        return permits(task, caller, verb, self.now, force=verb == "release" and caller.rights == "leader")
