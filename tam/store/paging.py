"""Reading a long result a part at a time, by key and never by offset."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from peewee import Tuple

from tam.store.base import Row, Tx
from tam.store.statement import Param, Query, Statement

_PAGE = 200


def in_order(query: Query, columns: Iterable[Query], rising: bool) -> Query:
    return query.order_by(*(column if rising else column.desc() for column in columns)).limit(Param("limit"))


def from_key(query: Query, columns: Sequence[Query], comparison: str | None) -> Query:
    """With a comparison, such as "gt", only the rows on that side of the key that `key_values` binds."""
    if not comparison:
        return query
    key = Tuple(*(Param(f"key{place}") for place in range(len(columns))))
    return query.where(getattr(Tuple(*columns), f"__{comparison}__")(key))


def paged(query: Query, columns: Sequence[Query], comparison: str | None, rising: bool) -> Query:
    return in_order(from_key(query, columns, comparison), columns, rising)


def key_values(key: Sequence[Any]) -> dict[str, Any]:
    return {f"key{place}": value for place, value in enumerate(key)}


def page_of(model: Any, *columns: Any) -> Query:
    """A query for `pages`. The first column is the id."""
    return model.select(*columns).where(model.id > Param("after")).order_by(model.id).limit(_PAGE)


def pages(tx: Tx, query: Statement, **values: Any) -> Iterator[list[Row]]:
    after = -1
    while page := tx.rows(query, after=after, **values):
        yield page
        after = page[-1][0]
