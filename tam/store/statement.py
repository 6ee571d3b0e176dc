"""Queries are written with peewee and turned into SQL once, since building one costs more than running it."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Concatenate, NamedTuple, ParamSpec, cast

import peewee
from peewee import ColumnBase

from tam.store.models.base import Table, columns_of

Shape = ParamSpec("Shape")
Query = peewee.Node  # of any kind
Select = peewee.Select
EACH = peewee.SQL("listed.value")


class Dialect(NamedTuple):
    """All that a query may need to know about the database that runs it."""

    name: str
    one_of: Callable[[ColumnBase, str], ColumnBase]  # (column, parameter): the column is in that list
    contains: Callable[[ColumnBase, str], ColumnBase]  # (column, parameter): a literal substring
    comma_list: Callable[[ColumnBase], ColumnBase]  # an aggregate of integers
    bytes_in: Callable[[ColumnBase], ColumnBase]  # the size of text
    locked: Callable[[Select, type[Table], bool], Select]  # (select, model, skip rows that others have locked)
    # (select, {parameter: column}, rising): with each column in that list, the first `limit` rows in the order of
    # the selected columns. An index has them in that order for each mix of values, and only its head is read.
    merged: Callable[[Select, Mapping[str, peewee.Field], bool], Select]
    # (select of `id`, parameter): its ids for each text in that list. It calls the text `EACH`, and may have a limit.
    for_each: Callable[[Select, str], Select]


class Param(ColumnBase):
    """A value that is bound by name when the statement runs. Users' text reaches SQL in no other way."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def __sql__(self, context: peewee.Context) -> object:
        return context.literal(f":{self.name}" if context.state.param == "?" else f"%({self.name})s")


class Columns(ColumnBase):
    """Some columns of a model, to select. peewee is slow to write out a long list of them one by one."""

    def __init__(self, model: type[Table], names: Iterable[str]) -> None:
        super().__init__()
        self.model, self.names = model, tuple(names)

    def __sql__(self, context: peewee.Context) -> object:
        alias = context.alias_manager[self.model._meta.table]
        return context.literal(", ".join(f'"{alias}"."{name}"' for name in self.names))


class Statement:
    """A query that keeps its SQL for each kind of database."""

    def __init__(self, build: Callable[[Dialect], peewee.Node]) -> None:
        self._build = build
        self._sql: dict[str, str] = {}

    def sql(self, database: peewee.Database, dialect: Dialect) -> str:
        if dialect.name not in self._sql:
            # Constants are written out, because a partial index only serves a query that spells its condition.
            context = database.get_sql_context(value_literals=True)
            self._sql[dialect.name] = context.sql(self._build(dialect)).query()[0]
        return self._sql[dialect.name]


def statement(build: Callable[Concatenate[Dialect, Shape], peewee.Node]) -> Callable[Shape, Statement]:
    """Declare a query. Its arguments after the dialect choose its shape, and are never users' values."""

    def shaped(*shape: Shape.args, **named: Shape.kwargs) -> Statement:
        return Statement(lambda dialect: build(dialect, *shape, **named))

    return cast("Callable[Shape, Statement]", lru_cache(maxsize=256)(shaped))


def quoted(columns: Iterable[str]) -> str:
    """Column names as a list in SQL, safe for one that is a keyword."""
    return ", ".join(f'"{name}"' for name in columns)


def _bound(model: type[Table], columns: Iterable[str]) -> dict[peewee.Field, Param]:
    return {column: Param(column.name) for column in columns_of(model, columns)}


class Insert(Statement):
    """An insert of one row, which a store may run for many rows at once."""

    def __init__(self, model: type[Table], columns: tuple[str, ...]) -> None:
        super().__init__(lambda _: model.insert(_bound(model, columns)).returning())
        self.table, self.columns = str(model._meta.table_name), columns
        self.gives_ids = bool(model._meta.auto_increment) and "id" in columns  # in place of the database


class Delete(Statement):
    """A delete of the row with these values, which a store may run for many rows at once."""

    def __init__(self, model: type[Table], columns: tuple[str, ...]) -> None:
        key = _bound(model, columns)
        super().__init__(lambda _: model.delete().where(peewee.Tuple(*key) == peewee.Tuple(*key.values())))
        self.table, self.columns = str(model._meta.table_name), columns


insert: Callable[[type[Table], tuple[str, ...]], Insert] = lru_cache(maxsize=256)(Insert)
delete: Callable[[type[Table], tuple[str, ...]], Delete] = lru_cache(maxsize=256)(Delete)


@statement
def update_by_id(_: Dialect, model: type[Table], columns: tuple[str, ...]) -> Query:
    return model.update(_bound(model, columns)).where(columns_of(model, ["id"])[0] == Param("id"))


@statement
def delete_all(_: Dialect, model: type[Table]) -> Query:
    return model.delete()


@statement
def last_id(_: Dialect, model: type[Table]) -> Query:
    """Null for an empty table."""
    return model.select(peewee.fn.MAX(*columns_of(model, ["id"])))
