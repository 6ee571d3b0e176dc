"""Declaring a flow, and the steps that most flows share."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from tam.engine.task import TaskRow
from tam.errors import Invalid, TamError
from tam.service.actions import ActionReply
from tam.service.queries.dashboard.detail import Detail, read_task
from tam.text import clip, counted
from tam.tui.dialogs.base import Dialog
from tam.tui.dialogs.form import Field, Form, Values
from tam.tui.labels import id_list, named
from tam.tui.screen import MainScreen
from tam.tui.threads import ignore

Flow = Callable[[MainScreen], Awaitable[Dialog | None]]  # it gives the dialog to open, if there is one


class Flows(dict[str, Flow]):
    """One module's flows, by the names of their commands."""

    def add(self, name: str) -> Callable[[Flow], Flow]:
        return lambda flow: self.setdefault(name, flow)


def selected(main: MainScreen) -> Detail:
    """Give the selected task. A command that needs one is offered only when there is one."""
    assert main.state.detail is not None
    return main.state.detail


def targets(main: MainScreen) -> list[TaskRow]:
    return [each.task for each in main.state.targets]


class _Outcome(NamedTuple):
    replies: list[ActionReply]
    refusals: dict[int, TamError]


class _Batch:
    """Calls an operation on each target. It is refused only if every call is."""

    def __init__(self, main: MainScreen, words: str) -> None:
        self.main, self.words, self.session, self.tasks = main, words, main.state.session, targets(main)
        self.were_marked = bool(main.state.marked)

    def run(self, call: Callable[[TaskRow], ActionReply]) -> _Outcome:
        outcome = _Outcome([], {})
        for task in self.tasks:
            try:
                outcome.replies.append(call(read_task(self.session, task.id) if self.were_marked else task))
            except TamError as refusal:
                outcome.refusals[task.id] = refusal
        if not outcome.replies:
            raise next(iter(outcome.refusals.values()))
        return outcome

    def announce(self, outcome: _Outcome) -> None:
        """Unmark the tasks that are done, and say what came of it."""
        replies, refusals = outcome
        for reply in replies:
            self.main.state.marked.pop(reply["task"]["id"], None)
        lines = [f"{self.words} {named_all(replies)}"]
        if unblocked := [task_id for reply in replies for task_id in reply.get("unblocked", ())]:
            lines.append(f"Now ready: {id_list(unblocked, 8)}")
        if refusals:
            task_id, refusal = next(iter(refusals.items()))
            reason = self.main.backend.redacted(refusal)
            lines.append(f"Still marked: {id_list(list(refusals), 8)}. #{task_id}: {reason}")
        notices = [f"#{reply['task']['id']}: {reply['notice']}" for reply in replies if "notice" in reply]
        self.main.notify("\n".join(lines + notices), severity="warning" if refusals or notices else "information")


def named_all(replies: Sequence[ActionReply]) -> str:
    """Name the task that was acted on, or count several."""
    return named(replies[0]["task"]) if len(replies) == 1 else counted(len(replies), "task")


def act(main: MainScreen, words: str, call: Callable[[TaskRow], ActionReply]) -> None:
    """Call an operation on the targets, and say in `words` that it was done."""
    batch = _Batch(main, words)
    main.backend.write(lambda: batch.run(call), batch.announce)


def ask(
    main: MainScreen,
    verb: str,
    words: str,
    fields: Sequence[Field],
    call: Callable[[TaskRow, Values], ActionReply],
    advice: str = "",
    then: Callable[[list[ActionReply]], object] = ignore,
) -> Form[_Outcome]:
    """Make a form that calls an operation on the tasks that were the targets when it opened."""
    batch = _Batch(main, words)

    def submit(values: Values) -> _Outcome:
        return batch.run(lambda task: call(task, values))

    def done(outcome: _Outcome) -> None:
        batch.announce(outcome)
        then(outcome.replies)

    return Form(main.backend, verb.split()[0].title(), about(batch.tasks, advice), fields, submit, done, verb)


def about(tasks: Sequence[TaskRow], advice: str = "") -> str:
    """Name the tasks that a form is about, on one line, above any advice."""
    many = f"{counted(len(tasks), 'task')}: {id_list([task.id for task in tasks], 12)}"
    subject = " ".join(f"#{tasks[0].id} {tasks[0].title}".splitlines()) if len(tasks) == 1 else many
    return f"{subject}\n{advice}" if advice else subject


def holders(tasks: Sequence[TaskRow]) -> str:
    return ", ".join(dict.fromkeys(task.assigned_agent for task in tasks if task.assigned_agent))


def ids_in(text: str) -> list[int]:
    words = re.findall(r"[^\s,;#]+", text)
    for word in words:
        if not word.isdecimal() or len(word) > 18:
            raise Invalid(f"'{clip(word, 40)}' is not a task id; write ids such as 12, 15")
    return list(map(int, words))


def one_id(text: str, what: str) -> int | None:
    ids = ids_in(text)
    if len(ids) > 1:
        raise Invalid(f"{what} is one task id")
    return ids[0] if ids else None
