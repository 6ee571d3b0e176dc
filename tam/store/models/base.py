"""What a model is declared with: its base class, the kinds of column, and indexes.

Export, import and doctor read these declarations, so a new table needs no code in them.
"""

from collections.abc import Iterable

from peewee import SQL, BigIntegerField, ColumnBase, Field, IntegerField, Model, ModelIndex, Node, TextField

INDEXES: dict[str, ModelIndex] = {}  # of the models that have been imported


class Table(Model):
    """A model that is bound to no database: queries on it run through `Tx`."""

    exported = True  # False keeps it out of exports, as secrets and passing state must be
    derived = False  # whether `tam doctor --fix` can rebuild it from the other tables
    # For a table with ids: the columns by which an import knows a row that the board already has. By default, all.
    identity: tuple[str, ...] = ()

    class Meta:
        primary_key = False  # each model declares its own, so there is none for peewee to copy


def default(value: int | str) -> list[Node]:
    """A column's `constraints` for a DEFAULT. The database applies it, so it also fills older rows."""
    return [SQL(f"DEFAULT {value!r}")]


def number(initial: int = 0) -> "IntegerField[int]":
    return IntegerField(constraints=default(initial))


def text(initial: str = "") -> "TextField[str]":
    return TextField(constraints=default(initial))


class Reference(BigIntegerField):
    """The id of a row of `table`. An import that gives that row a new id changes this too."""

    def __init__(self, table: str, *, null: bool = False, primary_key: bool = False, enforced: bool = True) -> None:
        foreign_key = [SQL(f"REFERENCES {table} (id) DEFERRABLE INITIALLY DEFERRED")] if enforced else None
        super().__init__(null=null, primary_key=primary_key, constraints=foreign_key)
        self.table = table


class Flag(IntegerField):
    """0 or 1, and 0 by default. An export shows false or true."""

    def __init__(self) -> None:
        super().__init__(constraints=default(0))


class Seconds(BigIntegerField):
    """A moment in whole Unix seconds. An export shows it as a date and time."""


class Json(TextField):
    """JSON, stored as text. An export shows the value."""


def index(name: str, *columns: Field, where: ColumnBase | None = None, unique: bool = False) -> None:
    """Declare an index. It needs no migration step: an upgrade creates every index that is missing."""
    INDEXES[name] = ModelIndex(columns[0].model, columns, where=where, unique=unique, name=name)


def columns_of(model: type[Table], names: Iterable[str]) -> list[Field]:
    return [getattr(model, name) for name in names]


def key_of(model: type[Table]) -> list[str]:
    """The names of the primary key's columns."""
    return [column.name for column in model._meta.get_primary_keys()]
