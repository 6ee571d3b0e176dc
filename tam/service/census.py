"""How many tasks a project has of each kind, read in one query whatever its size."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from peewee import SQL, Case, fn

from tam.store import Tx
from tam.store.models import LEASED, RESERVED, Place, Tally, Task
from tam.store.shelves import EVERY_TASK, HOLDER_MARK, LEASES, standings, state_of
from tam.store.statement import Dialect, Param, Query, statement
from tam.table import ACK_WITHIN, STATES

# A lease lapses with no write to keep a tally by. Up to this many lapsed ones are counted. Past that, they are
# what is left when the valid ones are counted, and those are only as many as the agents at work.
FEW_LAPSED = 32

IN_PROJECT = Task.project_id == Param("project")
LAPSED = LEASED & (Task.lease_expires_at <= Param("now"))
VALID = LEASED & (Task.lease_expires_at > Param("now"))
FRESHLY_RESERVED = RESERVED & (Task.since > Param("now") - ACK_WITHIN)

Cells = dict[str, dict[int, int]]  # how many tasks, by standing and then by priority


class Census(NamedTuple):
    project: int
    shelves: dict[str, Cells]
    lapsed: int

    def count(self, wanted: Collection[str], shelf: str = EVERY_TASK) -> int:
        """Of the tasks with these standings."""
        return sum(sum(sizes.values()) for standing, sizes in self.shelves[shelf].items() if standing in wanted)

    @property
    def states(self) -> dict[str, int]:
        counts = dict.fromkeys(STATES, 0)
        for standing, sizes in self.shelves[EVERY_TASK].items():
            counts[state_of(standing)] += sum(sizes.values())
        return counts

    @property
    def valid(self) -> int:
        return self.count(standings(holds=LEASES)) - self.lapsed


def places_on(shelf: Query, *columns: Query) -> Query:
    return Place.select(*columns).where(Place.project_id == Param("project"), Place.shelf == shelf)


@statement
def _cells(_: Dialect, shelves: int, leases: bool) -> Query:
    query = Tally.select(Tally.shelf, Tally.standing, Tally.priority, Tally.tasks)
    named = Tally.shelf.in_([Param(f"shelf{number}") for number in range(shelves)])
    query = query.where(Tally.project_id == Param("project"), named, Tally.tasks > 0)
    if not leases:
        return query
    count, nothing = fn.COUNT(SQL("*")), SQL("NULL")
    few = Task.select(SQL("1")).where(IN_PROJECT, LAPSED).limit(FEW_LAPSED).alias("few")
    valid = Case(None, [(count == FEW_LAPSED, Task.select(count).where(IN_PROJECT, VALID))])
    return query + few.select_from(nothing, nothing, count, valid)


@statement
def _holders(_: Dialect) -> Query:
    held = (Tally.shelf > HOLDER_MARK) & (Tally.shelf < chr(ord(HOLDER_MARK) + 1))
    query = Tally.select(Tally.shelf, fn.SUM(Tally.tasks)).where(Tally.project_id == Param("project"), held)
    return query.where(Tally.tasks > 0).group_by(Tally.shelf)


@statement
def first_lapse(_: Dialect) -> Query:
    """When the next valid lease runs out, which no commit announces."""
    return Task.select(fn.MIN(Task.lease_expires_at)).where(IN_PROJECT, VALID)


def take_census(tx: Tx, project_id: int, shelves: Iterable[str] = (), *, leases: bool = True) -> Census:
    """Of every task, and of these shelves. Without `leases`, none counts as lapsed."""
    found: dict[str, Cells] = {shelf: {} for shelf in (EVERY_TASK, *shelves)}
    names = {f"shelf{number}": shelf for number, shelf in enumerate(found)}
    lapsed, valid = 0, None
    for shelf, standing, *numbers in tx.rows(_cells(len(found), leases), project=project_id, now=int(tx.now), **names):
        if shelf is None:
            lapsed, valid = numbers
        else:
            found[shelf].setdefault(standing, {})[numbers[0]] = numbers[1]
    census = Census(project_id, found, lapsed)
    return census if valid is None else census._replace(lapsed=census.count(standings(holds=LEASES)) - valid)


def state_counts(tx: Tx, project_id: int) -> dict[str, int]:
    return take_census(tx, project_id, leases=False).states


def holder_counts(tx: Tx, project_id: int) -> dict[str, int]:
    """How many tasks each agent holds."""
    return {shelf.removeprefix(HOLDER_MARK): tasks for shelf, tasks in tx.rows(_holders(), project=project_id)}
