"""`tam hook`: answering an agent client's event with context for its agent."""

import sys

from tam.cli.inputs import is_terminal
from tam.cli.invocation import Invocation
from tam.errors import Invalid, MissingProject
from tam.text import to_json


def hook(invocation: Invocation) -> None:
    """Give an agent its brief and new comments. A client runs this; `tam setup` installs it.

    Reads the client's event on standard input, and prints nothing if there is nothing to say.

    Examples:

        tam hook --project web
    """
    from tam.setup.hook import context_for, read_event

    if sys.stdin is None or is_terminal(sys.stdin):
        raise Invalid("an agent client runs this command; `tam brief` is the one to type")
    event = read_event(sys.stdin.buffer.read())
    try:
        context = context_for(invocation.load_agents_settings(), event)
    except MissingProject:
        return
    if context:
        print(to_json({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}}))
