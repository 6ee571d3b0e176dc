"""Carrying a command out, if it is on offer."""

import time

from tam.tui.commands import COMMANDS, Command
from tam.tui.flows import actions, editing, looking, morning, projects, runs
from tam.tui.screen import MainScreen
from tam.tui.state import State

_FLOWS = actions.FLOWS | editing.FLOWS | looking.FLOWS | morning.FLOWS | projects.FLOWS | runs.FLOWS
_REACTION_SECONDS = 1.0
_WITHOUT_SUBJECT = {
    "answer": "This task has no open question",
    "undo": "Nothing to undo",
    "diff": "No commit has been handed in for this task",
    "shell": "This task has no unlanded work that is free to open",
}


async def dispatch(main: MainScreen, name: str) -> None:
    command, state = COMMANDS[name], main.state
    if name != "quit" and (command.settles or main.view.behind):
        await main.backend.settled()
    if command.verb and state.slid_at and time.monotonic() - state.slid_at < _REACTION_SECONDS:
        state.slid_at = None  # the key was meant for the task that was selected a moment ago
        main.notify("Nothing was done: the selection has just moved to another task", severity="error")
    elif state.offers(command):
        main.app.clear_notifications()  # it would cover a dialog's keys
        if dialog := await _FLOWS[name](main):
            await main.app.push_screen(dialog)
    else:
        main.notify(_why_not(state, command), severity="error")


def _why_not(state: State, command: Command) -> str:
    if command.local and state.remote:
        return "That works only in a terminal on the board's machine"
    if state.read_only:
        return "This dashboard is read-only"
    if not state.permits(command):
        return "That is for a leader or a person"
    if state.no_project:
        return f"Choose or make a project first: press {COMMANDS['projects'].key}"
    if command.verb is None:
        return _WITHOUT_SUBJECT.get(command.name, "Choose a run that is under way, in the Runs view")
    if state.marked and command.many:
        return f"Cannot “{command.words.lower()}” any of the marked tasks"
    if (task := state.task) is None:
        return "Still reading the task; try again" if state.selected else "No task is selected"
    why = f", held by {task.assigned_agent}" if task.assigned_agent else " and needs review" * task.needs_review
    return f"Cannot “{command.words.lower()}” now: #{task.id} is {task.state.replace('_', ' ')}{why}"
