"""Everything that needs a person, with what there is to know about each."""

from typing import NamedTuple

from tam.engine.attempts import CheckResult
from tam.engine.loading import load_tasks
from tam.engine.task import TaskRow
from tam.labels import Reason
from tam.service.queries.attempts import attempts_of
from tam.service.queries.attention import findings
from tam.service.queries.dashboard import read_model
from tam.service.queries.findings import Finding
from tam.service.queries.landings import landing_of
from tam.service.queries.questions import QuestionReply, questions_of
from tam.store import Tx
from tam.store.index.counts import Counts


class Item(NamedTuple):
    """One thing that needs a person: a task or a run."""

    reason: Reason
    since: int
    text: str  # what happened
    task: TaskRow | None = None
    run_id: int | None = None
    cause: str | None = None  # of a blocked task: its last attempt's outcome
    question: QuestionReply | None = None
    check: CheckResult | None = None  # of a submission

    @property
    def key(self) -> tuple[str, int | None, int | None]:
        return (self.reason, self.task.id if self.task else self.run_id, self.question and self.question["number"])


@read_model
def read_inbox(tx: Tx, project_id: int, limit: int) -> tuple[list[Item], int]:
    """Read the oldest items, and how many there are in all."""
    found, total = findings(tx, Counts(tx, project_id), limit)
    ids = {task_id for each in found if (task_id := each.item["task_id"])}
    tasks = {task.id: task for task in load_tasks(tx, sorted(ids))}
    return [_item(tx, each, tasks.get(each.item["task_id"] or 0)) for each in found], total


def _item(tx: Tx, finding: Finding, task: TaskRow | None) -> Item:
    text = finding.text or (task and task.note) or ""
    item = Item(finding.item["reason"], finding.since, text, task, finding.item.get("run_id"))
    if task and item.reason == "question":
        asked = (each for each in questions_of(tx, task.id) if each["answer"] is None and each["text"] == finding.text)
        return item._replace(question=next(asked, None))
    if task and item.reason == "submitted":
        return item._replace(check=next((each.check_result for each in attempts_of(tx, task.id, task.attempt)), None))
    if task and item.reason == "blocked":
        landing = landing_of(tx, task.id) if task.landing_state == "returned" else None
        cause = next((each.outcome for each in attempts_of(tx, task.id, task.attempt)), None)
        has_conflict = cause == "failed" and landing and landing.details.get("conflicts")
        return item._replace(cause="conflict" if has_conflict else cause)
    return item
