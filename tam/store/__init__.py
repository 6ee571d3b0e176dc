"""The database: models, transactions, migrations, and what differs between SQLite and PostgreSQL."""

import sys

# peewee imports every driver that is installed, which can triple the time of a call on SQLite.
_hidden = [name for name in ("psycopg", "psycopg2", "psycopg2cffi", "pymysql", "MySQLdb") if name not in sys.modules]
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
try:
    import peewee  # noqa: F401
finally:
    for _name in _hidden:
        del sys.modules[_name]

from tam.errors import TamError  # noqa: E402
from tam.settings import is_postgres  # noqa: E402
from tam.store.base import Store, Tx, Watcher  # noqa: E402

__all__ = ["Store", "Tx", "Watcher", "open_store"]


def open_store(database: str) -> Store:
    """A store for a path or URL. Nothing is touched until the first transaction."""
    if is_postgres(database):
        try:
            from tam.store.postgres import PostgresStore
        except ImportError:
            raise TamError(
                "a postgresql:// database needs the driver psycopg; install tam with its extra, tam-board[postgres]"
            ) from None
        return PostgresStore(database)
    from tam.store.sqlite import SqliteStore

    return SqliteStore(database)
