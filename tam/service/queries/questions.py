"""Reading questions: those of a task, and those that wait for a person."""

import json
from typing import TypedDict

from peewee import SQL, fn

from tam.service.queries.findings import Finding, Found
from tam.store import Tx
from tam.store.index.counts import Counts
from tam.store.models import LIVE, WORKABLE_STATES, Task
from tam.store.models.questions import UNANSWERED, Question
from tam.store.statement import Columns, Dialect, Param, Query, statement
from tam.times import iso_at


class QuestionReply(TypedDict):
    number: int
    text: str
    options: list[str]
    attempt: int
    asked_by: str
    asked: str
    answer: str | None
    answered_by: str | None
    answered: str | None


@statement
def _of_task(_: Dialect) -> Query:
    query = Question.select(Columns(Question, QuestionReply.__annotations__))
    return query.where(Question.task_id == Param("id")).order_by(Question.number)


@statement
def _unanswered(_: Dialect, counted: bool) -> Query:
    still_open = Task.select(SQL("1")).where(Task.id == Question.task_id, LIVE, Task.state.in_(WORKABLE_STATES))
    query = Question.select(Question.asked, Question.task_id, Question.text)
    query = query.where(Question.project_id == Param("project"), UNANSWERED, SQL("1") == still_open)
    return query.select(fn.COUNT(SQL("*"))) if counted else query.order_by(Question.asked).limit(Param("limit"))


def questions_of(tx: Tx, task_id: int) -> list[QuestionReply]:
    """A task's questions, oldest first."""
    return [
        {
            "number": number,
            "text": text,
            "options": json.loads(options),
            "attempt": attempt,
            "asked_by": asked_by,
            "asked": iso_at(asked),
            "answer": answer,
            "answered_by": answered_by,
            "answered": answered and iso_at(answered),
        }
        for number, text, options, attempt, asked_by, asked, answer, answered_by, answered in tx.rows(
            _of_task(), id=task_id
        )
    ]


def unanswered_questions(tx: Tx, counts: Counts, limit: int) -> Found:
    rows = tx.rows(_unanswered(False), project=counts.project, limit=limit)
    total = len(rows) if len(rows) < limit else tx.value(_unanswered(True), project=counts.project)
    return Found([Finding(asked, {"task_id": id, "reason": "question"}, text) for asked, id, text in rows], total)
