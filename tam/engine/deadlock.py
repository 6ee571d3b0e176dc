"""Finding links that would make tasks wait for each other for good.

Each task is two nodes: `-id`, "it may begin", and `id`, "it may finish". An edge points at what a node
waits for, and a deadlock is a cycle. Finished tasks count too, since they can be reopened.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from tam.errors import Conflict
from tam.store import Tx
from tam.store.models import LIVE, Link, Task
from tam.store.statement import Dialect, Param, Query, statement

Edge = tuple[int, int]
_MOST_LEVELS = 100


def own_edge(task: int) -> Edge:
    return task, -task


def dependency_edge(task: int, needed: int) -> Edge:
    return -task, needed


def parent_edges(child: int, parent: int) -> tuple[Edge, Edge]:
    return (-child, -parent), (parent, child)


def find_cycle(edges: Iterable[Edge]) -> list[int] | None:
    """Task ids, each waiting for the next; the last is the first again."""
    graph = defaultdict(list)
    for waiter, awaited in edges:
        graph[waiter].append(awaited)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        path = [task for task, _ in groupby(map(abs, reversed(error.args[1])))]
        return path if len(path) > 1 else path * 2
    return None


def refuse_deadlock(tx: Tx, changed: Iterable[int], names: Mapping[int, str] | None = None) -> None:
    """Raise if the links just written at these tasks close a cycle."""
    tasks = set(changed)
    if path := find_cycle(_edges_around(tx, tasks)):
        start = next((place for place, task in enumerate(path) if task in tasks), 0)
        shown = [(names or {}).get(task, task) for task in path[start:-1] + path[: start + 1]]
        if len(shown) > 200:
            shown[100:-100] = ["…"]
        words = shown if len(shown) <= 21 else [*shown[:10], "…", *shown[-10:]]
        raise Conflict(
            f"that would deadlock, each task waiting for the next: {' → '.join(map(str, words))}", path=shown
        )


def _edges_around(tx: Tx, tasks: set[int]) -> list[Edge]:
    """Edges among which any cycle through `tasks` lies.

    It lies both in what they wait for and in what waits for them. The two are explored in turn and the first
    to end is enough, so adding to either end of a long chain costs next to nothing.
    """
    searches = [_Search(tx, tasks, forward) for forward in (True, False)]
    for _ in range(_MOST_LEVELS):
        search = min(searches, key=lambda search: len(search.seen))
        search.advance()
        if not search.frontier:
            return search.edges
    # Deep on both sides: a few large queries now beat thousands of small ones.
    everyone = _Search(tx, set(tx.column(_same_project(), id=min(tasks))), forward=True)
    everyone.advance()
    return everyone.edges


@statement
def _same_project(_: Dialect) -> Query:
    one = Task.alias("one")
    return Task.select(Task.id).where(Task.project_id == one.select(one.project_id).where(one.id == Param("id")), LIVE)


@statement
def _links(dialect: Dialect, forward: bool) -> Query:
    near, far = (Link.task_id, Link.on_id) if forward else (Link.on_id, Link.task_id)
    return Link.select(Link.task_id, Link.on_id).join(Task, on=Task.id == far).where(dialect.one_of(near, "ids"), LIVE)


@statement
def _family(dialect: Dialect, upward: bool) -> Query:
    child = Task.alias("child")
    query = child.select(child.id, child.parent_id).join(Task, on=Task.id == child.parent_id)
    return query.where(dialect.one_of(child.id if upward else child.parent_id, "ids"), LIVE, child.is_deleted == 0)


class _Search:
    """Breadth first, along the edges or against them, with a few queries a level."""

    def __init__(self, tx: Tx, tasks: set[int], forward: bool) -> None:
        self._tx = tx
        self._forward = forward
        self.frontier = {node for task in tasks for node in own_edge(task)}
        self.seen = set(self.frontier)
        self.edges: list[Edge] = []

    def advance(self) -> None:
        found = list(self._edges_at_frontier())
        self.edges += found
        self.frontier = {edge[self._forward] for edge in found} - self.seen
        self.seen |= self.frontier

    def _edges_at_frontier(self) -> Iterator[Edge]:
        begins = [-node for node in self.frontier if node < 0]
        finishes = [node for node in self.frontier if node > 0]
        linked, own = (begins, finishes) if self._forward else (finishes, begins)
        yield from map(own_edge, own)
        if linked:
            yield from (dependency_edge(*row) for row in self._tx.rows(_links(self._forward), ids=linked))
        for side, ids, upward in ((0, begins, self._forward), (1, finishes, not self._forward)):
            if ids:
                yield from (parent_edges(*row)[side] for row in self._tx.rows(_family(upward), ids=ids))
