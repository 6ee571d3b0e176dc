"""Editing text in the person's own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from tam.errors import TamError


def edited(app: App[Any], text: str) -> str:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="tam-") as folder:
        path = Path(folder, "task.md")
        path.write_text(text, "utf-8")
        try:
            with app.suspend():  # it gives the terminal back only if nothing is raised inside it
                problem = _run(command, path)
            if problem is None:
                return path.read_text("utf-8-sig")
        except SuspendNotSupported:
            problem = "this terminal cannot be handed over"
        except (OSError, UnicodeDecodeError) as error:
            problem = f"its file cannot be read ({error})"
    raise TamError(f"The editor `{command}` changed nothing: {problem}")


def _run(command: str, path: Path) -> str | None:
    try:
        arguments = f'{command} "{path}"' if os.name == "nt" else [*shlex.split(command), str(path)]
        status = subprocess.call(arguments)
    except (OSError, ValueError) as error:
        return f"{error}. Set $EDITOR"
    except KeyboardInterrupt:
        return "it was interrupted"
    return f"it exited with status {status}" if status else None
