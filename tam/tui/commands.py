"""Everything that a person can ask for. The keys, the footer, the help and the palette all read this list."""

from typing import NamedTuple

from tam.rules import ACTIONS, Verb
from tam.tui.lines import Line, hint

VIEWS = ("board", "agents", "activity", "plan", "stats", "runs")
_LOCAL = ("editor", "shell", "new_run", "land_now", "take")
_ON_ONE_TASK = ("accept", "reject", "edit", "editor", "links")
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_KEY_NAMES = _ARROWS | {"pageup": "pgup", "pagedown": "pgdn", "escape": "esc", "delete": "del"}


class Command(NamedTuple):
    name: str
    keys: tuple[str, ...]  # each a character, or the name that Textual gives it
    words: str
    group: str
    verb: Verb | None = None  # the engine must permit this on the selected task
    writes: bool = False

    @property
    def local(self) -> bool:
        """Whether it uses a program, a file or the config of this machine, so that a browser does not get it."""
        return self.name in _LOCAL or self.group == "Projects"

    @property
    def many(self) -> bool:
        """Whether it acts on the marked tasks, when there are some."""
        return self.verb is not None and self.name not in _ON_ONE_TASK

    @property
    def settles(self) -> bool:
        """Whether it waits for the reads under way, since it acts on what they show."""
        return self.writes or self.name in ("needs_you", "open", "palette", "mark", "copy", "diff")

    @property
    def key(self) -> str:
        return key_name(self.keys[0]) if self.keys else ""


def key_name(key: str) -> str:
    return _KEY_NAMES.get(key, key.replace("ctrl+", "^"))


def _group(group: str, *rows: tuple[str, str, str], writes: bool = False) -> list[Command]:
    return [Command(name, tuple(keys.split()), words, group, None, writes) for name, keys, words in rows]


def _edit(name: str, keys: str, words: str, verb: Verb = "update") -> Command:
    return Command(name, tuple(keys.split()), words, "Edit", verb, True)


_ACTION_WORDS: dict[Verb, str] = {
    "accept": "Review and accept",
    "reject": "Review and reject",
    "reopen": "Reopen",
    "start": "Start",
    "done": "Mark as done",
    "delegate": "Delegate to an agent",
    "release": "Release it to the queue",
    "cancel": "Cancel",
    "claim": "Claim",
    "ack": "Acknowledge",
    "heartbeat": "Renew the lease",
    "progress": "Add a progress note",
    "submit": "Submit a result",
}

_ALL = [
    *_group(
        "Move",
        ("up", "up k", "Up"),
        ("down", "down j", "Down"),
        ("left", "left h", "Lane to the left; fold"),
        ("right", "right l", "Lane to the right; unfold"),
        ("page_up", "pageup ctrl+u", "A page up"),
        ("page_down", "pagedown ctrl+d", "A page down"),
        ("first", "g home", "First"),
        ("last", "G end", "Last; follow the activity"),
        ("shorter", "[", "Chart a shorter time"),
        ("longer", "]", "Chart a longer time"),
    ),
    *_group(
        "Look",
        *((name, str(number), f"{name.title()} view") for number, name in enumerate(VIEWS, 1)),
        ("needs_you", "! space", "What needs you"),
        ("open", "enter tab", "Open or leave the task"),
        ("report", "w", "What happened while away"),
        ("diff", "v", "See its work as a diff"),
        ("mark", "m", "Mark it, to act on several"),
        ("copy", "y", "Copy the selection or task"),
        ("filter", "/", "Filter"),
        ("back", "escape", "Go back; unmark; unfilter"),
    ),
    *(
        Command(verb, tuple(filter(None, [ACTIONS[verb].key])), words, "Act", verb, True)
        for verb, words in _ACTION_WORDS.items()
    ),
    Command("answer", ("A",), "Answer its question", "Act", None, True),
    Command("shell", ("$",), "Open a shell on its work", "Act", None, True),
    Command("done_with_summary", (), "Mark as done, with a summary", "Act", "done", True),
    _edit("comment", "c", "Comment", "comment"),
    _edit("edit", "e", "Edit"),
    _edit("editor", "E", "Edit in $EDITOR"),
    _edit("raise", "+", "Raise the priority"),
    _edit("lower", "-", "Lower the priority"),
    _edit("tags", "t", "Change the tags"),
    _edit("links", "L", "Change the dependencies"),
    _edit("delete", "X delete", "Delete", "delete"),
    *_group(
        "Edit",
        ("new", "n", "New task"),
        ("undo", "z ctrl+z", "Undo a deletion"),
        ("restore", "", "Restore a deleted task by its id"),
        writes=True,
    ),
    *_group(
        "Runs",
        ("new_run", "R", "Start a run"),
        ("pause_run", "P", "Pause or resume the run"),
        ("resize_run", "W", "Change its workers"),
        ("stop_run", "S", "Stop the run"),
        ("land_now", "I", "Land what waits"),
        ("take", "M", "Merge into your branch"),
        writes=True,
    ),
    *_group(
        "Projects",
        ("new_project", "", "New project"),
        ("rename_project", "", "Rename this project"),
        ("use_project", "", "Make this the current project"),
        ("review_project", "", "Require review in this project, or not"),
        ("delete_project", "", "Delete this project"),
        writes=True,
    ),
    *_group(
        "App",
        ("palette", ": ctrl+p", "Commands; jump to a task"),
        ("projects", "p", "Switch project"),
        ("theme", "T", "Light or dark theme"),
        ("help", "?", "Help"),
        ("quit", "q ctrl+c ctrl+q", "Quit"),
    ),
]
COMMANDS = {command.name: command for command in _ALL}


def command_action(name: str) -> str:
    """Give the Textual action that runs a command."""
    return f"app.command({name!r})"


def task_action(task_id: int) -> str:
    return f"app.go_to({task_id})"


def command_hint(name: str, words: str | None = None) -> Line:
    return hint(COMMANDS[name].key, words or name, command_action(name))
