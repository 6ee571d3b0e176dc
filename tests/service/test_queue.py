import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.states import task_in


def drain(caller, **options):
    taken = []
    while task := caller("task.next", claim=True, **options)["task"]:
        taken.append(task["id"])
    return taken


def test_assignments_come_first_then_priority_then_age(board):
    lapsed = task_in(board, "in_progress", holder="bob")
    board.advance(901)
    plain, urgent, prepared = board.add(), board.add(priority=1), task_in(board, "prepared")
    mine = board.add(priority=5)
    board.human("task.delegate", id=mine, to="ada")
    task_in(board, "assigned", holder="bob")
    task_in(board, "in_progress", holder="bob")
    board.human("task.start", id=board.add(priority=1))
    board.add(priority=1, depends_on=[plain])
    order = [mine, urgent, lapsed, plain, prepared]
    assert [task["id"] for task in board.agent("ada")("status")["next"]] == order
    assert drain(board.agent("ada")) == order


def test_tags_narrow_the_pick(board):
    board.add(tags=["a"], priority=1)
    both = board.add(tags=["a", "b"])
    assert drain(board.agent("ada"), tags=["b", "a"]) == [both]


def test_the_reason_for_nothing_is_the_first_that_applies(board):
    bob = board.agent("bob")

    def reason(**options):
        reply = bob("task.next", claim=True, **options)
        assert reply["task"] is None
        return reply["reason"]

    assert reason() == "all_done"
    task = board.add(tags=["ui"])
    board.human("task.delegate", id=task, to="ada")
    assert (reason(tags=["db"]), reason(tags=["ui"])) == ("no_match", "held")
    board.advance(901)
    assert reason() == "needs_human"
    board.agent("ada")("task.ack", id=task)
    assert reason() == "held"
    board.agent("ada")("task.submit", id=task, summary="x")
    assert reason() == "needs_human"
    board.human("task.accept", id=task)
    assert reason(tags=["db"]) == "all_done"
    assert board.human.refused("task.next", claim=True).code == "missing_agent"


def in_thread(board, caller, name, **arguments):
    def call():
        try:
            return caller(name, **arguments)
        finally:
            board.store.close()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(call)
    pool.shutdown(wait=False)
    return future


def test_a_waiter_gets_the_task_that_a_write_frees(board):
    first = task_in(board, "in_progress")
    second = board.add(depends_on=[first])
    waiter = in_thread(board, board.agent("bob"), "task.next", claim=True, wait=600)
    assert board.agent("cy")("task.next", wait=0.05) == {"task": None, "reason": "held"}
    board.agent("ada")("task.done", id=first)
    assert waiter.result(60)["task"]["id"] == second


def test_a_waiter_gets_the_task_whose_lease_lapses(board):
    task = board.add()
    board.agent("ada")("task.claim", id=task, lease_seconds=5)
    board.advance(4)
    assert board.agent("bob")("task.next", claim=True, wait=60)["task"]["attempt"] == 2


def test_a_wait_can_be_cancelled(board):
    bob = board.agent("bob")
    bob.session.cancelled = threading.Event()
    waiter = in_thread(board, bob, "task.next", wait=600)
    bob.session.cancelled.set()
    assert waiter.result(60)["task"] is None


def test_a_handover_tells_what_came_before(board):
    groundwork, ada, bob = board.add("Schema"), board.agent("ada"), board.agent("bob")
    task = board.add(depends_on=[groundwork])
    ada("task.done", id=groundwork, summary="Tables made", deliverables=["schema.sql"])
    ada("task.claim", id=task)
    for note in ("Started", "Parser done"):
        ada("task.progress", id=task, note=note)
    ada("task.release", id=task, failed=True, note="Out of time")
    bob("task.claim", id=task)
    bob("task.submit", id=task, summary="All there", deliverables=["api.py"])
    board.human("task.reject", id=task, reason="No tests")
    board.human("task.comment", id=task, text="Use pytest")
    handover = board.agent("cy")("task.next", claim=True)["handover"]
    assert [(n["attempt"], n["by"], n["note"]) for n in handover["notes"]] == [
        (1, "ada", "Parser done"),
        (1, "ada", "Out of time"),
        (2, "human", "No tests"),
    ]
    assert handover["reason"] == "No tests"
    assert [comment["text"] for comment in handover["comments"]] == ["Use pytest"]
    assert [(s["summary"], s["deliverables"]) for s in handover["submissions"]] == [("All there", ["api.py"])]
    assert handover["dependencies"] == [
        {"id": groundwork, "title": "Schema", "summary": "Tables made", "deliverables": ["schema.sql"]}
    ]


@pytest.mark.parametrize("later_notes", [1, 19, 20, 25])
def test_a_handover_has_each_attempts_last_note_however_long_the_log(board, later_notes):
    task = board.add()
    for agent, notes in (("ada", 2), ("bob", later_notes)):
        board.agent(agent)("task.claim", id=task)
        for number in range(1, notes + 1):
            board.agent(agent)("task.progress", id=task, note=f"{agent} {number}")
        board.agent(agent)("task.release", id=task)
    notes = board.agent("cy")("task.claim", id=task)["handover"]["notes"]
    assert [note["note"] for note in notes] == ["ada 2", f"bob {later_notes}"]


def test_comments_reach_the_holder_until_its_next_note(board):
    task, ada = task_in(board, "in_progress"), board.agent("ada")

    def heard(name, **arguments):
        return [comment["text"] for comment in ada(name, id=task, **arguments)["comments"]]

    board.human("task.comment", id=task, text="Keep the old route")
    ada("task.comment", id=task, text="My own")
    assert heard("task.heartbeat") == heard("task.progress", note="Will do") == ["Keep the old route"]
    assert heard("task.heartbeat") == []
