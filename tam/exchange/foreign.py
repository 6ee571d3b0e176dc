"""Another tracker's board as a batch, linked so that what is ready here is what is ready there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from tam.errors import Invalid
from tam.exchange.batch import NO_LINKS, Batch, Insert, Node
from tam.exchange.formats import FOREIGN
from tam.exchange.known import Twin, at_home, imported_before, plan_name
from tam.exchange.readiness import ImportedTask, Readiness
from tam.exchange.record import Name, Record, digest
from tam.exchange.record_rows import RecordRows, check_record
from tam.exchange.source import Source, Spool
from tam.rules import FINISHED
from tam.service.core.session import Session
from tam.store import Tx
from tam.store.models.plans import PlanKey
from tam.text import NAME_CHARACTERS, checked_count, clip
from tam.times import stamp


@dataclass(slots=True)
class _Entry(ImportedTask):
    """What must be known of a record, beside its node, while its text waits on disk."""

    number: int  # its place in the spool
    updated: datetime | None
    twin: Twin | None
    names: Sequence[str]
    aliases: Sequence[str]
    blocks: Sequence[Name]
    after_children_of: Sequence[tuple[str, bool]]
    frees_dependents: bool


class ForeignBatch(Batch):
    def __init__(self, source: Source, session: Session, format_name: str) -> None:
        super().__init__(source, session)
        self.format_name = format_name
        self.format = FOREIGN[format_name]
        self.records: Spool[Record] = self.new_spool()
        self.entries: dict[str, _Entry] = {}  # by identity
        self.held: dict[int, str] = {}  # by task id, why it arrives blocked

    def read(self) -> Iterator[None]:
        for number, record in enumerate(self.format.read(self.source)):
            size = check_record(record, self.format.label)
            if len(record.identity) > NAME_CHARACTERS:
                record.identity = digest(record.identity)
            self.records.append(record, size)
            self._add(record, number)
            yield
        if self.source.skipped and not self.entries:
            raise Invalid(f"no task can be read; the first problem is at {self.source.warnings[0]}")
        self.nodes = [entry.node for entry in self.entries.values()]
        self._name_nodes()
        self._complete_dependencies()

    def _add(self, record: Record, number: int) -> None:
        label, place = record.old_id or repr(clip(record.title, 40)), self.source.place
        # A merge, or two pages that overlap, can leave one task in a file twice.
        if other := self.entries.get(record.identity):
            is_older = record.updated and other.updated and record.updated < other.updated
            kept = "that one" if is_older else "this one"
            self.source.warnings.append(f"{place}: {label} is also at {other.node.place}; {kept} is newer, and is kept")
            if is_older:
                return
        twin = None
        if record.tam_id and record.created:
            twin = Twin(record.tam_id, stamp(record.created.timestamp()), digest(record.title))
        self.entries[record.identity] = _Entry(
            Node(label, place, record.parent, record.depends_on or (), spellings=record.spellings or None),
            state=record.state,
            required=record.required or (),
            holds_children=record.holds_children,
            waits_alone=record.waits_alone or (record.state in FINISHED and not record.tam_id),
            number=number,
            updated=record.updated,
            twin=twin,
            names=record.names,
            aliases=record.aliases or (),
            blocks=record.blocks or (),
            after_children_of=record.after_children_of or (),
            frees_dependents=record.frees_dependents,
        )

    def _name_nodes(self) -> None:
        """Let links find tasks by name. A name that several tasks have finds none."""
        for entry in self.entries.values():
            node = entry.node
            for name in entry.names:
                if (first := self.named.setdefault(name, node)) is not node:
                    self.ambiguous.add(name)
                    self.source.warnings.append(f"{node.place}: {node.label} is also the id at {first.place}")
        aliased: dict[Name, Node] = {}
        for entry in self.entries.values():
            for name in entry.aliases:
                if name not in self.named and aliased.setdefault(name, entry.node) is not entry.node:
                    self.ambiguous.add(name)
        self.named |= aliased
        for ambiguous in self.ambiguous:
            del self.named[ambiguous]

    def _complete_dependencies(self) -> None:
        """Add the dependencies that the file states from their other end, and drop those that hold nothing up."""
        entries = list(self.entries.values())
        added: defaultdict[Node, list[Name]] = defaultdict(list)
        children: defaultdict[Name | None, list[_Entry]] = defaultdict(list)
        for entry in entries:
            children[entry.node.parent_name].append(entry)
            for other in dict.fromkeys(entry.blocks):
                if other in self.named:
                    added[self.named[other]].append(self._own_name(entry))
                else:
                    where = f"{entry.node.place}: {entry.node.label}"
                    self.source.warnings.append(f"{where}: left out that it blocks {other}: no one task has that id")
        for entry in entries:
            for parent, one_will_do in entry.after_children_of:
                if not (one_will_do and any(child.state in FINISHED for child in children[parent])):
                    added[entry.node] += map(self._own_name, children[parent])
        freeing = {entry.node for entry in entries if entry.frees_dependents}
        for node in self.nodes if added or freeing else ():
            names = dict.fromkeys([*node.dependency_names, *added.get(node, ())])
            kept = [name for name in names if self.named.get(name) not in freeing]
            node.dependency_names = checked_count(kept, f"dependencies of {node.label}") or ()

    def _own_name(self, entry: _Entry) -> Name:
        """A name that finds this task, whatever the file calls it: no file's name is a number."""
        self.named[entry.number + 1] = entry.node
        return entry.number + 1

    def place(self, tx: Tx, warnings: list[str]) -> None:
        project_id = self.session.project(tx).id
        known = imported_before(tx, project_id, self.format_name)
        self.earlier = dict(known.items())
        home = at_home(tx, project_id, (entry.twin for entry in self.entries.values() if entry.twin), set())
        for identity, entry in self.entries.items():
            node = entry.node
            node.id = entry.twin.id if entry.twin and entry.twin.id in home else known.get(identity, 0)
            node.project_id, node.is_new = project_id, not node.id

    def review_links(self, warnings: list[str]) -> None:
        readiness = Readiness(self, list(self.entries.values()))
        readiness.free_children(warnings)
        self.held = readiness.held_back()
        if self.format_name != "csv":  # a sheet has no list of what is ready
            warnings += readiness.parents_that_wait(self.held)

    def rows(self, tx: Tx) -> Iterator[Insert]:
        rows = RecordRows(self.session.caller, tx.now, self.format.label)
        for number, record in enumerate(self.records):
            entry = self.entries[record.identity]
            if entry.number != number or not (node := entry.node).is_new:
                continue
            if node.id in self.held and record.state == "planned":
                record.hold_back(self.held[node.id])
            record.keep("links left out", [f"{link.kind} {link.shown}" for link in node.left_out])
            about = {"imported_from": self.format_name, "origin": record.old_id}
            yield from rows.of(record, node, {name: value for name, value in about.items() if value})
            key = {"plan": plan_name(self.format_name), "key": record.identity, "links": NO_LINKS}
            yield PlanKey, {"task_id": node.id, "project_id": node.project_id, **key}
