import pytest

from tam.times import seconds_of
from tests.support.states import task_in


def lease_length(task):
    return seconds_of(task["lease_expires_at"]) - seconds_of(task["updated"])


def events(board, task):
    return board.human("task.events", id=task)["events"]


def test_a_valid_lease_keeps_every_other_agent_out(board):
    task, other = task_in(board, "in_progress"), board.add()
    before = board.dump()
    for caller in (board.agent("bob"), board.leader()):
        for name, arguments in {
            "claim": {},
            "heartbeat": {},
            "release": {},
            "done": {},
            "del": {},
            "update": {"status": "todo"},
            "edit": {"title": "Mine"},
            "depend": {"on": [other]},
        }.items():
            refusal = caller.refused(f"task.{name}", id=task, **arguments)
            assert (refusal.code, refusal.details["assigned_agent"]) == ("conflict", "ada")
            assert refusal.message.startswith("task 1 is leased by ada until 20")
    assert board.dump() == before
    assert board.agent("bob")("task.comment", id=task, text="Need help?")["task"]["revision"] == 2
    assert board.human("task.edit", id=task, title="Renamed")["task"]["assigned_agent"] == "ada"


@pytest.mark.parametrize("seconds", [4, 0, -1, 86_401])
def test_a_lease_out_of_range_is_invalid(sqlite_board, seconds):
    assert (
        sqlite_board.agent("ada").refused("task.claim", id=sqlite_board.add(), lease_seconds=seconds).code == "invalid"
    )


def test_force_takes_a_valid_lease_on_record_and_counts_no_failure(board):
    task = task_in(board, "in_progress")
    for name in ("bob", "cy", "di", "ed"):
        assert board.agent(name)("task.claim", id=task, force=True, lease_seconds=60)["task"]["assigned_agent"] == name
    assert events(board, task)[-1]["metadata"] == {"lease_seconds": 60, "force": True, "previous_agent": "di"}


def test_a_lapsed_holder_carries_on_until_it_is_replaced(board):
    task, ada = board.add(), board.agent("ada")
    ada("task.claim", id=task, lease_seconds=30)
    board.advance(31)
    assert board.task(task)["lease_expired"]
    renewed = ada("task.progress", id=task, note="Still here")["task"]
    assert (renewed["lease_expired"], renewed["attempt"], lease_length(renewed)) == (False, 1, 30)
    board.advance(31)
    assert board.agent("bob")("task.claim", id=task)["task"]["attempt"] == 2
    assert ada.refused("task.done", id=task).code == "conflict"


def test_an_attempt_that_is_over_is_fenced_even_under_the_same_name(board):
    task = task_in(board, "in_progress")
    first = board.agent("ada", attempt=1)
    assert first("task.claim", id=task)["task"]["attempt"] == 1
    assert board.agent("ada")("task.claim", id=task)["task"]["attempt"] == 2
    for name, arguments in {"done": {}, "claim": {}, "progress": {"note": "x"}, "update": {"priority": 1}}.items():
        assert "attempt 1 of task 1 is over" in first.refused(f"task.{name}", id=task, **arguments).message
    first("task.comment", id=task, text="Comments pass")
    second = board.agent("ada", attempt=2)
    second("task.release", id=task)
    assert second.refused("task.claim", id=task).code == "conflict"


def test_the_third_failure_blocks_and_reopen_clears_the_count(board):
    task, ada = board.add(), board.agent("ada")
    for expected in ("planned", "planned", "blocked"):
        ada("task.claim", id=task)
        assert ada("task.release", id=task, failed=True, note="Tests fail")["task"]["state"] == expected
    last = board.history(task)[-1]
    assert (last["action"], last["note"]) == ("give_up", "3 attempts failed. The last: Tests fail")
    board.human("task.reopen", id=task)
    ada("task.claim", id=task)
    after = ada("task.release", id=task, failed=True)["task"]
    assert (after["state"], after["attempt"]) == ("planned", 4)


@pytest.mark.parametrize("by_id", [True, False])
def test_the_third_lapsed_lease_is_not_handed_out_again(board, by_id):
    task = board.add()
    for name in ("ada", "bob", "cy"):
        board.agent(name)("task.claim", id=task)
        board.advance(901)
    spare, di = board.add(), board.agent("di")
    assert di("task.next")["task"]["id"] == spare
    if by_id:
        assert di.refused("task.claim", id=task).details["state"] == "blocked"
    else:
        assert di("task.next", claim=True)["task"]["id"] == spare
    assert (board.task(task)["state"], board.task(task)["assigned_agent"]) == ("blocked", None)


def test_a_task_started_by_hand_has_no_lease_to_renew_or_release(board):
    task = task_in(board, "assigned")
    started = board.agent("ada")("task.start", id=task)["task"]
    assert (started["assigned_agent"], started["lease_expires_at"]) == ("ada", None)
    assert "claim it first" in board.agent("ada").refused("task.heartbeat", id=task).message
    unheld = board.add()
    board.human("task.start", id=unheld)
    assert board.human.refused("task.release", id=unheld, force=True).code == "conflict"
    assert board.human("task.update", id=unheld, status="todo")["task"]["state"] == "planned"


def test_a_long_progress_note_is_cut_but_the_event_keeps_it(board):
    task = task_in(board, "in_progress")
    assert not board.agent("ada")("task.progress", id=task, note="é" * 200)["truncated"]
    assert board.agent("ada")("task.progress", id=task, note="é" * 201)["truncated"]
    assert board.history(task)[-1]["note"] == "é" * 200
    assert events(board, task)[-1]["metadata"]["note"] == "é" * 201
    assert board.agent("ada").refused("task.progress", id=task, note=" ").code == "invalid"
