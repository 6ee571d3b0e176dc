"""Making the tables in a PostgreSQL database. They live in a schema of their own, `tam`."""

from tam.errors import TamError
from tam.store import schema
from tam.store.models import FORMAT
from tam.store.postgres_wire import Database


def create(database: Database, location: str) -> None:
    """Call it in a transaction that runs alone. Of clients that start together, all but the first find it done."""
    run = database.execute_sql
    query = "SELECT relname FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid WHERE nspname = 'tam'"
    found = {name for (name,) in run(query)}
    if "board_format" in found:
        return
    if found - {None}:
        raise TamError(f"the schema `tam` of {location} holds another program's tables, not a tam board")
    if not found:  # an administrator may have made it, for a user who may not
        run("CREATE SCHEMA tam")
    schema.create_tables(database)
    schema.create_indexes(database)
    run(f"CREATE TABLE board_format AS SELECT {FORMAT} AS format")
    run("CREATE TABLE receipt (began BIGINT, token BIGINT, committed BOOLEAN NOT NULL, PRIMARY KEY (began, token))")
    # Claimed tasks leave dead entries at the head of the queue's index, and statistics age as fast.
    run("ALTER TABLE task SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_analyze_scale_factor = 0.01)")
