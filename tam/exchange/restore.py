"""Putting a backup in place. Copying the file by hand is unsafe while its write-ahead log lies beside it."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from peewee import OP, Expression, fn

from tam.engine.guards import check_attended
from tam.errors import Conflict, Forbidden, Invalid, TamError, Unavailable
from tam.exchange.backup import back_up, time_in_a_name
from tam.service.access import replace_tokens, stored_tokens
from tam.service.core.session import Session
from tam.service.runner_locks import board_key
from tam.settings import Settings, is_postgres
from tam.settings.files import make_private_folder
from tam.store import Tx
from tam.store.models.attempts import Attempt
from tam.store.schema import refuse_newer
from tam.store.sqlite import STALL_SECONDS, SqliteStore
from tam.store.sqlite_files import copy_database, opened
from tam.store.statement import Dialect, Param, Query, statement


class Restored(TypedDict):
    path: str
    previous: str | None  # where the database that it replaces was kept


def restore_backup(session: Session, file: Path) -> Restored:
    """Replace the board with a SQLite backup, or load an export into a board with no tasks."""
    if session.caller.rights != "leader":
        raise Forbidden(f"backup --restore: only a leader may do this, not a {session.caller.role}")
    check_attended(session.caller, "backup --restore")
    try:
        with file.open("rb") as start:
            is_database = start.read(6) == b"SQLite"
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    if not is_database:
        _restore_export(session, file)
        return {"path": str(file.absolute()), "previous": None}
    if is_postgres(session.settings.database):
        raise Invalid(f"{file} is a SQLite file; restore the output of `tam --db {file} export --all-projects`")
    return {"path": str(file.absolute()), "previous": _restore_file(session, file)}


def _restore_export(session: Session, file: Path) -> None:
    from tam.exchange.formats import OWN
    from tam.exchange.importing import import_board
    from tam.exchange.projects import has_tasks

    if session.read(has_tasks):
        raise Conflict(
            f"{file} is not a SQLite file; if it is an export, it needs a database with no tasks, named with --db"
        )
    import_board(session, str(file), OWN)


def _restore_file(session: Session, file: Path) -> str | None:
    live = Path(session.settings.database)
    if live.exists() and live.samefile(file):
        raise Invalid(f"{file} is the database itself")
    try:
        with opened(file) as backup:
            _require_sound(backup, file)
        make_private_folder(live.parent)
        with _scratch_copy(file, live.parent) as copy:
            copy.transact("exclusive", lambda tx: _relocate_old_logs(tx, session.settings, file))
            previous = _moved_aside_if_ruined(live) if live.exists() else None
            is_there = live.exists()
            is_a_board = is_there and _is_readable(session)
            if not is_there:
                live.touch(mode=0o600)

            def keep_what_is_there() -> None:
                nonlocal previous
                previous = back_up(session)["path"] if is_there else previous
                tokens = session.read(stored_tokens) if is_a_board else []
                copy.transact("exclusive", lambda tx: replace_tokens(tx, tokens))

            # Under the lock, so that no write or revocation falls between being kept and being overwritten.
            _overwrite(live, copy.path, once_locked=keep_what_is_there)
    except (sqlite3.Error, OSError) as error:
        raise TamError(f"cannot restore {file}: {error}") from None
    return previous


@contextmanager
def _scratch_copy(file: Path, folder: Path) -> Iterator[SqliteStore]:
    """A copy of a backup in the current format, which may be changed."""
    with TemporaryDirectory(prefix="restoring-", dir=folder) as scratch:
        copy_database(file, Path(scratch, file.name))
        with closing(SqliteStore(os.path.join(scratch, file.name))) as copy:
            copy.transact("read", lambda _: None)
            yield copy


@statement
def _move_logs(_: Dialect) -> Query:
    is_old = Attempt.run_id.is_null() & (fn.SUBSTR(Attempt.log, 1, fn.LENGTH(Param("old"))) == Param("old"))
    name = fn.SUBSTR(Attempt.log, fn.LENGTH(Param("old")) + 1)
    return Attempt.update(log=Expression(Param("new"), OP.CONCAT, name)).where(is_old)


def _relocate_old_logs(tx: Tx, settings: Settings, file: Path) -> None:
    """Point the attempts from before tam 3 at the folder that has their logs.

    The migration named it after the file that it ran on: the scratch copy, or the backup if that was ever opened.
    """
    own = board_key(str(file.absolute()))
    was_a_board = (settings.home / "logs" / own).is_dir()
    for old in (board_key(tx.store.location), own):
        tx.run(_move_logs(), old=old, new=own if was_a_board else board_key(settings.database))


def _is_readable(session: Session) -> bool:
    try:
        session.read(stored_tokens)
    except Unavailable:
        raise
    except TamError:  # the board is damaged, or a newer tam's
        return False
    return True


def _overwrite(live: Path, copy: Path, once_locked: Callable[[], None]) -> None:
    """Copy over the live file in one transaction, so that clients see the old board or the new.

    SQLite takes the write lock with the first page. `once_locked` runs then, and if it changes `copy`, SQLite starts
    again from there without letting the lock go (sqlite.org/c3ref/backup_finish.html).
    """
    pending = [once_locked]

    def after_page(status: int, remaining: int, total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise Unavailable("the database is locked by another program; try again")
        if pending:
            pending.pop()()

    with opened(copy) as source, opened(live, STALL_SECONDS) as target:
        source.backup(target, pages=1, progress=after_page)


def _require_sound(backup: sqlite3.Connection, file: Path) -> None:
    try:
        is_sound = backup.execute("PRAGMA quick_check").fetchall() == [("ok",)]
        backup.execute("SELECT title, content, status FROM task, project LIMIT 0")
    except sqlite3.DatabaseError:
        is_sound = False
    if not is_sound:
        raise Invalid(f"{file} is damaged or is not a tam board, so nothing was changed")
    refuse_newer(backup.execute("PRAGMA user_version").fetchone()[0], str(file))


def _moved_aside_if_ruined(live: Path) -> str | None:
    try:
        with opened(live, STALL_SECONDS) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        # SQLite can neither copy nor write to it, so it moves aside, and its log with it.
        aside = f"{live}.damaged-{time_in_a_name()}-{os.urandom(2).hex()}"
        for part in ("", "-wal", "-shm"):
            if os.path.exists(f"{live}{part}"):
                os.rename(f"{live}{part}", f"{aside}{part}")
        return aside
    return None
