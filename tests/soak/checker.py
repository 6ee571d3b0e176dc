"""Compares the stored rows with what the agents were told. It reads the tables itself, and trusts no view."""

import re
from collections import Counter, defaultdict
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

from tam.store import open_store
from tests.proof.stored import EDGES
from tests.soak.ledger import MARK

EXPECTED = ("ok", "killed", "conflict")


class Task(NamedTuple):
    id: int
    title: str
    content: str
    tags: str
    parent_id: int | None
    state: str
    revision: int
    attempt: int
    assigned_agent: str | None


class Event(NamedTuple):
    id: int
    task_id: int
    action: str
    actor: str
    from_state: str | None
    to_state: str
    holder: str | None
    attempt: int
    in_history: int
    metadata: str


class Stored:
    def __init__(self, database):
        def read(tx):
            def rows(table, *columns):
                return tx.store.database.execute_sql(f"SELECT {', '.join(columns)} FROM {table} ORDER BY 1").fetchall()

            return (
                rows("task", *Task._fields),
                rows("task_events", *Event._fields),
                rows("task_link", "task_id", "on_id"),
            )

        with closing(open_store(database)) as store:
            tasks, events, links = store.transact("read", read)
        self.tasks = {task.id: task for task in map(Task._make, tasks)}
        self.events = list(map(Event._make, events))
        self.writes, self.needs, self.marked, self.titled = (defaultdict(list) for _ in range(4))
        for event in self.events:
            if event.action != "comment":
                self.writes[event.task_id].append(event)  # the nth made revision n
            for mark in re.findall(f'"({MARK}[^"]*)"', event.metadata):
                self.marked[mark].append(event)
        for task_id, needed in links:
            self.needs[task_id].append(needed)
        for task in self.tasks.values():
            self.titled[task.title].append(task)

    def traces(self, entry):
        """The rows that a marked request left."""
        return self.titled[entry.asked[0][0]] if entry.asked else self.marked[entry.mark]


def faults_in(stored, ledger):
    """Each kind of fault that was found, with its cases."""
    checks = (lost, unasked, half_applied, finished_twice, held_twice, started_early, timeline_gaps, errors)
    return {check.__name__: cases for check in checks if (cases := list(check(stored, ledger)))}


def lost(stored, ledger):
    for entry in ledger:
        if entry.outcome == "ok" and entry.mark and not stored.traces(entry):
            yield f"{entry} left no row"
        elif entry.task:
            id, revision, state, attempt = entry.task
            found = [
                (event.actor, event.to_state, event.attempt) for event in stored.writes[id][revision - 1 : revision]
            ]
            if found != [(entry.agent, state, attempt)]:
                yield f"{entry} is stored as {found}"


def unasked(stored, ledger):
    """A refused write that is there all the same, or a repeated one that is there twice."""
    allowed = {entry.mark for entry in ledger if entry.outcome in ("ok", "killed")}
    for entry in ledger:
        if entry.mark and len(stored.traces(entry)) > (entry.mark in allowed):
            yield f"{entry} left {len(stored.traces(entry))} rows"


def half_applied(stored, ledger):
    for task in stored.tasks.values():
        writes = stored.writes[task.id]
        logged = writes and (len(writes), writes[-1].to_state, writes[-1].attempt, writes[-1].holder)
        if logged != (task.revision, task.state, task.attempt, task.assigned_agent):
            yield f"the events of task {task.id} end at {logged}, and its row does not"
        for last, event in pairwise(writes):
            edge = (event.action, event.from_state, event.to_state)
            if last.to_state != event.from_state or (event.in_history and edge not in EDGES):
                yield f"{event} does not follow from {last}"
    for entry in ledger:
        ids = {title: task.id for title, *_ in entry.asked or () for task in stored.titled[title]}
        for title, description, tags, needs, parent in entry.asked if ids else ():
            wanted = (description, ",".join(tags), ids.get(parent), [ids.get(each, each) for each in needs or ()])
            if [(*task[2:5], stored.needs[task.id]) for task in stored.titled[title]] != [wanted]:
                yield f"{title} is not stored as it was asked for"


def finished_twice(stored, ledger):
    """No agent here reopens a task."""
    told = Counter(entry.task[0] for entry in ledger if entry.task and entry.task[2] == "completed")
    logged = Counter(
        event.task_id for event in stored.events if event.action != "comment" and event.to_state == "completed"
    )
    return (f"task {id} was finished {times} times" for id, times in (told | logged).items() if times > 1)


def held_twice(stored, ledger):
    claims = (entry for entry in ledger if entry.task and entry.operation in ("task.next", "task.claim"))
    for (id, attempt), times in Counter((entry.task[0], entry.task[3]) for entry in claims).items():
        if times > 1:
            yield f"attempt {attempt} of task {id} was handed out {times} times"
    for entry in ledger:
        if entry.task and entry.attempt not in (None, entry.task[3]):
            yield f"{entry} wrote after its attempt was over"
    for writes in stored.writes.values():
        for last, event in pairwise(writes):
            if event.action in ("progress", "heartbeat", "submit_task", "release") and event.actor != last.holder:
                yield f"{event} is not by the holder, {last.holder}"


def started_early(stored, _):
    """The links here are as old as their tasks, and event ids rise in commit order."""
    children, completed = defaultdict(list), set()
    for task in stored.tasks.values():
        children[task.parent_id].append(task.id)
    for event in stored.events:
        if event.action in ("claim", "done"):
            waits, ancestor = set(children[event.task_id]), event.task_id
            while ancestor in stored.tasks:
                waits.update(stored.needs[ancestor])
                ancestor = stored.tasks[ancestor].parent_id
            if waits - completed:
                yield f"{event} came before {sorted(waits - completed)}"
        if event.to_state == "completed":
            completed.add(event.task_id)


def timeline_gaps(stored, ledger):
    history, seen = [event.id for event in stored.events if event.in_history], defaultdict(list)
    for entry in ledger:
        seen[entry.agent] += entry.seen or ()
    return (f"{agent}'s cursor skipped or repeated" for agent, ids in seen.items() if ids != history[: len(ids)])


def errors(_, ledger):
    return (str(entry._replace(asked=None)) for entry in ledger if entry.outcome not in EXPECTED)
