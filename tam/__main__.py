"""The `tam` program."""

import gc
import os
import sys

from tam.deferred import deferring

# By peewee and typer. Importing them would add an eighth to a call.
SELDOM_USED = ("calendar", "hashlib", "shellingham", "socket", "subprocess")


def main() -> None:
    # Start-up makes no garbage, so collecting during it is lost time. `tam.cli.dispatch` turns it back on.
    gc.disable()
    try:
        with deferring(*SELDOM_USED):
            import typer  # noqa: F401

            import tam.store  # noqa: F401 - before anything else imports peewee, to keep unused drivers from loading
        from tam.cli.tree import run
        from tam.launch import COMMANDS, open_dashboard

        status = run(sys.argv[1:], COMMANDS, open_dashboard)
    except KeyboardInterrupt:  # while still importing
        status = 130
    # All is flushed and closed, and tearing the interpreter down would add a tenth to a call.
    # A coverage or profiling tool still needs an ordinary exit to write its results.
    if sys.gettrace() or sys.getprofile():
        sys.exit(status)
    os._exit(status)


if __name__ == "__main__":
    main()
