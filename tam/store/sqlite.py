"""The default store: one SQLite file that any number of processes share, with no daemon."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import peewee

from tam.errors import TamError, Unavailable
from tam.settings.files import make_private_folder, unwritable
from tam.store.base import Mode, Store, T, Tx, Values, Watcher
from tam.store.models import FORMAT
from tam.store.paging import in_order
from tam.store.sqlite_files import SAFE_PRAGMAS, checkpoint
from tam.store.statement import Dialect, Insert, Select, Statement, quoted
from tam.store.write_queue import WriteQueue

# A writer waits as long as the one before it is visibly writing, and this long once it is not.
STALL_SECONDS = 15.0
# SQLite's own waiting backs off to 100 ms a try, which starves the oldest waiter. So ask often.
_BUSY_TIMEOUT_SECONDS = 0.001
_LONGEST_PAUSE_SECONDS = 0.02
_POLL_SECONDS = 0.025
_ROWS_A_STATEMENT = 100
# A log that starts afresh is cut back to this size, so one that is larger is due for a checkpoint.
LOG_BYTES = 4 << 20
_PRAGMAS = (*SAFE_PRAGMAS, "foreign_keys = ON", "synchronous = FULL", f"journal_size_limit = {LOG_BYTES}")
# A trigger calls this, so that a program that lacks it cannot make derived data stale.
GUARD_FUNCTION = "this_board_needs_a_newer_tam"

FAULTS = (peewee.PeeweeException, sqlite3.Error)

sqlite3.register_adapter(list, json.dumps)


def _one_of(column: peewee.ColumnBase, name: str) -> peewee.ColumnBase:
    return column.in_(peewee.SQL(f"(SELECT value FROM json_each(:{name}))"))


def _merged(query: Select, lists: Mapping[str, peewee.Field], rising: bool) -> Select:
    """Merge ranges of an index. SQLite leaves each by itself, at the first row that falls outside the limit."""
    query = query.where(*(_one_of(column, name) for name, column in lists.items()))
    return in_order(query, query.selected_columns, rising)


def _for_each(query: Select, name: str) -> Select:
    """SQLite has no lateral join, but a table function may take a subquery that refers to an earlier table."""
    ids = peewee.fn.json_each(query.alias("ids").select_from(peewee.SQL("json_group_array(id)"))).alias("found")
    return Select([peewee.SQL(f"json_each(:{name}) AS listed"), ids], [peewee.SQL("found.value AS id")])


DIALECT = Dialect(
    name="sqlite",
    one_of=_one_of,
    contains=lambda column, name: peewee.fn.instr(column, peewee.SQL(f":{name}")) > 0,
    comma_list=peewee.fn.group_concat,
    bytes_in=lambda column: peewee.fn.length(column.cast("BLOB")),
    locked=lambda query, model, skip: query,
    merged=_merged,
    for_each=_for_each,
)


class _Tx(Tx):
    def run_many(self, statement: Statement, rows: Iterable[Values]) -> None:
        """Insert many rows a statement, so that its fixed costs, AUTOINCREMENT above all, are shared."""
        if not isinstance(statement, Insert):
            return super().run_many(statement, rows)
        head = f"INSERT INTO {statement.table} ({quoted(statement.columns)}) VALUES "
        marks = f"({','.join('?' * len(statement.columns))})"
        values = map(itemgetter(*statement.columns), rows)
        while batch := list(islice(values, _ROWS_A_STATEMENT)):
            self.store.database.execute_sql(head + ",".join([marks] * len(batch)), list(chain.from_iterable(batch)))
        return None


class SqliteStore(Store):
    """A board in a SQLite file, in WAL mode."""

    dialect = DIALECT

    def __init__(self, path: str) -> None:
        self.location = path
        self.path = Path(path)
        self.database = peewee.SqliteDatabase(path, timeout=_BUSY_TIMEOUT_SECONDS, cached_statements=512)
        self.database.register_function(lambda: None, GUARD_FUNCTION, 0)
        self._thread = threading.local()

    def transact(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        if mode == "read":
            return self.retry_while_busy(lambda: self._attempt(mode, work))
        with WriteQueue(self.location) as queue:

            def then_wake_next(tx: Tx) -> T:
                result = work(tx)
                queue.wake_next()
                return result

            result = self.retry_while_busy(lambda: self._attempt(mode, then_wake_next))
            with suppress(OSError, sqlite3.Error):  # the write is committed, and the next one tries again
                if os.path.getsize(self._thread.log) > LOG_BYTES:
                    checkpoint(self.path, self.database.connection())
            return result

    def new_task_ids(self, count: int) -> Sequence[int]:
        last = self.database.execute_sql("SELECT max(seq) FROM sqlite_sequence WHERE name = 'task'").fetchone()[0]
        return range((last or 0) + 1, (last or 0) + 1 + count)

    def watch(self) -> Watcher:
        store = SqliteStore(self.location)
        store.sets_up = self.sets_up
        return _VersionWatcher(store)

    def pragma(self, text: str) -> object:
        rows = self.database.execute_sql(f"PRAGMA {text}").fetchall()
        return rows[0][0] if rows else None

    def retry_while_busy(self, action: Callable[[], T]) -> T:
        """Run `action` on an open database of the current format, again while that is busy."""
        progress, deadline, began = None, None, time.monotonic()
        while True:
            try:
                self._connect()
                return action()
            except FAULTS as error:
                code = _result_code(error)
                if code not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
                    raise self._explained(error, code) from error
            seen = _status_of(self._log(), "st_size", "st_mtime_ns")
            if deadline is None or seen != progress:
                progress, deadline = seen, time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise Unavailable(f"the database {self.location} is locked by another program; try again")
            # A long wait means a crowd, and a crowd that keeps asking takes the processor from the writer.
            time.sleep(min((time.monotonic() - began) / 4, _LONGEST_PAUSE_SECONDS))

    def _attempt(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        connection = self.database.connection()
        try:
            connection.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            if connection.execute("PRAGMA user_version").fetchone()[0] == FORMAT:
                tx = _Tx(self, mode, time.time())
                result = work(tx)
                tx.run_last_writes()
                connection.execute("COMMIT")
                return result
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
        # An older backup was restored, or a newer tam has been here. Opening the file again deals with either.
        self._thread.file = None
        self._connect()
        return self._attempt(mode, work)

    def _connect(self) -> None:
        # A long-lived client must not go on writing to a file that was deleted or replaced.
        file = _file_identity(self.location)
        if file and file == getattr(self._thread, "file", None) and not self.database.is_closed():
            return
        self._thread.file = None
        self.database.close()
        if file is None:
            if not self.sets_up:
                raise Unavailable(f"the database {self.location} is gone; put it back, or restore a backup")
            self._create_file()
        for setting in _PRAGMAS:
            self.pragma(setting)
        if self.pragma("user_version") != FORMAT:
            self._migrate()
        if self.pragma("journal_mode") != "wal":
            self.pragma("journal_mode = WAL")
        self._thread.log = self._log()
        self._thread.file = file or _file_identity(self.location)

    def _log(self) -> str:
        """The write-ahead log's path. It lies beside the file itself, not beside a link to it."""
        return os.path.realpath(self.location) + "-wal"

    def _migrate(self) -> None:
        from tam.store.sqlite_schema import migrate

        self.require_set_up_allowed()
        self.pragma("foreign_keys = OFF")  # a table that others refer to may be rebuilt
        migrate(_Tx(self, "exclusive", 0), GUARD_FUNCTION)
        self.pragma("foreign_keys = ON")

    def _create_file(self) -> None:
        try:
            make_private_folder(self.path.parent)
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            if not os.path.lexists(self.path):
                raise unwritable(self.path.parent, error.strerror) from None

    def _explained(self, error: Exception, code: int | None) -> TamError:
        if code == sqlite3.SQLITE_CANTOPEN and self.path.is_dir():
            return TamError(f"the database {self.location} is a folder; name a file in it")
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            return unwritable(self.path.parent, f"{self.path.name}: {error}")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            fix = "restore a backup with `tam backup --restore FILE`"
            return TamError(f"{self.location} is damaged or is not a database ({error}); {fix}")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return TamError(f"cannot use {self.location} ({error}); is its disk full? Nothing was changed")
        return TamError(f"the database {self.location} failed: {error}; run `tam doctor`")


class _VersionWatcher(Watcher):
    """Polls on a connection of its own, since `data_version` ignores the commits of the one that asks."""

    def __init__(self, store: SqliteStore) -> None:
        self._store = store
        self._seen = self._version()

    def wait(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            time.sleep(max(0.0, min(_POLL_SECONDS, deadline - time.monotonic())))
            before, self._seen = self._seen, self._version()
            if self._seen != before:
                return True
            if time.monotonic() >= deadline:
                return False

    def close(self) -> None:
        self._store.close()

    def _version(self) -> tuple[sqlite3.Connection, object]:
        version = self._store.retry_while_busy(lambda: self._store.pragma("data_version"))
        return self._store.database.connection(), version


def _result_code(error: BaseException) -> int | None:
    while hasattr(error, "orig"):  # peewee wraps the driver's error
        error = error.orig
    code = getattr(error, "sqlite_errorcode", None)
    return code and code & 0xFF


def _status_of(path: str, *fields: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return tuple(getattr(status, field) for field in fields)


def _file_identity(path: str) -> tuple[int, ...] | None:
    return _status_of(path, "st_dev", "st_ino")
