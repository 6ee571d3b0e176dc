"""The store for a team: one PostgreSQL database that many machines share."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import count, groupby
from operator import itemgetter
from typing import Any

import peewee
import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from tam.errors import TamError, Unavailable
from tam.settings import redacted
from tam.store.base import Mode, Store, T, Tx, Values, Watcher
from tam.store.models import FORMAT
from tam.store.postgres_watch import CHANNEL, PostgresWatcher
from tam.store.postgres_wire import Connection, Database
from tam.store.statement import Dialect, Insert, Statement

RECONNECT_SECONDS = 20.0  # how long a client that had a connection waits for the server to come back
SILENCE_SECONDS = 10.0  # the server ends a write whose client has said nothing for this long
LOCK_SECONDS = 120.0  # long enough to outwait a big import
RECEIPT_SECONDS = 3600
_READ_SILENCE_SECONDS = 3600.0  # a reader holds no lock, and may be writing to a slow pipe
_TRIES = 12
_ANALYZE_ROWS = 1_000
_PRUNE_EVERY = 64

_LOCKS = int.from_bytes(b"tam")
_SHARE_BOARD = f"SELECT pg_advisory_xact_lock_shared({_LOCKS}, 1)"
_OWN_BOARD = f"SELECT pg_advisory_xact_lock({_LOCKS}, 1)"
_OWN_LOG = f"SELECT pg_advisory_xact_lock({_LOCKS}, 2)"
_CLOCK = "date_part('epoch', clock_timestamp())"
# Every query has an index made for it. Statistics lag behind a queue, and must not talk the planner out of it.
_PLANNER = ("jit", "enable_seqscan", "enable_bitmapscan")
_SETTINGS = "SET LOCAL search_path = tam;" + "".join(f"SET LOCAL {name} = off;" for name in _PLANNER)
# Rows may have been given their ids, which a sequence does not notice.
_CATCH_UP_SEQUENCES = ";".join(
    f"SELECT setval('{table}_id_seq', top) FROM (SELECT max(id) AS top FROM {table}) AS used, {table}_id_seq "
    "WHERE top >= last_value"
    for table in ("project", "task", "task_events")
)
_RACES = (errors.DeadlockDetected, errors.SerializationFailure, errors.UniqueViolation)

DIALECT = Dialect(
    name="postgres",
    one_of=lambda column, name: column == peewee.SQL(f"ANY(%({name})s)"),
    contains=lambda column, name: peewee.fn.strpos(column, peewee.SQL(f"%({name})s")) > 0,
    comma_list=lambda column: peewee.fn.string_agg(column.cast("text"), ","),
    locked=lambda query, model, skip: query.for_update("FOR NO KEY UPDATE", of=model, skip_locked=skip),
)


class _Tx(Tx):
    def __init__(self, store: Store, mode: Mode, now: float, connection: Connection) -> None:
        super().__init__(store, mode, now)
        self.connection = connection
        self.receipt = {"began": int(now), "token": random.SystemRandom().getrandbits(63)}
        self._unanalyzed: dict[str, int] = {}

    def run(self, statement: Statement, /, **values: Any) -> Any:
        sql = self.sql(statement)
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) and " RETURNING " not in sql:
            self.connection.wrote = True
            return self.connection.queue(sql, values)
        return self.store.database.execute_sql(sql, values)

    def run_many(self, statement: Statement, rows: Iterable[Values]) -> None:
        if not isinstance(statement, Insert):
            for values in rows:
                self.run(statement, **values)
            return
        self.connection.wrote = True
        added = self._unanalyzed.get(statement.table, 0) + self.connection.queue_rows(statement, rows)
        self._unanalyzed[statement.table] = added

    def commit(self) -> None:
        """One round trip, so the lock that orders the log is never held while the network is crossed."""
        connection = self.connection
        connection.wrote = self.mode != "read" and (connection.wrote or bool(self.last_writes))
        if connection.wrote:
            connection.queue("INSERT INTO receipt VALUES (%(began)s, %(token)s, true)", self.receipt)
            if self.receipt["token"] % _PRUNE_EVERY == 0:
                connection.queue(f"DELETE FROM receipt WHERE began < {self.receipt['began'] - RECEIPT_SECONDS}")
            if self.mode == "relink":
                connection.queue(_CATCH_UP_SEQUENCES)
            connection.queue(_OWN_LOG)
            for statement, writes in groupby(self.last_writes, itemgetter(0)):
                self.run_many(statement, map(itemgetter(1), writes))
            if self.mode == "relink":
                connection.queue(_CATCH_UP_SEQUENCES)
            for table, added in self._unanalyzed.items():
                if added >= _ANALYZE_ROWS:
                    connection.queue(f"ANALYZE (SKIP_LOCKED) {table}")
            connection.queue(f"NOTIFY {CHANNEL}")
        connection.ask("COMMIT")


class PostgresStore(Store):
    dialect = DIALECT
    database: Database

    def __init__(self, url: str) -> None:
        self.location = redacted(url)
        self.database = Database(url)
        self._thread = threading.local()
        self._wait_until: float | None = 0.0  # None while the server answers; a first failure is not waited out

    def transact(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        silence = _READ_SILENCE_SECONDS if mode == "read" else SILENCE_SECONDS
        for tries in count(1):
            connection = self._connection()
            try:
                tx = self._begin(connection, mode, silence)
                result = work(tx)
                if self._committed(tx):
                    return result
                fault = "the connection was lost"
            except psycopg.Error as error:
                if not (connection.closed or isinstance(error, _RACES)):
                    raise self._explained(error) from None
                fault = self.database.reason(error)
            finally:
                self._end(connection)
            if tries == _TRIES:
                break
            if connection.closed:
                silence = min(silence * 2, _READ_SILENCE_SECONDS)  # it may have been cut off for being slow
            time.sleep(random.uniform(0, 0.001 * 2**tries) / 4)
        raise Unavailable(f"{self.location} failed {_TRIES} times ({fault}); nothing was changed")

    def new_task_ids(self, count: int) -> Sequence[int]:
        run = self.database.execute_sql
        if self._thread.mode == "write":
            return sorted(row[0] for row in run(f"SELECT nextval('task_id_seq') FROM generate_series(1, {count:d})"))
        # Running alone, it can leave the sequence until the commit, so a refusal or a dry run uses up no ids.
        used = "SELECT greatest((SELECT max(id) FROM task), last_value - 1 + is_called::int) FROM task_id_seq"
        (last,) = run(used).fetchone()
        return range(last + 1, last + 1 + count)

    def watch(self) -> Watcher:
        return PostgresWatcher(self.database)

    def _connection(self) -> Connection:
        while True:
            try:
                connection = self.database.connection()
            except Unavailable:
                self._wait_until = (
                    time.monotonic() + RECONNECT_SECONDS if self._wait_until is None else self._wait_until
                )
                if time.monotonic() >= self._wait_until:
                    raise
                time.sleep(random.uniform(0.05, 0.3))
            else:
                self._wait_until = None
                return connection

    def _open(self, connection: Connection, mode: Mode, silence: float) -> None:
        """All that it sets ends with the transaction, so a pooler may hand the connection on."""
        kind = "REPEATABLE READ READ ONLY" if mode == "read" else "READ COMMITTED"
        connection.queue(
            f"BEGIN ISOLATION LEVEL {kind};{_SETTINGS}SET LOCAL lock_timeout = {LOCK_SECONDS * 1000:.0f};"
            f"SET LOCAL idle_in_transaction_session_timeout = {silence * 1000:.0f};"
            f"SET LOCAL tcp_user_timeout = {silence * 1000:.0f}"
        )
        if mode != "read":
            connection.queue(_OWN_BOARD if mode == "relink" else _SHARE_BOARD)

    def _begin(self, connection: Connection, mode: Mode, silence: float, *, create: bool = True) -> _Tx:
        self._open(connection, mode, silence)
        try:
            now, found = connection.ask(f"SELECT {_CLOCK}, (SELECT format FROM tam.board_format)").fetchall()[0]
        except errors.UndefinedTable:
            if not create:
                raise
            from tam.store import postgres_schema

            self._end(connection)
            self._open(connection, "relink", silence)
            postgres_schema.create(self.database, self.location)
            connection.ask("COMMIT")
            connection.forget()
            return self._begin(connection, mode, silence, create=False)
        if found != FORMAT:
            from tam.store.schema import refuse_newer

            refuse_newer(found or 0, self.location)
            raise TamError(f"{self.location} is in no format that tam has written; restore a backup")
        self._thread.mode = mode
        return _Tx(self, mode, now, connection)

    def _committed(self, tx: _Tx) -> bool:
        try:
            tx.commit()
        except psycopg.Error:
            if not tx.connection.closed:
                raise
            return not tx.connection.wrote or self._has_receipt(tx.receipt)
        return True

    def _has_receipt(self, receipt: Values) -> bool:
        """Settle a commit whose answer was lost.

        Its receipt commits with it. Writing one under the same key waits for a commit that is under way,
        and makes one that is still on its way fail, so the answer cannot change afterwards.
        """
        for _ in range(_TRIES):
            self.database.close()
            try:
                connection = self._connection()
                connection.queue("BEGIN ISOLATION LEVEL READ COMMITTED")
                connection.queue(
                    "INSERT INTO tam.receipt VALUES (%(began)s, %(token)s, false) ON CONFLICT DO NOTHING", receipt
                )
                query = f"SELECT committed, {_CLOCK} FROM tam.receipt WHERE (began, token) = (%(began)s, %(token)s)"
                committed, now = connection.ask(query, receipt).fetchall()[0]
                connection.ask("COMMIT")
            except psycopg.Error:
                continue
            except TamError:
                break
            if committed or now < receipt["began"] + RECEIPT_SECONDS:
                return bool(committed)
            break
        self.database.close()
        raise TamError(
            f"the connection to {self.location} was lost during a commit, so the change may or may not have been "
            "made; look before you repeat it"
        )

    def _end(self, connection: Connection) -> None:
        connection.forget()
        if connection.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            try:
                connection.ask("ROLLBACK")
            except psycopg.Error:
                connection.close()
        usable = connection.info.transaction_status == TransactionStatus.IDLE
        if not usable and not self.database.is_closed() and self.database.connection() is connection:
            self.database.close()

    def _explained(self, error: psycopg.Error) -> TamError:
        reason = self.database.reason(error)
        if isinstance(error, errors.LockNotAvailable | errors.QueryCanceled):
            return Unavailable(f"the database {self.location} is busy ({reason}); try again")
        if isinstance(error, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction | errors.DiskFull):
            return TamError(f"cannot use {self.location} ({reason}); nothing was changed")
        return TamError(f"the database {self.location} failed: {reason}; run `tam doctor`")
