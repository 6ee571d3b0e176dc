"""Making, editing and deleting tasks."""

from collections.abc import Collection

from tam.engine.task import TaskRow
from tam.errors import Conflict, Invalid
from tam.service import Session
from tam.service.actions import ActionReply
from tam.service.operations import tasks
from tam.service.queries.dashboard.detail import read_task
from tam.text import checked_tags, clip
from tam.tui.commands import COMMANDS
from tam.tui.dialogs.base import Dialog
from tam.tui.dialogs.form import Field, Form, Values
from tam.tui.flows.base import Flows, about, act, ask, holders, ids_in, named_all, one_id, selected, targets
from tam.tui.labels import named
from tam.tui.screen import MainScreen

FLOWS = Flows()
_BLANK_TASK = {"title": "", "description": "", "priority": "3", "tags": "", "parent": "", "review": "no"}
_DEPENDENCIES = "Ids of tasks to finish first, such as 12, 15"
_TRIES = 20


def _values_of(task: TaskRow) -> Values:
    return {
        "title": task.title,
        "description": task.content or "",
        "priority": str(task.priority),
        "tags": task.tags.replace(",", ", "),
        "parent": str(task.parent or ""),
        "review": "yes" if task.review else "no",
    }


def _fields(main: MainScreen, values: Values) -> list[Field]:
    fields = (
        Field("title", help="One line"),
        Field("description", help="Markdown", rows=max(3, min(14, main.size.height // 3))),
        Field("priority", choices="12345"),
        Field("tags", help="With commas between"),
        Field("parent", help="The id of the task that this is part of"),
        Field("review", choices=("no", "yes")),
    )
    return [field._replace(value=values[field.name]) for field in fields if field.name in values]


class Edit:
    """Saves the fields that were changed, unless someone else has edited the task since it was opened.

    Heartbeats and progress notes raise its revision too, but take nothing from an edit, so they are no conflict.
    """

    def __init__(self, session: Session, task: TaskRow) -> None:
        self.session, self.task_id, self.name = session, task.id, named(task)
        self.opened = self.seen = _values_of(task)

    def __call__(self, values: Values) -> str:
        changes = {name: value for name, value in values.items() if value != self.opened[name]}
        if not changes:
            return f"No change to {self.name}"
        for _ in range(_TRIES):
            task = read_task(self.session, self.task_id)
            before, self.seen = self.seen, _values_of(task)
            if theirs := {name: self.seen[name] for name in values if self.seen[name] != before[name]}:
                raise _conflict(theirs, changes)
            try:
                self._update(task, changes)
                return f"Saved {self.name}"
            except Conflict as refusal:
                if "revision" not in refusal.details:
                    raise
        raise Conflict("The task keeps changing. What you typed is kept; save again.")

    def _update(self, task: TaskRow, changes: Values) -> None:
        parent = one_id(changes.get("parent", ""), "the parent")
        tasks.update(
            self.session,
            task.id,
            title=changes.get("title"),
            description=changes.get("description"),
            priority=int(changes["priority"]) if "priority" in changes else None,
            tags=[changes["tags"]] if "tags" in changes else None,
            parent=parent,
            no_parent="parent" in changes and parent is None,
            review=changes["review"] == "yes" if "review" in changes else None,
            if_revision=task.revision,
        )


def _conflict(theirs: Values, mine: Collection[str]) -> Conflict:
    told = "; ".join(f"{name} is now “{clip(' '.join(value.split()), 80)}”" for name, value in theirs.items())
    outcome = "replace that" if theirs.keys() & set(mine) else "keep both"
    return Conflict(f"Conflict: someone else edited this task. Save again to {outcome}, or press esc. Its {told}.")


def _edit_form(main: MainScreen, heading: str, names: Collection[str] = _BLANK_TASK) -> Form[str]:
    task = selected(main).task
    values = {name: value for name, value in _values_of(task).items() if name in names}
    subject, save = "" if "title" in values else about([task]), Edit(main.state.session, task)
    return Form(main.backend, f"{heading} #{task.id}", subject, _fields(main, values), save, main.notify)


@FLOWS.add("new")
async def new(main: MainScreen) -> Dialog:
    session = main.state.session

    def add(values: Values) -> tasks.Added:
        return tasks.add(
            session,
            values["title"],
            description=values["description"],
            priority=int(values["priority"]),
            tags=[values["tags"]],
            depends_on=ids_in(values["depends_on"]),
            parent=one_id(values["parent"], "the parent"),
            review=values["review"] == "yes",
        )

    def added(reply: tasks.Added) -> None:
        if main.view.reveal(reply["task"]["id"]):
            main.view.filter_text = ""
        main.notify(f"Added {named(reply['task'])}")

    *fields, review = _fields(main, _BLANK_TASK)
    return Form(main.backend, "New task", "", [*fields, Field("depends_on", help=_DEPENDENCIES), review], add, added)


@FLOWS.add("edit")
async def edit(main: MainScreen) -> Dialog:
    return _edit_form(main, "Edit")


@FLOWS.add("editor")
async def editor(main: MainScreen) -> None:
    """Edit in the person's editor, by way of the form, which keeps the text if it cannot be saved."""
    await main.app.push_screen(form := _edit_form(main, "Edit"))
    await form.action_editor(then_submit=True)


@FLOWS.add("tags")
async def tags(main: MainScreen) -> Dialog:
    if not main.state.marked:
        return _edit_form(main, "Tags of", ["tags"])
    session = main.state.session

    def retag(task: TaskRow, values: Values) -> ActionReply:
        dropped = checked_tags([values["remove"]])
        kept = [tag for tag in checked_tags([task.tags, values["add"]]) if tag not in dropped]
        return tasks.update(session, task.id, tags=kept or [""], if_revision=task.revision)

    return ask(main, "tag them", "Tagged", [Field("add", help="With commas between"), Field("remove")], retag)


def _shift_priority(name: str, step: int, words: str) -> None:
    @FLOWS.add(name)
    async def run(main: MainScreen) -> None:
        session = main.state.session

        def shift(task: TaskRow) -> ActionReply:
            if not 1 <= task.priority + step <= 5:
                raise Invalid(f"P{task.priority} is the {'highest' if step < 0 else 'lowest'} priority")
            return tasks.update(session, task.id, priority=task.priority + step)

        act(main, f"{words} the priority of", shift)


_shift_priority("raise", -1, "Raised")
_shift_priority("lower", 1, "Lowered")


@FLOWS.add("links")
async def links(main: MainScreen) -> Dialog:
    session, task = main.state.session, selected(main).task

    def save(values: Values) -> str:
        # Only the difference is sent, so a link made meanwhile stays. Adding is first, since it may be refused.
        wanted, had = set(ids_in(values["depends_on"])), set(task.depends_on)
        for ids, remove in ((wanted - had, False), (had - wanted, True)):
            if ids:
                tasks.depend(session, task.id, on=sorted(ids), remove=remove)
        return f"Saved {named(task)}"

    fields = [Field("depends_on", ", ".join(map(str, task.depends_on)), _DEPENDENCIES)]
    advice = f"Its parent is set with {COMMANDS['edit'].key}, among its other fields."
    return Form(main.backend, "Dependencies", about([task], advice), fields, save, main.notify)


@FLOWS.add("delete")
async def delete(main: MainScreen) -> Dialog:
    session, holder = main.state.session, holders(targets(main))
    advice = f"{holder} holds it. " * bool(holder) + f"Afterwards, {COMMANDS['undo'].key} undoes this."

    def remember(replies: list[ActionReply]) -> None:
        main.state.deleted.append([reply["task"]["id"] for reply in replies])

    return ask(main, "delete", "Deleted", [], lambda task, _: tasks.delete(session, task.id), advice, remember)


def _restored(main: MainScreen, replies: list[ActionReply]) -> None:
    ids = {reply["task"]["id"] for reply in replies}
    main.state.deleted = [left for group in main.state.deleted if (left := [each for each in group if each not in ids])]
    main.view.reveal(replies[-1]["task"]["id"])
    main.notify(f"Restored {named_all(replies)}")


@FLOWS.add("undo")
async def undo(main: MainScreen) -> None:
    session, ids = main.state.session, main.state.deleted[-1][::-1]
    main.backend.write(lambda: [tasks.restore(session, each) for each in ids], lambda replies: _restored(main, replies))


@FLOWS.add("restore")
async def restore(main: MainScreen) -> Dialog:
    session = main.state.session

    def submit(values: Values) -> list[ActionReply]:
        if (task_id := one_id(values["task"], "the task")) is None:
            raise Invalid("give the id of the deleted task")
        return [tasks.restore(session, task_id)]

    fields = [Field("task", help="Its id; the Activity view lists deletions")]
    return Form(main.backend, "Restore", "", fields, submit, lambda replies: _restored(main, replies), "restore")
