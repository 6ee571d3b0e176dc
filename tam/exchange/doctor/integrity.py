"""Checks of the file, its tables and indexes, and whether their rows can be read."""

from collections import defaultdict

from tam.errors import Invalid
from tam.exchange import lines
from tam.exchange.doctor.finding import FIX, RESTORE, Finding, about
from tam.exchange.snapshot import KEY_COLUMNS, key_text
from tam.store import Tx, schema
from tam.store.models import Project, Task
from tam.store.models.base import INDEXES, Table, key_of
from tam.store.models.plans import PlanKey
from tam.store.paging import pages

_INDEX_DAMAGE = ("missing from index", "wrong # of entries in index")
_REWRITE = f"set that field again if a command can, or else {RESTORE}"


def _missing(tx: Tx) -> tuple[list[type[Table]], list[str]]:
    """The tables and the indexes that the database lacks."""
    database = tx.store.database
    tables = set(database.get_tables())
    indexes = {index.name for table in tables for index in database.get_indexes(table)}
    return (
        [model for model in schema.MODELS if model._meta.table_name not in tables],
        [name for name in INDEXES if name not in indexes],
    )


def check_file(tx: Tx) -> list[Finding]:
    tables, indexes = _missing(tx)
    found = about(indexes, "missing", FIX, "database index")
    for model in tables:
        found += about([model._meta.table_name], "missing", FIX if model.derived else RESTORE, "table")
    if tx.store.dialect.name == "sqlite":  # a server looks after its own files
        reports = [row[0] for row in tx.execute("PRAGMA integrity_check")]
        if reports != ["ok"]:
            only_indexes = all(any(sign in report for sign in _INDEX_DAMAGE) for report in reports)
            message = "the file is damaged: " + " ".join("; ".join(reports[:3]).split())[:300]
            found.append(Finding(message, FIX if only_indexes else RESTORE))
    return found


def rebuild_structure(tx: Tx) -> None:
    schema.create_tables(tx.store.database, _missing(tx)[0])
    if tx.store.dialect.name == "sqlite":
        tx.execute("REINDEX")
    schema.create_indexes(tx.store.database)


def check_rows(tx: Tx) -> list[Finding]:
    """Find rows that could not be exported and imported again."""
    kinds: dict[type[Table], lines.Line] = {Project: lines.PROJECT, Task: lines.TASK}
    kinds |= {line.model: line for line in lines.RECORDS.values()}
    unreadable = defaultdict(list)
    for model, kind in kinds.items():
        for row in (row for page in pages(tx, model, kind.columns) for row in page):
            try:
                kind.stored(kind.shown(row))
                if bytes in map(type, row):
                    raise Invalid("it holds bytes in place of text")
            except Invalid as error:
                key = ".".join(str(row[kind.columns.index(name)]) for name in key_of(model))
                unreadable[kind.name, error.message].append(key)
    for page in pages(tx, PlanKey, KEY_COLUMNS):
        for row in page:
            key_text(row)  # a damaged one raises
    return [finding for (noun, why), keys in unreadable.items() for finding in about(keys, why, _REWRITE, noun)]
