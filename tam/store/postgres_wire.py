"""A PostgreSQL connection that spends few round trips, keeps no session state, and stores any text."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from operator import itemgetter

import peewee
import psycopg
from psycopg.abc import Params
from psycopg.adapt import Dumper
from psycopg.types.numeric import Int8Dumper, IntLoader
from psycopg.types.string import StrDumper

from tam.errors import TamError
from tam.settings import redacted
from tam.store.base import Row, Values
from tam.store.postgres_connect import connect, reason
from tam.store.statement import Delete, Insert, quoted
from tam.text import to_json

_OLDEST_SERVER = 13
_MESSAGE_CHARACTERS = 1 << 20
_COPY_ROWS = 200
_DELETE_ROWS = 1000


def _escaped(text: str) -> str:
    """Spell NUL, which PostgreSQL's text cannot hold, as a pair of characters.

    This keeps the order, and no search matches half a pair, as searched text has no capitals.
    """
    return text.replace("\1", "\1S").replace("\0", "\1N")


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return _escaped(obj).encode()


def _unescaped(text: str) -> str:
    return text.replace("\1N", "\0").replace("\1S", "\1")


def _text_in(rows: list[Row]) -> str:
    """All the text of some rows. Looking at it once is far quicker than converting each value in Python."""
    return "".join(filter(str.__instancecheck__, chain.from_iterable(rows)))


class _Cursor(psycopg.ClientCursor[Row]):
    """A cursor whose rows, read with `fetchall` or by iterating, have their text unescaped."""

    def fetchall(self) -> list[Row]:
        rows = super().fetchall()
        if "\1" not in _text_in(rows):
            return rows
        return [tuple(_unescaped(cell) if type(cell) is str else cell for cell in row) for row in rows]

    def __iter__(self) -> Iterator[Row]:  # type: ignore[override]
        return iter(self.fetchall())


class _FlagDumper(Dumper):
    def dump(self, obj: bool) -> bytes:
        return b"1" if obj else b"0"


class Connection(psycopg.Connection[Row]):
    """A connection that sends statements in batches: one whose answer is not needed travels with the next.

    The driver quotes the values, so a batch is one message. The server has all of it before it runs any,
    and so never waits for the network while it holds a lock that the batch took.
    """

    wrote: bool
    may_split: bool  # whether a long queue may be sent in parts, to bound its memory
    _queue: list[str]
    _queued_characters: int

    def forget(self) -> None:
        """Drop what is queued, ready for a new transaction."""
        self.wrote, self.may_split, self._queue, self._queued_characters = False, True, [], 0

    def queue(self, sql: str, values: Params | None = None) -> None:
        if self.may_split and self._queued_characters > _MESSAGE_CHARACTERS:
            self._send()
        text = sql if values is None else psycopg.ClientCursor(self).mogrify(sql, values)
        self._queue.append(text)
        self._queued_characters += len(text)

    def queue_rows(self, statement: Insert, rows: Iterable[Values]) -> int:
        """Queue an insert of many rows to a statement. Returns how many."""
        columns = quoted(statement.columns)
        table, rest = statement.table, iter(rows)
        first = list(islice(rest, _COPY_ROWS))
        rows = chain(first, rest)
        if self.may_split and len(first) == _COPY_ROWS:
            return self._copy(f"COPY {table} ({columns}) FROM STDIN", [*map(itemgetter(*statement.columns), rows)])
        sql = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s)"
        batch: list[str] = []
        count = size = 0
        for row in rows:
            batch.append(to_json({name: _plain(row[name]) for name in statement.columns}))
            count, size = count + 1, size + len(batch[-1])
            if size > _MESSAGE_CHARACTERS:
                self.queue(sql, [f"[{','.join(batch)}]"])
                batch, size = [], 0
        if batch:
            self.queue(sql, [f"[{','.join(batch)}]"])
        return count

    def queue_deletions(self, statement: Delete, rows: Iterable[Values]) -> None:
        columns, marks = quoted(statement.columns), f"({','.join(['%s'] * len(statement.columns))})"
        keys = map(itemgetter(*statement.columns), rows)
        while batch := list(islice(keys, _DELETE_ROWS)):
            sql = f"DELETE FROM {statement.table} WHERE ({columns}) IN (VALUES {','.join([marks] * len(batch))})"
            self.queue(sql, list(chain.from_iterable(batch)))

    def _copy(self, sql: str, rows: list[Row]) -> int:
        """Load rows with COPY. It takes more round trips, but the server loads rows while the next ones are made."""
        if self._queue:
            self._send()
        cursor = self.cursor()
        text = _text_in(rows)
        if _escaped(text) == text:  # then the driver's own way will do, which is several times quicker
            cursor.adapters.register_dumper(str, StrDumper)
        with cursor.copy(sql) as copy:
            for row in rows:
                copy.write_row(row)
        return cursor.rowcount

    def ask(self, sql: str, values: Params | None = None) -> psycopg.Cursor[Row]:
        """Send what is queued, then this. The cursor holds the last statement's answer."""
        self.queue(sql, values)
        return self._send()

    def _send(self) -> psycopg.Cursor[Row]:
        message, self._queue, self._queued_characters = ";".join(self._queue), [], 0
        cursor = _Cursor(self).execute(message)
        while cursor.nextset():
            pass
        return cursor


def _plain(value: object) -> object:
    return _escaped(value) if type(value) is str else int(value) if type(value) is bool else value


class Database(peewee.PostgresqlDatabase):
    """peewee writes the SQL and keeps a connection for each thread; it never sees the driver."""

    def __init__(self, url: str) -> None:
        # SQLite's integers have 64 bits, and it orders text by code point whatever the locale.
        super().__init__("tam", field_types={"INT": "BIGINT", "TEXT": 'TEXT COLLATE "C"'})
        self._url = url

    def connection(self) -> Connection:
        """This thread's connection."""
        connection: Connection = super().connection()  # type: ignore[no-untyped-call]
        return connection

    def execute_sql(self, sql: str, params: Params | None = None) -> psycopg.Cursor[Row]:
        connection = self.connection()
        connection.wrote |= not sql.lstrip("(").startswith("SELECT")
        return connection.ask(sql, params)

    def reason(self, error: psycopg.Error) -> str:
        return reason(error, self._url)

    def _connect(self) -> Connection:
        connection = connect(self._url, partial(Connection.connect, autocommit=True, prepare_threshold=None))
        if problem := _unfit(connection):
            connection.close()
            raise TamError(f"cannot use {redacted(self._url)}: {problem}")
        connection.forget()
        adapters = connection.adapters
        for python_type, dumper in ((str, _TextDumper), (bool, _FlagDumper), (int, Int8Dumper)):
            adapters.register_dumper(python_type, dumper)
        adapters.register_loader("numeric", IntLoader)  # a sum of integers
        return connection

    def another_connection(self) -> Connection:
        return self._connect()

    def _set_server_version(self, conn: Connection) -> None:
        self.server_version = conn.info.server_version


def _unfit(connection: Connection) -> str | None:
    if connection.info.server_version < _OLDEST_SERVER * 10_000:
        return f"tam needs PostgreSQL {_OLDEST_SERVER} or later"
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        return f"its encoding is {encoding}; make one with `createdb --encoding UTF8 --template template0`"
    return None
