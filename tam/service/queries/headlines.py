"""What a person wants beside a reply that names tasks only by id."""

from collections.abc import Iterable
from typing import NamedTuple

from tam.engine.loading import load_tasks
from tam.rules import State
from tam.service.core.session import Session
from tam.service.queries.handover import Handover, HandoverReply


class Headline(NamedTuple):
    id: int
    title: str
    state: State


def headlines(session: Session, ids: Iterable[int]) -> dict[int, Headline]:
    """The title and state of each task. The ids must come from a reply that this caller was given."""
    wanted = list(set(ids))
    found = session.read(lambda tx: load_tasks(tx, wanted, long_text=False)) if wanted else []
    return {task.id: Headline(task.id, task.title, task.state) for task in found}


def handover_of(session: Session, task_id: int) -> HandoverReply:
    return session.read(lambda tx: Handover(tx, session.task(tx, task_id))).as_data()
