"""Asking a person about a task, and answering."""

from typing import Annotated

from tam.engine.request import Request
from tam.errors import Invalid, NotFound
from tam.service.actions import ALREADY_READ, ActionReply, Applied, apply, unchanged
from tam.service.core.arguments import TaskId, Wait, between
from tam.service.core.operation import operation
from tam.service.core.parameter import LARGEST_NUMBER, Arg
from tam.service.core.session import Session
from tam.service.queries.questions import QuestionReply, questions_of
from tam.store import Tx
from tam.store.models.questions import Question
from tam.store.statement import Dialect, Param, Query, insert, statement
from tam.text import checked_title, required_text, to_json

_MOST_OPTIONS = 20
_MOST_QUESTIONS = 100


class Asked(ActionReply):
    question: QuestionReply
    answer: str | None


def _options(texts: list[str], name: str) -> list[str]:
    if len(texts) > _MOST_OPTIONS:
        raise Invalid(f"{name}: more than the limit of {_MOST_OPTIONS}")
    return list(dict.fromkeys(checked_title(text, "an option") for text in texts))


def _answer_in(reply: Asked) -> str | None:
    return reply["answer"]


@statement
def _answer(_: Dialect) -> Query:
    query = Question.update(answer=Param("answer"), answered_by=Param("by"), answered=Param("now"))
    return query.where(Question.task_id == Param("id"), Question.number == Param("number"))


def _reply(tx: Tx, applied: Applied, number: int) -> Asked:
    question = questions_of(tx, applied.outcome.task.id)[number - 1]
    return {**applied.as_data(), "question": question, "answer": question["answer"]}


@operation(
    "task.ask",
    effect="write",
    says="Asked about",
    context=("agent",),
    tool="tam_task_ask",
    lease="ignores",
    found=_answer_in,
    trimming=ALREADY_READ,
    examples=('tam task ask 12 "Keep the old endpoint?" --option Yes --option No --wait 600 --agent ada',),
)
def ask(
    session: Session,
    id: TaskId,
    text: Annotated[str, Arg("The question", required_text, positional=True, from_file=True)],
    options: Annotated[list[str] | None, Arg("An answer to pick", _options, "--option", metavar="ANSWER")] = None,
    wait: Wait = 0,
) -> Asked:
    """Ask a person. The task waits for the answer.

    It is no failure. Asking the same again in one attempt adds nothing, and gives the answer if there is one.
    """

    def work(tx: Tx) -> Asked:
        task, actor = session.task(tx, id), session.caller.actor
        earlier = questions_of(tx, id)
        for old in earlier:
            if old["text"] == text and (old["answer"] is None or old["attempt"] == task.attempt):
                return _reply(tx, unchanged(tx, task), old["number"])
        if len(earlier) >= _MOST_QUESTIONS:
            raise Invalid(f"task {id} has the limit of {_MOST_QUESTIONS} questions")
        applied, number = apply(session, tx, task, Request("ask", note=text)), len(earlier) + 1
        row = {"task_id": id, "number": number, "project_id": task.project_id, "attempt": task.attempt}
        asked = {**row, "asked_by": actor, "asked": int(tx.now), "options": to_json(options or []), "text": text}
        tx.run(insert(Question, tuple(asked)), **asked)
        return _reply(tx, applied, number)

    def look(tx: Tx) -> Asked:
        now = _reply(tx, unchanged(tx, session.task(tx, id)), reply["question"]["number"])
        return {**now, "changed": reply["changed"]}

    reply = session.write(work)
    if wait and reply["answer"] is None:
        for _ in session.changes(wait):
            reply = session.read(look)
            if reply["answer"] is not None or reply["task"]["status"] == "done":
                break
    return reply


@operation(
    "task.answer",
    effect="write",
    says="Answered on",
    tool="tam_task_answer",
    leader_tool=True,
    trimming=ALREADY_READ,
    examples=('tam task answer 12 "Yes, until March"',),
)
def answer(
    session: Session,
    id: TaskId,
    text: Annotated[str, Arg("The answer", required_text, positional=True, from_file=True)],
    question: Annotated[
        int | None, Arg("Its number; else the oldest that is open", between(1, LARGEST_NUMBER), metavar="N")
    ] = None,
) -> Asked:
    """Answer an agent's question, so that work on the task goes on."""

    def work(tx: Tx) -> Asked:
        task = session.task(tx, id)
        asked = [each for each in questions_of(tx, id) if question in (None, each["number"])]
        if question and not asked:
            raise NotFound(f"task {id} has no question {question}", task_id=id)
        first = next((each for each in asked if each["answer"] is None), None)
        if first is None and asked and asked[-1]["answer"] == text:
            return _reply(tx, unchanged(tx, task), asked[-1]["number"])
        applied = apply(session, tx, task, Request("answer", note=text, question=first and first["text"]))
        assert first is not None  # or the engine has refused
        tx.run(_answer(), id=id, number=first["number"], answer=text, by=session.caller.name, now=int(tx.now))
        if task.assigned_agent:  # a comment is what reaches an agent at work
            comment = Request("comment", note=f"The answer to “{first['text']}”: {text}")
            apply(session, tx, applied.outcome.task, comment)
        return _reply(tx, applied, first["number"])

    return session.write(work)
