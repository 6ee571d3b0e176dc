"""Starting a run that outlives its terminal. Run as a module, this file is that run."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from typing import NotRequired, TypedDict

from tam import errors
from tam.errors import TamError
from tam.processes import DETACHED, module_command, on_stop_signals
from tam.runs.last_run import remember_run
from tam.runs.logs import create_log, logs_folder
from tam.runs.options import RunOptions
from tam.runs.runner import Runner
from tam.service import Session
from tam.service.core.faults import as_internal_error
from tam.service.core.session import caller_of
from tam.settings import Settings, load_settings
from tam.text import to_json


class Detached(TypedDict):
    run: int
    log: str  # its events, one JSON object a line
    warnings: NotRequired[list[str]]


def detach(settings: Settings, options: RunOptions) -> Detached:
    """Return once the run has begun, or raise its refusal."""
    # Through a pipe, since a command line would show the database's password to every user.
    order = {"db": settings.database, "project": settings.project, "options": options.as_data()}
    pipe, command = subprocess.PIPE, module_command("tam.runs.detached")
    child = subprocess.Popen(
        command, cwd=settings.folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, **DETACHED
    )
    assert child.stdin and child.stdout
    with child.stdin:
        child.stdin.write(json.dumps(order).encode())
    with child.stdout:
        answer = json.loads(child.stdout.readline() or "{}")
    if "run" in answer:
        started = Detached(run=answer["run"], log=answer["log"])
        return started | {"warnings": answer["warnings"]} if answer["warnings"] else started
    child.wait()
    refusals = errors.Invalid, errors.NotFound, errors.MissingProject, errors.Forbidden, errors.Conflict
    kinds = {kind.code: kind for kind in refusals}
    message = answer.get("message", f"the runner exited with {child.returncode} before it began")
    raise kinds.get(answer.get("code"), TamError)(message)


def _main() -> None:
    order = json.load(sys.stdin)
    settings = load_settings(db=order["db"], project=order["project"])
    with ExitStack() as stack:

        def on_start(run_id: int) -> None:
            path = logs_folder(settings.home, settings.database) / f"run-{run_id}.log"
            log = stack.enter_context(create_log(path))
            remember_run(settings, options)
            _write({"run": run_id, "log": str(path), "warnings": runner.warnings})
            os.dup2(log.fileno(), sys.stdout.fileno())

        try:
            options = RunOptions.from_data(order["options"])
            runner = Runner(Session(settings, caller_of(settings, at_terminal=False)), options)
            with on_stop_signals(lambda _: runner.interrupt()):
                _write(runner.run(_write, on_start))
        except TamError as error:
            _write(error.as_data())
        except Exception as fault:  # noqa: BLE001 - there is no terminal to print a traceback on
            _write(as_internal_error(fault, settings).as_data())


def _write(line: object) -> None:
    print(to_json(line), flush=True)


if __name__ == "__main__":
    _main()
