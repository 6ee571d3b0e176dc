"""Making the tables in a PostgreSQL database, or upgrading them. They live in a schema of their own, `tam`."""

from typing import Any

from tam.errors import TamError
from tam.store import schema
from tam.store.base import Tx
from tam.store.models import FORMAT

_OWNER = "SELECT relowner::regrole::text, pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'task'::regclass"
_GRANTS = (
    "SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END "
    "FROM pg_class, aclexplode(relacl) WHERE oid = 'task'::regclass"
)


def migrate(tx: Tx) -> None:
    """Call it in a transaction that runs alone. Of clients that start together, all but the first find it done."""
    database, location = tx.store.database, tx.store.location
    run: Any = database.execute_sql
    query = "SELECT relname FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid WHERE nspname = 'tam'"
    names = {name for (name,) in run(query)}
    if "board_format" in names:
        (found,) = run("SELECT (SELECT format FROM board_format)").fetchone()
        if found == FORMAT:
            return
        schema.refuse_newer(found or 0, location)
        if found != 3:
            raise TamError(f"{location} is in no format that tam has written; restore a backup")
        _upgrade(tx)
        run(f"UPDATE board_format SET format = {FORMAT}")
    elif names - {None}:
        raise TamError(f"the schema `tam` of {location} holds another program's tables, not a tam board")
    else:
        if not names:  # an administrator may have made it, for a user who may not
            run("CREATE SCHEMA tam")
        schema.create_tables(database)
        run(f"CREATE TABLE board_format AS SELECT {FORMAT} AS format")
        run("CREATE TABLE receipt (began BIGINT, token BIGINT, committed BOOLEAN NOT NULL, PRIMARY KEY (began, token))")
    schema.create_indexes(database)
    # Claimed tasks leave dead entries at the head of the queue, and statistics age as fast.
    for table in ("task", "task_place"):
        run(f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_analyze_scale_factor = 0.01)")


def _upgrade(tx: Tx) -> None:
    """Every role that could use the board still can, whoever runs this. PostgreSQL quotes the roles' names."""
    run: Any = tx.store.database.execute_sql
    owner, acts_as_owner = run(_OWNER).fetchone()
    if not acts_as_owner:
        raise TamError(f"{tx.store.location} needs an upgrade; run any tam command once as its owner, {owner}")
    grants = run(_GRANTS).fetchall()
    schema.upgrade_format_3(tx)
    for table in ("task_place", "task_tally"):
        run(f"ALTER TABLE {table} OWNER TO {owner}")
        for privilege, role in grants:
            run(f"GRANT {privilege} ON {table} TO {role}")
