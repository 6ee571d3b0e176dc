"""The commands that change only what is shown: views, marks, the filter, the palette, the help and the theme."""

from functools import partial

from tam.engine.task import TaskRow
from tam.service.queries.dashboard.search import find_tasks, has_words
from tam.settings.files import set_key
from tam.text import printable
from tam.tui.commands import COMMANDS, VIEWS, Command, command_action
from tam.tui.dialogs.base import Dialog
from tam.tui.dialogs.filter import Filter
from tam.tui.dialogs.help import Help, main_help
from tam.tui.dialogs.picker import Option, Picker
from tam.tui.flows.base import Flows
from tam.tui.labels import id_list, state_label, task_label
from tam.tui.lines import said
from tam.tui.screen import MainScreen
from tam.tui.threads import ignore

FLOWS = Flows({view: partial(MainScreen.show_view, name=view) for view in VIEWS})
_MOST_FOUND = 30
_GROUP_ORDER = ("Act", "Edit", "Look", "Runs", "Projects", "App")


@FLOWS.add("open")
async def open_task(main: MainScreen) -> None:
    main.moved(opened=not main.state.reading)


@FLOWS.add("back")
async def back(main: MainScreen) -> None:
    """Close the task; failing that, drop the marks; failing that, clear the filter."""
    if not main.state.reading and main.state.marked:
        main.state.marked.clear()
    elif not main.state.reading:
        main.view.filter_text = ""
    main.moved()


@FLOWS.add("mark")
async def mark(main: MainScreen) -> None:
    if (detail := main.state.detail) and not main.state.marked.pop(detail.task.id, None):
        main.state.marked[detail.task.id] = detail
    if not main.state.reading:
        await main.move("down")
    main.repaint()


@FLOWS.add("copy")
async def copy(main: MainScreen) -> None:
    """Copy the selected text, or else the task's title, description and log, unwrapped."""
    text, page = main.get_selected_text(), main.state.page
    if not text and page:
        task = page.detail.task
        text = "\n\n".join(filter(None, (f"#{task.id} {task.title}", task.content, "\n".join(page.log))))
    if text:
        main.app.copy_to_clipboard(printable(text))
        main.clear_selection()
    main.notify(f"Copied {len(text):,} characters" if text else "There is nothing to copy")


@FLOWS.add("filter")
async def filter_view(main: MainScreen) -> Dialog:
    def apply(text: str) -> None:
        main.view.filter_text = text
        main.moved()

    return Filter(main.backend, main.view.filter_text, main.view.filter_help, apply)


@FLOWS.add("help")
async def show_help(main: MainScreen) -> Dialog:
    return Help(main.backend, partial(main_help, main.state, main.view.filter_help))


@FLOWS.add("theme")
async def theme(main: MainScreen) -> None:
    name = main.app.theme = "light" if main.app.theme == "dark" else "dark"
    main.repaint()
    if not (main.state.remote or main.state.read_only):
        path = main.state.session.settings.config_file
        main.backend.writer.submit(lambda: set_key(path, "theme", name), ignore, main.backend.report)


@FLOWS.add("quit")
async def quit_app(main: MainScreen) -> None:
    writer = main.backend.writer
    if writer.waiting_since:
        await main.backend.settled()
    warning = None
    if writer.waiting_since:
        warning = "A change is not saved yet: the database is busy. Quit again to give it up."
    elif unsent := [task_id for (task_id, _), comments in main.state.comments.items() if comments]:
        warning = f"Your comments on {id_list(unsent)} go only with a decision. Quit again to give them up."
    if warning and main.state.warned_of != (concern := (warning, writer.waiting_since)):
        main.state.warned_of = concern
        main.notify(warning, severity="error")
    else:
        await main.presence.leave()
        main.app.exit()


def _distance(command: Command, typed: str) -> tuple[bool, bool]:
    return command.name != typed, f" {typed}" not in f" {command.name} {command.words.lower()}"


@FLOWS.add("palette")
async def palette(main: MainScreen) -> Dialog:
    state = main.state
    session, task_id, has_project = state.session, state.selected, not state.no_project
    offered = [each for each in COMMANDS.values() if each.group in _GROUP_ORDER and each.name != "palette"]
    offered = sorted(filter(state.offers, offered), key=lambda command: _GROUP_ORDER.index(command.group))

    async def run(command: Command) -> None:
        if command.verb and state.selected != task_id:
            main.notify(f"#{task_id} is no longer the selected task", severity="error")
        else:
            await main.run_action(command_action(command.name))

    def option(command: Command) -> Option:
        target = "  marked" if command.many and state.marked else f"  #{task_id}" if command.verb else ""
        words, key = ((command.words, ""), (target, "muted")), said(command.key, "bold accent")
        return Option(command.name, words, key, partial(run, command))

    def commands(typed: str) -> list[Option]:
        found = [command for command in offered if has_words(f"{command.words} {command.name}", typed)]
        return [option(command) for command in sorted(found, key=lambda command: _distance(command, typed.lower()))]

    def jump_to(task: TaskRow) -> Option:
        label = task_label(task.id, task.title)
        return Option(f"#{task.id}", label, (state_label(task.state),), partial(main.go_to, task.id))

    def tasks(typed: str) -> list[Option]:
        return list(map(jump_to, find_tasks(session, typed, _MOST_FOUND))) if typed and has_project else []

    return Picker(main.backend, "Commands", "Type a command, or a task's id or words", commands, tasks)
