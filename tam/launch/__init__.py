"""The commands that start another front end. They live above the front ends, so that none imports another.

Each is a function in a file of the same name, as in `tam.cli.commands`.
"""

from tam.service.core.session import caller_of
from tam.settings import Settings


def open_dashboard(settings: Settings, view: str | None, read_only: bool) -> None:
    from tam.tui import run_dashboard

    run_dashboard(settings, caller_of(settings, at_terminal=True), view=view, read_only=read_only)
