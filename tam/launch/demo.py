"""`tam demo`."""

from typing import Annotated

import typer

from tam.cli.invocation import Invocation
from tam.launch import open_dashboard


def demo(
    invocation: Invocation,
    view: Annotated[str | None, typer.Option(help="The view to open", metavar="NAME")] = None,
) -> None:
    """Watch simulated agents work and land code in a throwaway repository.

    The run, its worktrees and its merge queue are real. The agents follow a script, and their tokens and cost are
    made up. It needs git and no network, and leaves nothing behind.

    Examples:

        tam demo

        tam demo --view agents
    """
    from tam.demo import simulated_board

    invocation.require_terminal("the demo")
    with simulated_board() as settings:
        open_dashboard(settings, view, read_only=False)
