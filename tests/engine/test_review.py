import pytest

from tests.support.states import task_in


def test_delegate_reject_and_accept_leave_one_unbroken_history(board):
    task, lead, ada = board.add(), board.leader(), board.agent("ada")
    lead("task.delegate", id=task, to="ada")
    for summary, verb, arguments in (("v1", "reject", {"reason": "No test", "to": "ada"}), ("v2", "accept", {})):
        ada("task.ack", id=task)
        submission = ada("task.submit", id=task, summary=summary)["task"]["submission"]["id"]
        lead(f"task.{verb}", id=task, submission=submission, **arguments)
    assert [(e["action"], e["from"], e["to"], e["actor"]) for e in board.history(task)] == [
        ("create", None, "planned", "human:pat"),
        ("delegate_task", "planned", "assigned", "leader:lead"),
        ("ack_task", "assigned", "in_progress", "worker:ada"),
        ("submit_task", "in_progress", "submitted", "worker:ada"),
        ("accept_task_result", "submitted", "revision", "leader:lead"),
        ("reopen", "revision", "planned", "leader:lead"),
        ("delegate_task", "planned", "assigned", "leader:lead"),
        ("ack_task", "assigned", "in_progress", "worker:ada"),
        ("submit_task", "in_progress", "submitted", "worker:ada"),
        ("accept_task_result", "submitted", "completed", "leader:lead"),
    ]
    assert board.history(task)[4]["note"] == "No test"


@pytest.mark.parametrize("by_project", [False, True])
def test_a_worker_cannot_get_round_review(board, by_project):
    before_it, elsewhere = board.add(), board.add()
    task = board.add(review=not by_project, depends_on=[before_it])
    after_it, child = board.add(depends_on=[task]), board.add(parent=task)
    if by_project:
        board.human("project.review", name="web", setting="on")
    ada, stored = board.agent("ada"), board.dump()
    for name, arguments in (
        ("task.done", {"id": task}),
        *(("task.del", {"id": each}) for each in (task, before_it, after_it, child)),
        ("task.update", {"id": task, "status": "done", "review": False}),
        ("task.update", {"id": task, "review": False}),
        ("task.update", {"id": task, "title": "Easier"}),
        ("task.update", {"id": task, "description": "Easier"}),
        ("task.update", {"id": task, "parent": elsewhere}),
        ("task.update", {"id": child, "no_parent": True}),
        ("task.depend", {"id": task, "on": [before_it], "remove": True}),
        ("task.depend", {"id": after_it, "on": [task], "remove": True}),
        ("project.review", {"name": "web", "setting": "off"}),
    ):
        assert ada.refused(name, **arguments).code == "forbidden", (name, arguments)
    assert board.dump() == stored
    assert ada("task.update", id=task, priority=1, tags=["x"])["changed"]
    board.human("task.done", id=task)
    assert ada.refused("task.reopen", id=task).code == "forbidden"


def test_with_no_name_and_no_terminal_review_still_holds(board):
    submitted, reviewed, plain = task_in(board, "submitted"), board.add(review=True), board.add()
    nameless = board.actor(at_terminal=False)
    for name, arguments in (
        ("task.accept", {"id": submitted}),
        ("task.done", {"id": reviewed}),
        ("task.del", {"id": reviewed}),
        ("task.update", {"id": reviewed, "review": False}),
        ("project.review", {"name": "web", "setting": "off"}),
    ):
        refusal = nameless.refused(name, **arguments)
        assert refusal.code == "forbidden" and "--role leader" in refusal.message
    assert nameless("task.done", id=plain)["changed"]
    assert board.actor(role="leader", at_terminal=False)("task.accept", id=submitted)["changed"]


def test_no_one_accepts_their_own_submission(board):
    task = task_in(board, "submitted", review=True)
    submission = board.task(task)["submission"]["id"]
    assert board.leader("ada").refused("task.accept", id=task, submission=submission).code == "forbidden"
    assert board.leader("ada").refused("task.done", id=task).code == "forbidden"


@pytest.mark.parametrize("verb", ["accept", "reject", "cancel"])
def test_a_decision_names_the_submission_that_was_read(board, verb):
    task = task_in(board, "submitted")
    stale, why = board.task(task)["submission"]["id"], {} if verb == "accept" else {"reason": "Because"}
    board.human("task.reject", id=task, reason="Again", to="ada")
    board.agent("ada")("task.submit", id=task, summary="Second try")
    assert board.leader().refused(f"task.{verb}", id=task, **why).code == "invalid"
    assert board.leader().refused(f"task.{verb}", id=task, submission=stale, **why).code == "conflict"
    assert board.human.refused(f"task.{verb}", id=task, submission=stale, **why).code == "conflict"


@pytest.mark.parametrize(
    ("result", "state", "reopened"),
    [
        ("SUCCESS_WITH_NOTES", "completed", "completed"),
        ("REVISION_NEEDED", "revision", "planned"),
        ("BLOCKED", "blocked", "planned"),
        ("interrupted", "blocked", "planned"),
    ],
)
def test_the_result_decides_where_an_accepted_task_goes(sqlite_board, result, state, reopened):
    for reopen, expected in ((False, state), (True, reopened)):
        task = task_in(sqlite_board, "in_progress")
        sqlite_board.agent("ada")("task.submit", id=task, summary="x", result=result)
        assert sqlite_board.human("task.accept", id=task, reopen=reopen)["task"]["state"] == expected


def test_repeating_a_request_changes_nothing(board):
    task, lead, ada = board.add(), board.leader(), board.agent("ada", attempt=None)

    def twice(caller, verb, **arguments):
        first = caller(f"task.{verb}", id=task, **arguments)
        stored = board.dump()
        again = caller(f"task.{verb}", id=task, **arguments)
        assert (first["changed"], again["changed"], again["task"]) == (True, False, first["task"]), verb
        assert board.dump() == stored
        return (first["task"]["submission"] or {}).get("id")

    twice(lead, "delegate")
    board.agent("bob")("task.claim", id=task)
    assert not lead("task.delegate", id=task)["changed"]
    twice(lead, "delegate", to="ada")
    twice(ada, "ack")
    assert not lead("task.delegate", id=task, to="ada")["changed"]
    first = twice(board.agent("ada", attempt=2), "submit", summary="v1", deliverables=["a.py"])
    assert ada.refused("task.submit", id=task, summary="v1", result="BLOCKED").code == "conflict"
    twice(lead, "reject", reason="No", submission=first, to="ada")
    assert lead.refused("task.accept", id=task, submission=first).code == "conflict"
    second = twice(ada, "submit", summary="v2")
    twice(lead, "accept", submission=second)
    assert lead.refused("task.reject", id=task, reason="No", submission=second).code == "conflict"
    assert lead.refused("task.done", id=task).code == "conflict"
    lead("task.reopen", id=task)
    twice(lead, "cancel", reason="Dropped")
    assert lead.refused("task.cancel", id=task, reason="Other").code == "conflict"


def test_a_blocked_task_is_cancelled_by_way_of_a_reopen(board):
    task = task_in(board, "blocked")
    board.human("task.cancel", id=task, reason="Dropped")
    assert [(e["from"], e["to"]) for e in board.history(task)[-2:]] == [
        ("blocked", "planned"),
        ("planned", "cancelled"),
    ]
