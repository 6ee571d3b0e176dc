"""The store for a team: one PostgreSQL database that many machines share."""

import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence

import peewee
import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from tam.errors import TamError, Unavailable
from tam.settings import redacted
from tam.store.base import Mode, Store, T, Tx, Values, Watcher
from tam.store.models import FORMAT
from tam.store.models.base import Table
from tam.store.paging import in_order
from tam.store.postgres_connect import NotYet
from tam.store.postgres_transaction import OWN_BOARD, RECEIPT_SECONDS, SHARE_BOARD, MustRunAlone, PostgresTx
from tam.store.postgres_watch import PostgresWatcher
from tam.store.postgres_wire import Connection, Database
from tam.store.statement import Dialect, Select

RECONNECT_SECONDS = 20.0  # how long a client that had a connection waits for the server to come back
SILENCE_SECONDS = 10.0  # the server ends a write whose client has said nothing for this long
LOCK_SECONDS = 120.0  # long enough to outwait a big import
_READ_SILENCE_SECONDS = 3600.0  # a reader holds no lock, and may be writing to a slow pipe
_TRIES = 12
_CLOCK = "date_part('epoch', clock_timestamp())"
# Every query has an index made for it. Statistics lag behind a queue, and must not talk the planner out of it.
# Starting parallel workers takes ten times as long as reading a page of rows.
_PLANNER = {"jit": "off", "enable_seqscan": "off", "enable_bitmapscan": "off", "max_parallel_workers_per_gather": 0}
_SETTINGS = "SET LOCAL search_path = tam;" + "".join(f"SET LOCAL {name} = {to};" for name, to in _PLANNER.items())
_RACES = (errors.DeadlockDetected, errors.SerializationFailure, errors.UniqueViolation)


def _merged(query: Select, lists: Mapping[str, peewee.Field], rising: bool) -> Select:
    values = [peewee.SQL(f"unnest(%({name})s::{column.field_type}[]) AS {name}") for name, column in lists.items()]
    one = query.where(*(column == peewee.SQL(name) for name, column in lists.items()))
    head = in_order(one, query.selected_columns, rising).lateral().alias("head")
    columns = [getattr(head.c, column.name) for column in query.selected_columns]
    return in_order(peewee.Select([*values, head], columns), columns, rising)


def _for_each(query: Select, name: str) -> Select:
    listed = peewee.SQL(f"unnest(%({name})s::text[]) AS listed(value)")
    return Select([listed, query.lateral().alias("found")], [peewee.SQL("found.id")])


def _locked(query: Select, model: type[Table], skip: bool) -> Select:
    return query.for_update("FOR NO KEY UPDATE", of=model, skip_locked=skip)  # type: ignore[arg-type]


DIALECT = Dialect(
    name="postgres",
    one_of=lambda column, name: column == peewee.SQL(f"ANY(%({name})s)"),
    contains=lambda column, name: peewee.fn.strpos(column, peewee.SQL(f"%({name})s")) > 0,
    comma_list=lambda column: peewee.fn.string_agg(column.cast("text"), ","),
    bytes_in=peewee.fn.octet_length,
    locked=_locked,
    merged=_merged,
    for_each=_for_each,
)


def _limits(silence: float) -> str:
    seconds = {
        "lock_timeout": LOCK_SECONDS,
        "idle_in_transaction_session_timeout": silence,
        "tcp_user_timeout": silence,
    }
    return ";".join(f"SET LOCAL {name} = {limit * 1000:.0f}" for name, limit in seconds.items())


class PostgresStore(Store):
    """A board in PostgreSQL. A transaction is run again after a race or a lost connection."""

    dialect = DIALECT
    database: Database

    def __init__(self, url: str) -> None:
        self.location = redacted(url)
        self.database = Database(url)
        self._thread = threading.local()
        self._has_answered = False
        self._away_since: float | None = None

    def transact(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        silence = _READ_SILENCE_SECONDS if mode == "read" else SILENCE_SECONDS
        tries = 0
        while True:
            connection, tx, began = self._connection(), None, time.monotonic()
            try:
                tx = self._begin(connection, mode, silence)
                result = work(tx)
                if self._committed(tx):
                    return result
                fault = "the connection was lost"
            except MustRunAlone:
                mode = "exclusive"
                continue
            except psycopg.Error as error:
                if not (connection.closed or isinstance(error, _RACES)):
                    raise self._explained(error) from None
                fault = self.database.reason(error)
            finally:
                self._end(connection)
            if tx is None and connection.closed:  # a pooler takes connections while its server is away
                self._pause_or_raise(Unavailable(f"cannot reach {self.location}: {fault}"))
                continue
            if (tries := tries + 1) == _TRIES:
                raise Unavailable(f"{self.location} failed {_TRIES} times ({fault}); nothing was changed")
            if connection.closed and time.monotonic() - began > silence:  # it was cut off for being slow
                silence = min(silence * 3, _READ_SILENCE_SECONDS)
            time.sleep(random.uniform(0, 0.00025 * 2**tries))

    def new_task_ids(self, count: int) -> Sequence[int]:
        run = self.database.execute_sql
        if self._thread.mode == "write":
            return sorted(row[0] for row in run(f"SELECT nextval('task_id_seq') FROM generate_series(1, {count:d})"))
        # Running alone, it can leave the sequence until the commit, so a refusal or a dry run uses up no ids.
        used = "SELECT greatest((SELECT max(id) FROM task), last_value - 1 + is_called::int) FROM task_id_seq"
        (last,) = run(used).fetchall()[0]
        return range(last + 1, last + 1 + count)

    def watch(self) -> Watcher:
        return PostgresWatcher(self.database)

    def _connection(self) -> Connection:
        while True:
            try:
                return self.database.connection()
            except Unavailable as away:
                self._pause_or_raise(away)

    def _pause_or_raise(self, away: Unavailable) -> None:
        """Wait before the next try. An outage is waited out once, and not at all if the server has never answered."""
        now = time.monotonic()
        since = self._away_since = self._away_since or now
        if now >= since + RECONNECT_SECONDS or not (self._has_answered or isinstance(away, NotYet)):
            raise away from None
        time.sleep(random.uniform(0, min(0.3, 0.01 + now - since)))

    def _open(self, connection: Connection, mode: Mode, silence: float) -> None:
        """Queue the start of a transaction. All that it sets ends with it, so a pooler may hand the connection on."""
        kind = "REPEATABLE READ READ ONLY" if mode == "read" else "READ COMMITTED"
        connection.queue(f"BEGIN ISOLATION LEVEL {kind};{_SETTINGS}{_limits(silence)}")
        if mode != "read":
            connection.queue(OWN_BOARD if mode == "exclusive" else SHARE_BOARD)

    def _begin(self, connection: Connection, mode: Mode, silence: float, *, migrate: bool = True) -> PostgresTx:
        self._open(connection, mode, silence)
        try:
            now, found = connection.ask(f"SELECT {_CLOCK}, (SELECT format FROM tam.board_format)").fetchall()[0]
        except errors.UndefinedTable:
            if not migrate:
                raise
            found = None
        if found == FORMAT:
            self._thread.mode, self._has_answered, self._away_since = mode, True, None
            return PostgresTx(self, mode, now, connection)
        from tam.store import postgres_schema

        self._end(connection)
        self.require_set_up_allowed()
        self._open(connection, "exclusive", silence)
        postgres_schema.migrate(PostgresTx(self, "exclusive", 0, connection))
        connection.ask("COMMIT")
        connection.forget()
        return self._begin(connection, mode, silence, migrate=False)

    def _committed(self, tx: PostgresTx) -> bool:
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
        void = "INSERT INTO tam.receipt VALUES (%(began)s, %(token)s, false) ON CONFLICT DO NOTHING"
        query = f"SELECT committed, {_CLOCK} FROM tam.receipt WHERE (began, token) = (%(began)s, %(token)s)"
        unknown = TamError(
            f"the connection to {self.location} was lost during a commit, so the change may or may not have been "
            "made; look before you repeat it"
        )
        self._away_since = None
        try:
            while True:
                self.database.close()
                try:
                    connection = self.database.connection()
                    connection.queue(f"BEGIN ISOLATION LEVEL READ COMMITTED;{_limits(SILENCE_SECONDS)};{void}", receipt)
                    committed, now = connection.ask(query, receipt).fetchall()[0]
                    connection.ask("COMMIT")
                    break
                except (psycopg.Error, Unavailable):
                    self._pause_or_raise(Unavailable("no answer"))
        except TamError:
            raise unknown from None
        finally:
            self.database.close()
        if not committed and now >= receipt["began"] + RECEIPT_SECONDS:  # a true one may have been pruned
            raise unknown
        return bool(committed)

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
