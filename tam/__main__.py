"""The `tam` program."""

import gc
import sys


def main() -> None:
    # Start-up makes no garbage, so collecting during it is lost time. `tam.cli.dispatch` turns it back on.
    gc.disable()
    if not sys.flags.safe_path:
        # Under `python -m tam` this is the working folder, where any file could stand in for a module.
        del sys.path[0]
    try:
        import tam.store  # noqa: F401 - before anything else imports peewee, to keep unused drivers from loading
        from tam.cli.tree import run
        from tam.launch import open_dashboard

        status = run(sys.argv[1:], open_dashboard)
    except KeyboardInterrupt:  # while still importing
        status = 130
    sys.exit(status)


if __name__ == "__main__":
    main()
