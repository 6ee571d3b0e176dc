"""Landing accepted work from the dashboard, and telling the person how that went."""

import json
import os
import subprocess
from typing import TYPE_CHECKING

from tam.engine.task import TaskRow
from tam.errors import TamError
from tam.service import Session, landings
from tam.service.queries.dashboard.detail import read_task
from tam.service.queries.landings import Landing
from tam.text import counted
from tam.tui.backend import Backend
from tam.tui.labels import named
from tam.tui.lines import Line
from tam.tui.threads import ignore, job

if TYPE_CHECKING:
    from tam.runs.landing.on_demand import TargetStatus


def read_target(session: Session) -> "TargetStatus | None":
    """Ask git how the target stands against the person's branch, if this machine has them."""
    if session.caller.only_project:  # this machine's repository may be another project's
        return None
    from tam.runs.landing.on_demand import target_status  # slow to import, so on a reader's thread

    try:
        return target_status(session)
    except TamError:
        return None


def target_line(target: "TargetStatus") -> Line:
    words, tone = (f"{counted(target.ahead, 'task')} not", "amber") if target.ahead else ("all", "muted")
    return ((target.into, "bold cyan"), (f": {words} on {target.users_branch}", tone))


def _land(session: Session) -> list[Landing]:
    """Run `tam land` as a process, which quitting does not cut short. Give the landings that are left."""
    from tam.processes import DETACHED, module_command

    # In the environment, since a URL's password would show in the list of processes.
    board = {
        "TAM_DB": session.settings.database,
        "TAM_PROJECT": session.project_name or "",
        "TAM_ROLE": session.caller.role,
    }
    try:
        ended = subprocess.run(
            [*module_command("tam"), "land", "--json"],
            env=os.environ | board,
            cwd=session.settings.folder,
            check=False,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            **DETACHED,
        )
        if ended.returncode:
            raise TamError(f"Nothing landed: {json.loads(ended.stderr.strip().splitlines()[-1])['error']['message']}")
    except (OSError, ValueError, LookupError) as error:
        raise TamError(f"`tam land` ended with no answer ({error})") from None
    return landings.unfinished(session)


def drain(backend: Backend) -> None:
    """Land what waits, after any landing that this dashboard has under way. A live run needs no help."""
    state, session = backend.state, backend.state.session

    def ended(left: list[Landing]) -> None:
        if stuck := next((each for each in left if each.state == "waiting" and each.why), None):
            backend.app.notify(f"#{stuck.task_id} has not landed: {stuck.why}", severity="warning")

    def finish() -> None:
        state.landings -= 1
        for reader in backend.readers:
            reader.mark_stale()

    if not (state.remote or state.read_only or (state.summary and state.summary.has_runner)):
        state.landings += 1
        backend.lander.submit(lambda: _land(session), ended, backend.report, finish)


def follow(backend: Backend, task_id: int) -> None:
    """Get a task's accepted work landed, and say so when it has landed or been sent back."""
    session = backend.state.session

    def show(task: TaskRow) -> None:
        if task.landing_state == "waiting":
            return
        backend.close_reader(reader)
        if task.landing_state == "landed":
            commit = (task.landed_commit or "")[:8]
            backend.app.notify(f"Landed {named(task)}\non {task.landing_target} as {commit}")
        else:
            backend.app.notify(f"{named(task)} did not land. {task.note or ''}", severity="warning")

    reader = backend.open_reader(lambda: job(lambda: read_task(session, task_id), show, ignore))
    reader.ask()
    drain(backend)
