"""What the loader takes: an input that was read and checked whole, with its text waiting on disk."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from operator import length_hint
from typing import NamedTuple, TypeVar

from tam.exchange.record import Name
from tam.exchange.source import Source, Spool
from tam.service.core.session import Session
from tam.store import Tx
from tam.store.base import Values
from tam.store.models.base import Table
from tam.text import clip

# A model, and one row of it by column. All the rows of a model have the same columns.
Insert = tuple[type[Table], Values]
# (what is being done, how much is done, out of how much)
Progress = Callable[[str, int, int | None], None]
NO_LINKS = "[null, []]"

T = TypeVar("T")


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


def size_of(row: Values) -> int:
    """The characters of a row's text."""
    return sum(map(length_hint, row.values()))


class LostLink(NamedTuple):
    """A link that was left out."""

    kind: str  # "parent" or "dependency on"
    shown: str
    name: Name = ""  # as the file has it, if no one task has that name
    task_id: int = 0  # else the task that it names


@dataclass(slots=True, eq=False)
class Node:
    """The little that stays in memory of each task: what is needed to link it."""

    label: str
    place: str
    parent_name: Name | None = None
    dependency_names: Sequence[Name] = ()
    is_deleted: bool = False
    spellings: dict[Name, str] | None = None
    # Set for each transaction:
    id: int = 0
    project_id: int = 0
    is_new: bool = True
    parent: int | None = None
    depends_on: Sequence[int] = ()
    left_out: Sequence[LostLink] = ()

    def leave_out(self, link: LostLink, why: str) -> str:
        """Note a link that is not made. Returns the warning."""
        self.left_out = [*self.left_out, link]
        return f"{self.place}: {self.label}: left out its {link.kind} {clip(link.shown, 200)}: {why}"


class Batch(ABC):
    """The tasks of one input, on their way to the board."""

    def __init__(self, source: Source, session: Session) -> None:
        self.source = source
        self.session = session
        self.nodes: list[Node] = []
        self.named: dict[Name, Node] = {}
        self.ambiguous: set[Name] = set()  # names that several tasks have
        self.earlier: dict[Name, int] = {}  # tasks on the board, which links may also name
        self.keeps_ids = False
        self.refuses_deadlocks = False  # else a link that would deadlock is left out
        self._spools = ExitStack()

    def new_spool(self) -> Spool[T]:
        return self._spools.enter_context(closing(Spool[T]()))

    def close(self) -> None:
        self._spools.close()

    @abstractmethod
    def read(self) -> Iterator[None]:
        """Read and check the whole input, pausing after each record. Touches no database."""

    @abstractmethod
    def place(self, tx: Tx, warnings: list[str]) -> None:
        """Give each node its project, and the id of its task if the board has it. Writes only if `tx` may."""

    def review_links(self, warnings: list[str]) -> None:  # noqa: B027
        """The last chance to change the nodes' links, which are now ids."""

    @abstractmethod
    def rows(self, tx: Tx) -> Iterator[Insert]:
        """The rows of the new nodes, whose ids and links are settled."""
