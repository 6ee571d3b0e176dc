"""The tree of parents and dependencies: what is ready, and why the rest is not."""

from tam.labels import NEEDS_YOU
from tam.rules import FINISHED
from tam.service.queries.dashboard.tree import MOST_GUIDES, Node, TreeKey, read_tree, seeking
from tam.service.queries.dashboard.window import Window
from tam.text import counted
from tam.tui.commands import command_action
from tam.tui.cursor import list_row
from tam.tui.labels import (
    MARK,
    STATE_LOOKS,
    agent_label,
    id_list,
    landing_label,
    priority_label,
    task_label,
    waits_label,
)
from tam.tui.lines import BLANK, GAP, Line, fit, framed, hint, inside, meter, sized
from tam.tui.state import State
from tam.tui.views.base import ListView, Read, reading, title


class Plan(ListView[TreeKey, Node]):
    detail_from = 130
    strip_from = 28
    shows_any_task = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.folded: frozenset[int] = frozenset()

    @property
    def selected(self) -> int | None:
        node = self.cursor.item
        return self.sought or (node.task.id if node else None)

    def reader(self) -> Read:
        search, folded, reach = self.search, self.folded, self.reach
        anchor = seeking(self.sought) if self.sought else self.cursor.anchor
        return reading(lambda session: read_tree(session, search, folded, anchor, reach), self.show)

    def show(self, data: Window[TreeKey, Node]) -> None:
        self.cursor.show(data)
        self.sought = None
        if data.keys:
            self.folded -= {step[-1] for step in data.keys[data.at][:-1]}

    def move(self, move: str) -> None:
        node, self.sought = self.cursor.item, None
        if node is None or move not in ("left", "right"):
            super().move(move)
        elif node.has_branches and (node.task.id in self.folded) == (move == "right"):
            self.folded ^= {node.task.id}
        elif move == "left" and node.depth:
            self.sought = self.cursor.window.keys[self.cursor.at][-2][-1]
        elif move == "right" and node.is_dependency:
            self.sought = node.task.id

    def clicked(self, x: int, y: int, twice: bool) -> None:
        super().clicked(x, y, twice)
        node = self.cursor.item
        if node and node.has_branches and not twice and y >= self.heading_lines and 3 <= x - 3 * len(node.guides) <= 4:
            self.folded ^= {node.task.id}
            self.post_message(self.Moved())

    def hints(self) -> list[Line]:
        return [hint("← →", "fold", command_action("left"))]

    def content(self, width: int, height: int) -> list[Line]:
        if not self.cursor.window.items:
            return self.nothing("", width, height)
        now, reasons = self.state.now, self.state.reasons
        room = inside(width)
        why_width = min(36, room * 3 // 10)
        bar_width = 0 if room < 70 else 12 if room < 100 else 20
        name_width = max(1, min(72, room - why_width - bar_width - 5))

        def draw(node: Node, chosen: bool) -> list[Line]:
            task = node.task
            flag: Line = ((f"{NEEDS_YOU} ", "amber"),) if task.id in reasons else BLANK
            if task.id in self.state.marked:
                flag = ((f"{MARK} ", "bold accent"), *flag)
            priority = ("  ", "") if node.is_dependency or task.state in FINISHED else priority_label(task.priority)
            cells = (*fit(self._branch(node), name_width), GAP, priority, GAP, *_progress(node, bar_width))
            return [list_row((*cells, *flag, *_why(node, now, self.state.has_runner)), chosen, room)]

        rows = self.cursor.lines(height - 3, draw)
        heading = f" {'  TASK':{name_width + 4}}{'PROGRESS' * bool(bar_width):{bar_width}}STATE"
        body = sized([((heading, "bold muted"),), *rows], height - 2)
        return framed(body, width, title("Plan"), arrows=self.cursor.arrows)

    def _branch(self, node: Node) -> Line:
        task = node.task
        guides = "".join("│  " if more else "   " for more in node.guides[:-1])
        if node.guides:
            guides += ("├" if node.guides[-1] else "└") + ("╌╌" if node.is_dependency else "──")
        if node.depth > MOST_GUIDES:
            guides = "…" + guides[1:]
        mark = STATE_LOOKS[task.state]
        if node.is_dependency:
            return ((guides + "╌", "line"), (" needs ", "orange"), mark, (f" #{task.id} {task.title}", "muted"))
        if node.has_branches:
            fold = ("▸ " if task.id in self.folded else "▾ ", "accent")
        else:
            fold = ("─ " if node.guides else "  ", "line")
        weight = "muted" if task.state in FINISHED else "bold" if node.children else ""
        return ((guides, "line"), fold, mark, GAP, *task_label(task.id, task.title, weight))


def _progress(node: Node, width: int) -> Line:
    if not width or not node.children or node.is_dependency:
        return fit((), width)
    bar = meter(node.finished_children / node.children, width - 7, "green")
    return fit((*bar, (f" {node.finished_children}/{node.children}", "muted")), width)


def _why(node: Node, now: float, has_runner: bool) -> Line:
    task, tone = node.task, STATE_LOOKS[node.task.state][1]
    if task.assigned_agent and task.lease_lapsed(now):
        return (("lease lapsed: ", "red"), agent_label(task.assigned_agent))
    if task.assigned_agent and not task.is_waiting:
        return (("held by " if task.state == "in_progress" else "assigned to ", tone), agent_label(task.assigned_agent))
    if task.open_questions and task.state not in FINISHED:
        return waits_label(task, 0)
    if (node.is_free or task.state == "assigned") and task.is_waiting:
        if not task.gates:
            return ((f"waits for {counted(task.open_children, 'part')}", "muted"),)
        return (("waits for ", "muted"), (id_list(task.waiting_for), "orange"))
    if node.is_free:
        return (("▸ ready", "bold green"),)
    if task.state in ("submitted", "completed") and (landing := landing_label(task, has_runner)):
        return landing
    words = {"submitted": "awaits review", "revision": "sent back"}.get(task.state, task.state.replace("_", " "))
    cause = f": {task.note}" if task.note and task.state in ("blocked", "revision", "cancelled") else ""
    return ((words, "muted" if task.state in FINISHED else tone), (cause, "muted"))
