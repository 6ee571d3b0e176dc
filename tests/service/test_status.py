from tam.text import to_json
from tests.support.states import task_in


def attention(board):
    data = board.human("status")
    assert data["attention_total"] == len(data["attention"])
    return [(item["task_id"], item["reason"]) for item in data["attention"]]


def test_counts(board):
    for state in ("planned", "assigned", "in_progress", "submitted", "completed", "blocked", "cancelled"):
        task_in(board, state)
    board.human("task.del", id=board.add())
    data = board.human("status")
    assert data["counts"] == {"todo": 3, "in_progress": 2, "done": 2}
    assert (data["leased"], data["unassigned"], data["states"]["planned"], data["states"]["prepared"]) == (1, 4, 1, 0)


def test_attention_lists_each_stranded_task_once_oldest_first(board):
    listed = []
    for state in ("blocked", "submitted", "revision"):
        listed.append((task_in(board, state), state))
        board.advance(10)
    dropped = board.add()
    epic = board.add(depends_on=[dropped])
    listed += [(epic, "waits_on_cancelled"), (board.add(parent=epic), "waits_on_cancelled")]
    board.human("task.depend", id=listed[0][0], on=[dropped])
    board.human("task.cancel", id=dropped, reason="x")
    lapsing = task_in(board, "in_progress")
    board.advance(10)
    unheard = task_in(board, "assigned")
    assert attention(board) == listed
    board.advance(901)
    assert attention(board) == [*listed, (lapsing, "lease_lapsed"), (unheard, "not_acknowledged")]


def test_the_time_to_acknowledge_runs_from_when_the_task_is_ready(board):
    first = board.add()
    task = board.add(depends_on=[first])
    board.human("task.delegate", id=task, to="ada")
    board.advance(5000)
    board.human("task.done", id=first)
    assert attention(board) == []
    board.advance(901)
    assert attention(board) == [(task, "not_acknowledged")]


def test_attention_shows_fifty_and_counts_all(sqlite_board):
    for _ in range(53):
        task_in(sqlite_board, "in_progress")
    sqlite_board.advance(901)
    data = sqlite_board.human("status")
    assert (len(data["attention"]), data["attention_total"]) == (50, 53)


def test_a_brief_says_what_is_held_and_what_to_do(board):
    ada = board.agent("ada")
    assert ada("brief")["next"].startswith("tam task next --claim --agent ada")
    task = task_in(board, "assigned")
    board.human("task.comment", id=task, text="Start with the tests")
    brief = ada("brief")
    assert (brief["agent"], brief["role"], brief["tasks"][0]["id"]) == ("ada", "worker", task)
    assert brief["tasks"][0]["handover"]["comments"][0]["text"] == "Start with the tests"
    assert brief["next"].startswith("tam task ack 1 --agent ada")
    submission = ada("task.submit", id=task, summary="x")["task"]["submission"]["id"]
    assert board.leader()("brief")["attention"][0]["submission"] == submission


def test_a_brief_stays_small_however_much_there_is(sqlite_board):
    for _ in range(12):
        task = sqlite_board.add("长" * 1000)
        sqlite_board.leader()("task.claim", id=task)
        for _ in range(4):
            sqlite_board.human("task.comment", id=task, text="🎉" * 5000)
        task_in(sqlite_board, "submitted")
    brief = sqlite_board.leader()("brief")
    assert len(to_json(brief).encode()) < 3700
    assert (brief["truncated"], brief["tasks_total"], brief["attention_total"]) == (True, 12, 12)


def test_an_assignment_that_was_started_without_a_lease_is_not_stranded(board):
    task = task_in(board, "assigned")
    board.human("task.start", id=task)
    assert board.agent("ada")("brief")["next"].startswith("tam task claim 1")
    board.advance(901)
    assert attention(board) == [(task, "not_acknowledged")]
