"""Everything about one task."""

from typing import NamedTuple

from peewee import JOIN

from tam.engine.loading import load_task
from tam.engine.task import TaskRow
from tam.rules import State
from tam.service.core.session import Session
from tam.service.queries.attempts import AttemptRow, attempts_of
from tam.service.queries.dashboard import read_model
from tam.service.queries.dashboard.effort import Effort, efforts_of
from tam.service.queries.events import LATEST, StoredEvent, events_of, latest_events, select_events
from tam.service.queries.landings import Landing, landing_of
from tam.service.queries.left_behind import left_behind_notice
from tam.service.queries.questions import QuestionReply, questions_of
from tam.store import Tx
from tam.store.models import LIVE, TELLING, Event, Link, Task
from tam.store.statement import Dialect, Param, Query, Select, statement

MOST_LINKS = 30  # of each kind


class Related(NamedTuple):
    id: int
    state: State
    title: str


class Detail(NamedTuple):
    task: TaskRow
    links: dict[str, list[Related]]  # by kind; one more than MOST_LINKS if there are more
    comments: list[StoredEvent]  # the latest, oldest first
    history: list[StoredEvent]
    questions: list[QuestionReply]
    attempt: AttemptRow | None  # the latest
    effort: Effort | None
    landing: Landing | None
    may_leave_work: bool  # marking it as done may leave commits on a branch that no queue has

    @property
    def has_commit(self) -> bool:
        """Whether work was handed in or saved as a commit."""
        return bool(self.landing or (self.attempt and self.attempt.commit_id))


def _related() -> Select:
    return Task.select(Task.id, Task.state, Task.title).where(LIVE).limit(MOST_LINKS + 1)


@statement
def _by_id(dialect: Dialect) -> Query:
    return _related().where(dialect.one_of(Task.id, "ids")).order_by(Task.id)


@statement
def _children(_: Dialect) -> Query:
    return _related().where(Task.parent_id == Param("id")).order_by(Task.id)


@statement
def _dependents(_: Dialect) -> Query:
    query = Link.select(Task.id, Task.state, Task.title).join(Task, JOIN.CROSS)
    query = query.where(Link.on_id == Param("id"), Task.id == Link.task_id, LIVE)
    return query.order_by(Link.task_id).limit(MOST_LINKS + 1)


@statement
def _comments(_: Dialect) -> Query:
    query = select_events().where(Event.task_id == Param("id"), Event.event == "commented", TELLING)
    return query.order_by(Event.id.desc()).limit(LATEST)


def read_task(session: Session, task_id: int) -> TaskRow:
    return session.read(lambda tx: session.task(tx, task_id))


@read_model
def read_detail(tx: Tx, project_id: int, task_id: int, known: Detail | None = None) -> Detail | None:
    """Read a task with its links and events. Those of `known`, an earlier reading, serve if there are no new ones."""
    task = load_task(tx, task_id)
    if task is None or task.is_deleted or task.project_id != project_id:
        return None

    def by_id(ids: list[int]) -> list[Related]:
        return list(map(Related._make, tx.rows(_by_id(), ids=ids))) if ids else []

    links = {
        "parent": by_id([task.parent] if task.parent else []),
        "needs": by_id(list(task.depends_on)),
        "children": list(map(Related._make, tx.rows(_children(), id=task_id))),
        "unblocks": list(map(Related._make, tx.rows(_dependents(), id=task_id))),
    }
    if known and (known.task.id, known.task.event_count) == (task.id, task.event_count):
        comments, history, questions = known.comments, known.history, known.questions
    else:
        comments = list(events_of(reversed(tx.rows(_comments(), id=task_id)))) if task.comment_count else []
        history, questions = latest_events(tx, task_id, history=True), questions_of(tx, task_id)
    attempt = next(iter(attempts_of(tx, task_id, task.attempt)), None) if task.attempt else None
    landing = landing_of(tx, task_id) if task.landing_state else None
    is_being_made = attempt and attempt.ended is None and attempt.branch
    may_leave_work = bool((attempt or landing) and (is_being_made or left_behind_notice(tx, task_id)))
    effort = efforts_of(tx, [task]).get(task_id)
    return Detail(task, links, comments, history, questions, attempt, effort, landing, may_leave_work)
