"""A consistent copy of the whole database, taken while others write."""

import os
import sqlite3
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypedDict

from tam.errors import Conflict, NotFound, TamError
from tam.exchange.outputs import cannot_write, whole_file
from tam.service.core.session import Session
from tam.settings import is_postgres
from tam.settings.files import make_private_folder
from tam.store.sqlite_files import copy_database, opened


class Backup(TypedDict):
    path: str
    bytes: int


def back_up(session: Session, file: Path | None = None) -> Backup:
    """Copy SQLite as a database, or PostgreSQL as an export. With no name, or a folder, one is made up."""
    database = session.settings.database
    on_server = is_postgres(database)
    if not on_server and not Path(database).is_file():
        raise NotFound(f"there is no database at {database} yet, so there is nothing to back up")
    if file and not file.is_dir():
        if not _copied(session, file):
            raise Conflict(f"{file} already exists, and a backup never overwrites; choose another name")
        return _described(file)
    folder = file or (session.settings.home if on_server else Path(database).parent)
    try:
        make_private_folder(folder)
    except OSError as error:
        raise cannot_write(folder, error) from None
    stem = f"{'tam' if on_server else Path(database).stem}-{time_in_a_name()}"
    suffix = ".jsonl" if on_server else ".db3"
    names = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.bak{suffix}" for number in count(1))
    return _described(next(name for name in names if _copied(session, name)))


def time_in_a_name() -> str:
    return time.strftime("%Y%m%d-%H%M%S", time.gmtime())


def _described(file: Path) -> Backup:
    return {"path": str(file.absolute()), "bytes": file.stat().st_size}


def _copied(session: Session, target: Path) -> bool:
    """Write the backup, unless the name is taken."""
    database = session.settings.database
    if os.path.lexists(target):
        return False
    try:
        if is_postgres(database):
            from tam.exchange.exporting import export_board

            with whole_file(target, replace=False, mode=0o600) as out:
                export_board(session, out, all_projects=True)
        else:
            copy_database(Path(database), target)
            _drop_tokens(target)
    except FileExistsError:
        return False
    except OSError as error:
        raise cannot_write(target, error) from None
    except sqlite3.Error as error:
        raise TamError(f"cannot copy {database} to {target}: {error}") from None
    return True


def _drop_tokens(backup: Path) -> None:
    """A token may be revoked later, and must not come back if the backup is put in place by hand."""
    # An older board has no such table, and a damaged one is still worth its copy.
    with suppress(sqlite3.DatabaseError), opened(backup) as connection, connection:
        connection.execute("DELETE FROM access_token")
