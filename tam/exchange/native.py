"""Importing tam's own export. A database with no tasks gets the same ids; any other gets new ones."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from tam.errors import Invalid
from tam.exchange import lines
from tam.exchange.batch import NO_LINKS, Batch, Insert, Node, size_of
from tam.exchange.formats import OWN
from tam.exchange.jsonstream import JsonStream
from tam.exchange.known import Twin, at_home, changes_title, imported_before, plan_name
from tam.exchange.lines import Stored
from tam.exchange.native_records import Records
from tam.exchange.projects import has_tasks, merge_projects, restore_projects
from tam.exchange.record import digest
from tam.exchange.source import Source, Spool
from tam.rules import STATUS_NUMBER
from tam.service.core.session import Session
from tam.store import Tx
from tam.store.migrations.m0005_task_attempts import OldEvent, attempts_of
from tam.store.models import KEYED, Event, Task
from tam.store.models.attempts import Attempt
from tam.store.models.plans import PlanKey
from tam.store.models.questions import Question
from tam.store.statement import Dialect, Query, last_id, statement
from tam.text import to_json

_METADATA_WITH_IDS = ("linked", "unlinked", "replacement")
_MAY_HOLD_IDS = re.compile("|".join(_METADATA_WITH_IDS))


@statement
def _idempotency_keys(_: Dialect) -> Query:
    return Task.select(Task.project_id, Task.idempotency_key).where(KEYED)


class NativeBatch(Batch):
    """An export that was read and checked, and can be placed in a board."""

    def __init__(self, source: Source, session: Session) -> None:
        super().__init__(source, session)
        self.version, self.all_projects = lines.VERSION, False
        self.projects: dict[int, Stored] = {}
        self.members: defaultdict[int, list[Twin]] = defaultdict(list)
        self.tasks: Spool[Stored] = self.new_spool()
        self.keys: Spool[Stored] = self.new_spool()
        self.events: Spool[Stored] = self.new_spool()
        self.records = Records(self.new_spool)
        self.counts: defaultdict[int, list[int]] = defaultdict(lambda: [0] * len(lines.EVENT_COUNTS))
        self.attempts: dict[int, int] = {}
        self.open_questions: Counter[int] = Counter()
        self.renamed: set[int] = set()
        self.idempotency_keys: dict[tuple[int, str], Node] = {}
        self.last_event = 0
        # Set for each transaction:
        self.project_ids: dict[int, int] = {}
        self.reviewed_projects: set[int] = set()
        self.keyless: set[Node] = set()

    def read(self) -> Iterator[None]:
        records = JsonStream(self.source).records()
        self._read_header(next(records, None))
        readers = {"project": self._project, "task": self._task, "key": self._key, "event": self._event}
        readers |= dict.fromkeys(lines.RECORDS, self._record)
        for line in records:
            if line == lines.END:
                break
            if not isinstance(line, dict) or not (reader := readers.get(str(line.get("type")))):
                raise Invalid(f"each line must be an object whose type is one of {', '.join(readers)}, end")
            reader(line)
            yield
        else:
            raise Invalid("the export is cut short: its last line is missing")
        for _ in records:
            raise Invalid("there is more after the export's last line; import one export at a time")

    def _read_header(self, header: object) -> None:
        if not isinstance(header, dict) or header.get("format") != lines.FORMAT:
            raise Invalid("this is not the first line of an export of tam")
        if header.get("version") not in range(1, lines.VERSION + 1):
            raise Invalid(f"this tam reads only up to version {lines.VERSION} of the export; upgrade tam")
        self.version, self.all_projects = header["version"], header.get("all_projects") is True

    def _project(self, line: Stored) -> None:
        row = lines.PROJECT.stored(line)
        if row["id"] in self.projects:
            raise Invalid(f"project {row['id']} appears twice")
        if self.projects and not self.all_projects:
            raise Invalid("an export of one project holds a second")
        self.projects[row["id"]] = row | lines.FORMER_NAMES.stored(line)

    def _task(self, line: Stored) -> None:
        row = lines.TASK.stored(lines.TASK_FIELDS_SINCE_VERSION_1 | line if self.version == 1 else line)
        old_id, holder = row["id"], row["assigned_agent"]
        if old_id in self.named:
            raise Invalid(f"the id {old_id} is already used at {self.named[old_id].place}")
        if row["project_id"] not in self.projects:
            raise Invalid(f"no line above has the project {row['project_id']}")
        if holder is not None and row["state"] not in ("assigned", "in_progress"):
            raise Invalid(f"a task that is {row['state']} cannot have an assigned_agent")
        if holder is None and row["lease_expires_at"] is not None:
            raise Invalid("a task with a lease must have an assigned_agent")
        depends_on = lines.DEPENDENCIES.stored(line)["depends_on"]
        node = Node(f"#{old_id}", self.source.place, row["parent_id"], depends_on or (), bool(row["is_deleted"]))
        if row["idempotency_key"] and not node.is_deleted:
            first = self.idempotency_keys.setdefault((row["project_id"], row["idempotency_key"]), node)
            if first is not node:
                raise Invalid(f"its idempotency_key is already used at {first.place}")
        self.named[old_id], self.attempts[old_id] = node, row["attempt"]
        self.nodes.append(node)
        self.members[row["project_id"]].append(Twin(old_id, row["created"], digest(row["title"])))
        self.tasks.append(row, size_of(row))

    def _of_a_task(self, kind: lines.Line, line: Stored) -> Stored:
        row = kind.stored(line)
        if row["task_id"] is not None and row["task_id"] not in self.named:
            raise Invalid(f"no line above has the task {row['task_id']}")
        return row

    def _key(self, line: Stored) -> None:
        row = self._of_a_task(lines.KEY, line)
        self.keys.append(row, len(row["plan"]) + len(row["key"]))

    def _record(self, line: Stored) -> None:
        if self.version == 1:
            raise Invalid(f"version 1 of the export has no lines of the type {line['type']}")
        kind = lines.RECORDS[line["type"]]
        row = kind.stored(line)
        self.records.add(kind, row, {"task": self.attempts, "project": self.projects})
        if kind.model is Attempt and not 0 < row["number"] <= self.attempts[row["task_id"]]:
            raise Invalid(f"task {row['task_id']} has had no attempt {row['number']}")
        if kind.model is Question:
            self.open_questions[row["task_id"]] += row["answered"] is None

    def _event(self, line: Stored) -> None:
        row = self._of_a_task(lines.EVENT, line)
        if row["id"] <= self.last_event:
            raise Invalid("events must be in the order of their ids")
        if row["task_id"] is None and row["subject"] == "task":
            raise Invalid("an event of a task must have a task_id")
        self.last_event, task_id = row["id"], row["task_id"]
        counts = self.counts[task_id]
        counts[0] += 1
        counts[1] += row["in_history"]
        counts[2] += row["event"] == "commented"
        if changes_title(row["metadata"]):
            self.renamed.add(task_id)
        self.events.append(row, len(row["metadata"]))

    def place(self, tx: Tx, warnings: list[str]) -> None:
        settings, projects = self.session.settings, list(self.projects.values())
        if settings.scoped and not self.all_projects:
            projects = [project | {"name": settings.project} for project in projects]
        if projects and not self.all_projects:
            self.session.project_name = name = projects[0]["name"]
            if settings.project not in (None, name):
                warnings.append(f"the tasks go to their own project, '{name}'; --project names another")
        self.keeps_ids = not has_tasks(tx)
        if self.keeps_ids:
            restore_projects(tx, projects)
            self.project_ids = {project_id: project_id for project_id in self.projects}
            for project_id, twins in self.members.items():
                for twin in twins:
                    node = self.named[twin.id]
                    node.id, node.project_id, node.is_new = twin.id, project_id, True
            return
        targets = merge_projects(tx, projects)
        self.project_ids = {old: here.id for old, here in targets.items()}
        for project_id, twins in self.members.items():
            self._recognise(tx, targets[project_id].id, twins)
        self.reviewed_projects = {old for old, here in targets.items() if self.projects[old]["review"] > here.review}
        taken = set(tx.run(_idempotency_keys())) if self.idempotency_keys else set()
        self.keyless = set()
        for (_, key), node in self.idempotency_keys.items():
            if node.is_new and (node.project_id, key) in taken:
                self.keyless.add(node)
                warnings.append(f"{node.place}: {node.label}: left out its idempotency key {key}: a task here has it")

    def _recognise(self, tx: Tx, project_id: int, twins: list[Twin]) -> None:
        home = at_home(tx, project_id, twins, self.renamed)
        earlier = imported_before(tx, project_id, OWN)
        whatever_title = {key.rpartition(" ")[0]: task_id for key, task_id in earlier.items()} if self.renamed else {}
        for twin in twins:
            node, key = self.named[twin.id], _key_of(twin)
            renamed = whatever_title.get(key.rpartition(" ")[0]) if twin.id in self.renamed else None
            node.id = earlier.get(key) or renamed or (twin.id if twin.id in home else 0)
            node.project_id, node.is_new = project_id, not node.id

    def rows(self, tx: Tx) -> Iterator[Insert]:
        for node, row in zip(self.nodes, self.tasks, strict=True):
            if node.is_new:
                yield from self._task_rows(node, row)
        for row in self.keys:
            if (node := self.named[row["task_id"]]).is_new:
                links = json.dumps([self._id_here(row.pop("parent")), self._id_here(row.pop("depends_on"))])
                yield PlanKey, row | {"task_id": node.id, "project_id": node.project_id, "links": links}
        ids = {"project": self.project_ids, "task": {int(old): node.id for old, node in self.named.items()}}
        yield from self.records.rows(tx, ids, lambda task_id: self.named[task_id].is_new)
        if self.version == 1:
            events = (OldEvent._make(map(row.get, OldEvent._fields)) for row in self._event_rows(ids))
            # A log's name holds its task's id, so it is only found under the same id.
            yield from ((Attempt, row) for row in attempts_of(events, tx.store.location if self.keeps_ids else None))
        keeps_event_ids = self.keeps_ids and tx.value(last_id(Event)) is None
        for row in self._event_rows(ids):
            if not keeps_event_ids:
                del row["id"]
            yield Event, row

    def _event_rows(self, ids: dict[str, dict[int, int]]) -> Iterator[Stored]:
        """The events of what is new here. Those of what is never exported, such as a token, only come in a restore."""
        for row in self.events:
            subject, subject_id = row["subject"], row["subject_id"]
            if node := self.named.get(row["task_id"]):
                is_new, row["task_id"], row["project_id"] = node.is_new, node.id, node.project_id
            else:
                is_new = (subject, subject_id) in self.records.added if subject in ids else self.keeps_ids
                row["project_id"] = self.project_ids.get(row["project_id"])
            if subject_id and subject in ids:
                row["subject_id"] = ids[subject].get(subject_id)
            if not self.keeps_ids:
                row["metadata"] = self._with_ids_here(row["metadata"])
            if is_new:
                yield row

    def _task_rows(self, node: Node, row: Stored) -> Iterator[Insert]:
        old_id = row["id"]
        if not self.keeps_ids:
            key = _key_of(Twin(old_id, row["created"], digest(row["title"])))
            of_task = {"task_id": node.id, "project_id": node.project_id}
            yield PlanKey, of_task | {"plan": plan_name(OWN), "key": key, "links": NO_LINKS}
            old_ids = (row["origin"], f"{self.projects[row['project_id']]['name']}#{old_id}")
            row["origin"] = ", ".join(filter(None, old_ids))
            row["review"] |= row["project_id"] in self.reviewed_projects
            if node in self.keyless:
                row["idempotency_key"] = None
        row.update(
            zip(lines.EVENT_COUNTS, self.counts[old_id], strict=True), open_questions=self.open_questions[old_id]
        )
        row.update(id=node.id, project_id=node.project_id, parent_id=node.parent, status=STATUS_NUMBER[row["state"]])
        yield Task, row

    def _id_here(self, old: object) -> object:
        if type(old) is list:
            return [self._id_here(item) for item in old]
        return self.named[old].id if type(old) is int and old in self.named else old

    def _with_ids_here(self, metadata: str) -> str:
        if not _MAY_HOLD_IDS.search(metadata):
            return metadata
        values = json.loads(metadata)
        return to_json(values | {name: self._id_here(values[name]) for name in _METADATA_WITH_IDS if name in values})


def _key_of(twin: Twin) -> str:
    return " ".join(map(str, twin))
