"""Importing the rows of an export that follow from a model alone, such as attempts and runs."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from operator import itemgetter

from tam.errors import Invalid
from tam.exchange.batch import Insert, size_of
from tam.exchange.lines import RECORDS, RecordLine, Stored
from tam.exchange.source import Spool
from tam.store import Tx
from tam.store.models.base import key_of
from tam.store.paging import pages
from tam.store.statement import last_id


class Records:
    """Holds them from the reading of an export to its writing."""

    def __init__(self, new_spool: Callable[[], Spool[Stored]]) -> None:
        self._rows: defaultdict[str, Spool[Stored]] = defaultdict(new_spool)
        self.added: set[tuple[str, int]] = set()  # the table and exported id of each row that `rows` has given
        self._keys: defaultdict[str, set[object]] = defaultdict(set)

    def add(self, line: RecordLine, row: Stored, known: Mapping[str, Container[int]]) -> None:
        """Check a row against the projects and tasks that are `known`, and keep it."""
        for column in line.references:
            target = row[column.name]
            if target is not None and column.table in known and target not in known[column.table]:
                raise Invalid(f"no line above has the {column.table} {target}")
        if (key := itemgetter(*key_of(line.model))(row)) in self._keys[line.name]:
            raise Invalid(f"{line.name} {key} appears twice")
        self._keys[line.name].add(key)
        self._rows[line.name].append(row, size_of(row))

    def rows(self, tx: Tx, ids: dict[str, dict[int, int]], is_new: Callable[[int], bool]) -> Iterator[Insert]:
        """The rows that the board lacks, with their ids here, which are added to `ids`.

        A task's rows come only with a new task. Any other is left out if the board already has it.
        """
        self.added.clear()
        for name, line in RECORDS.items():
            model, table = line.model, str(line.model._meta.table_name)
            has_id = model._meta.auto_increment
            own_ids = ids.setdefault(table, {})
            last = before = (tx.value(last_id(model)) or 0) if has_id else 0
            present = defaultdict(list) if line.task else _present(tx, line)
            for row in self._rows.get(name, ()):
                is_wanted = not line.task or is_new(row[line.task])
                for column in line.references:
                    row[column.name] = ids.get(column.table, {}).get(row[column.name])
                    is_wanted &= column.null or row[column.name] is not None
                if twins := present.get(_identity(line, row)):
                    own_ids[row.get("id", 0)] = twins.pop(0)
                elif is_wanted:
                    if has_id:  # an empty table takes the ids as they are
                        last += 1
                        self.added.add((table, row["id"]))
                        own_ids[row["id"]] = last if before else row["id"]
                        row["id"] = own_ids[row["id"]]
                    yield model, row


def _identity(line: RecordLine, row: Stored) -> tuple[object, ...]:
    names = line.model.identity or (line.columns if line.model._meta.auto_increment else key_of(line.model))
    return tuple(row[name] for name in names if name != "id")


def _present(tx: Tx, line: RecordLine) -> defaultdict[tuple[object, ...], list[int]]:
    """The ids of the board's rows, by identity."""
    found = defaultdict(list)
    for page in pages(tx, line.model, line.columns):
        for row in (dict(zip(line.columns, values, strict=True)) for values in page):
            found[_identity(line, row)].append(row.get("id", 0))
    return found
