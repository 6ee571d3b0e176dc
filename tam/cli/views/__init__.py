"""Output for people. A view turns a `Reply` into lines; an operation with no view gets the generic one."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from tam.cli.terminal import say
from tam.service import Data, Session

# Named, not imported, so that a command loads only its own view.
_VIEWS = {
    "task.list": "tasks:listing",
    "task.show": "tasks:detail",
    "task.next": "actions:next_task",
    "task.history": "history:task_history",
    "task.events": "history:task_events",
    "events": "history:timeline",
    "status": "status:status",
    "brief": "status:brief",
    "config": "status:config",
    "plan": "workflow:plan",
    "workflow": "workflow:workflow",
    "init": "projects:init",
    "project.list": "projects:listing",
    "project.current": "projects:current",
    "project.review": "projects:review",
    **dict.fromkeys(("project.add", "project.use", "project.edit", "project.del"), "projects:confirmation"),
}


class Reply(NamedTuple):
    command: str
    arguments: Mapping[str, Any]
    data: Data
    session: Session


def show(reply: Reply) -> None:
    about_a_task = isinstance(reply.data, dict) and isinstance(reply.data.get("task"), dict)
    name = _VIEWS.get(reply.command, "actions:confirmation" if about_a_task else "generic:anything")
    module, _, function = name.partition(":")
    say(getattr(import_module(f"{__name__}.{module}"), function)(reply))
