"""Tokens get a table."""

from tam.store.migrations.editor import SchemaEditor

_COLUMNS = """
    name TEXT NOT NULL PRIMARY KEY, digest TEXT NOT NULL, role TEXT NOT NULL, project_id INTEGER REFERENCES project,
    created INTEGER NOT NULL, created_by TEXT NOT NULL, made_in TEXT
"""


def apply(db: SchemaEditor) -> None:
    db.create_table("access_token", _COLUMNS)
