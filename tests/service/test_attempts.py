"""The record of attempts, and what it lets the engine refuse to an agent that a run started."""

import pytest

from tam.engine.request import Work
from tam.service import Session, landings, supervision
from tam.service.queries.attempts import attempts_of
from tests.support.board import Actor

WORK = Work("repository", "tam/task-1", "a" * 40, target="main")


def acting(board, **facts):
    session = board.agent("ada").session
    return Actor(Session(session.settings, session.caller._replace(**facts), session.store))


@pytest.fixture
def runner(board):
    return acting(board, run=7)


def child_of(board, runner, task):
    attempt = runner("task.claim", id=task)["task"]["attempt"]
    return acting(board, attempt=attempt, attempt_task=task, started_for=(task, attempt))


def test_every_attempt_is_recorded_with_how_it_ended(board):
    task, ada, bob = board.add(), board.agent("ada"), board.agent("bob")
    ada("task.claim", id=task)
    ada("task.release", id=task, failed=True, note="No fixture")
    ada("task.claim", id=task, lease_seconds=5)
    board.advance(6)
    bob("task.claim", id=task)
    ada("task.claim", id=task, force=True)
    ada("task.submit", id=task, summary="Added")
    board.human("task.reject", id=task, reason="No test", to="bob")
    bob("task.ack", id=task)
    attempts = board.human("task.attempts", id=task)["attempts"]
    assert [(each["number"], each["agent"], each["outcome"], each["summary"]) for each in attempts] == [
        (1, "ada", "failed", "No fixture"),
        (2, "ada", "lapsed", None),
        (3, "bob", "taken_over", None),
        (4, "ada", "submitted", "Added"),
        (5, "bob", None, None),
    ]
    unknown = ("run", "ended", "branch", "base", "commit", "check", "tokens", "cost_usd", "session")
    assert [attempts[-1][key] for key in unknown] == [None] * len(unknown)


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [("task.done", {}), ("task.submit", {"summary": "Did it"}), ("task.update", {"status": "done"})],
)
def test_a_runs_agent_only_hands_its_work_in(board, runner, operation, arguments):
    task = board.add()
    child = child_of(board, runner, task)
    for caller in (child, board.agent("ada")):  # also when it has lost its environment
        reply = caller(operation, id=task, **arguments)
        assert (reply["handed_in"], reply["task"]["state"]) == (True, "in_progress")
    (attempt,) = runner.session.read(lambda tx: attempts_of(tx, task))
    assert attempt.handed_in["summary"] == arguments.get("summary")
    assert runner("task.done", id=task)["task"]["state"] == "completed"


def test_a_runs_agent_rewrites_nothing_but_can_add_link_comment_and_ask(board, runner):
    own, other = board.add(), board.add()
    child = child_of(board, runner, own)
    before = board.dump()
    for task in (own, other):
        assert child.refused("task.del", id=task).code == "forbidden"
        assert child.refused("task.update", id=task, title="Easier").code == "forbidden"
    for operation in ("task.done", "task.claim", "task.start"):
        assert child.refused(operation, id=other).code == "forbidden"
    assert board.dump() == before
    added = child("task.add", title="Follow-up")["task"]["id"]
    assert child("task.depend", id=added, on=[own])["changed"]
    assert child.refused("task.depend", id=added, on=[own], remove=True).code == "forbidden"
    assert child("task.comment", id=other, text="Related")["changed"]
    assert child("task.ask", id=own, text="Why?")["changed"]


def test_the_third_generation_waits_for_a_person(board, runner):
    task, states = board.add(), []
    for _ in range(3):
        added = child_of(board, runner, task)("task.add", title="Follow-up")["task"]
        task = added["id"]
        states.append(added["state"])
    assert states == ["planned", "planned", "blocked"]
    assert board.human("task.reopen", id=task)["task"]["state"] == "planned"


def test_a_failure_can_be_taken_back(board, runner):
    task = board.add()
    for _ in range(3):
        runner("task.claim", id=task)
        runner("task.release", id=task, failed=True)
    excused = supervision.excuse(runner.session, task, "The key was bad")
    assert (excused.state, excused.failures) == ("planned", 2)


def test_queued_work_needs_no_one_and_completes_when_it_lands(board, runner):
    task = board.add()
    runner("task.claim", id=task)
    landings.hand_in(runner.session, task, WORK._replace(queued=True), "Did it")
    assert board.task(task)["landing"] == {"state": "waiting", "into": "main", "commit": None}
    assert {"task_id": task, "reason": "submitted"} not in board.human("status")["attention"]
    assert [landings.mark_landed(runner.session, task, WORK.commit, "main", "b" * 40) for _ in "12"] == [True, False]
    assert board.task(task)["state"] == "completed"
    assert "bbbbbbbbbbbb is still on main" in board.human("task.reopen", id=task)["notice"]


def test_accepted_work_waits_to_land_and_can_come_back_with_no_failure(board, runner):
    task = board.add(review=True)
    runner("task.claim", id=task)
    landings.hand_in(runner.session, task, WORK._replace(queued=True), "Did it")
    assert board.task(task)["landing"] is None
    accepted = board.human("task.accept", id=task)["task"]
    assert (accepted["state"], accepted["landing"]["state"]) == ("completed", "waiting")
    assert landings.send_back(runner.session, task, WORK.commit, "It conflicts", {"files": ["a"]})
    assert board.sql("SELECT state, failures FROM task") == [("planned", 0)]
    (landing,) = landings.unfinished(runner.session)
    assert (landing.state, landing.accepted, landing.details) == ("returned", True, {"files": ["a"]})


@pytest.mark.parametrize("decision", ["task.reject", "task.cancel"])
def test_work_that_is_not_wanted_leaves_the_queue(board, runner, decision):
    task = board.add()
    runner("task.claim", id=task)
    landings.hand_in(runner.session, task, WORK._replace(queued=True), "Did it")
    assert board.human(decision, id=task, reason="No")["task"]["landing"] is None
    assert not landings.send_back(runner.session, task, WORK.commit, "It conflicts", {})
