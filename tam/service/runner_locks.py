"""Telling for certain whether a runner on this machine is alive, by a file lock that the system frees when it dies.

A lease only says that its holder has not been heard, and every lease lapses while a laptop sleeps.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tam.engine.caller import Caller
from tam.engine.request import Request
from tam.engine.task import TaskRow
from tam.engine.transition import transition
from tam.service.core.session import Session
from tam.service.queries.runs import RunRow, load_run
from tam.settings import Settings, redacted
from tam.store import Tx

if TYPE_CHECKING:
    from filelock import BaseFileLock


def board_key(database: str) -> str:
    """A short name for a board, for its files under ~/.tam."""
    import hashlib

    return hashlib.sha256(os.fsencode(redacted(database))).hexdigest()[:12]


def runner_file(settings: Settings, run: RunRow) -> Path:
    """The file that a runner keeps while it lasts. Its lock is beside it."""
    return settings.home / "runs" / "live" / f"{board_key(settings.database)}-{run.id}-{run.started}.json"


def runner_lock(settings: Settings, run: RunRow) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(runner_file(settings, run).with_suffix(".lock"), timeout=0.05, thread_local=False)


def runner_state(settings: Settings, run: RunRow) -> Literal["alive", "dead", "elsewhere"]:
    """`elsewhere` if the lock cannot tell, so that the lease must."""
    try:
        runner_file(settings, run).stat()
        with runner_lock(settings, run):
            return "dead"
    except TimeoutError:
        return "alive"
    except OSError:  # no such file, a full disk, or an agent's sandbox
        return "elsewhere"


def is_kept_by_runner(session: Session, tx: Tx, task: TaskRow) -> bool:
    """Whether a task's lease has lapsed though its runner, which is not the caller, is alive on this machine."""
    if task.run_id is None or task.run_id == session.caller.run or not task.lease_lapsed(tx.now):
        return False
    run = load_run(tx, task.run_id)
    return run is not None and runner_state(session.settings, run) == "alive"


def renew_for_runner(session: Session, tx: Tx, task: TaskRow) -> TaskRow | None:
    """Renew the lease of such a task, so that a claim does not take it. Returns None for any other task."""
    if not is_kept_by_runner(session, tx, task):
        return None
    holder = Caller(task.assigned_agent, "worker", attempt=task.attempt, run=task.run_id)
    return transition(tx, holder, task, Request("heartbeat", lease_seconds=task.lease_seconds)).task
