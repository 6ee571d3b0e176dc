import pytest

from tests.support.states import task_in


def ready(board):
    return sorted(task["id"] for task in board.human("task.list", ready=True, fields=["id"])["tasks"])


def test_children_inherit_their_ancestors_waits_and_parents_wait_for_children(board):
    first = board.add()
    epic = board.add(depends_on=[first])
    story = board.add(parent=epic)
    leaf = board.add(parent=story, priority=1)
    assert ready(board) == [first]
    assert [board.task(task)["waiting_for"] for task in (epic, story, leaf)] == [[1, 3], [1, 4], [1]]
    refusal = board.agent("ada").refused("task.claim", id=leaf)
    assert (refusal.code, refusal.details["waiting_for"]) == ("conflict", [first])
    assert [board.human("task.done", id=task)["unblocked"] for task in (first, leaf, story)] == [[4], [3], [2]]
    board.human("task.reopen", id=first)
    assert ready(board) == [first]


def test_a_waiting_task_can_be_delegated_but_not_begun_or_passed_off_as_done(board):
    task, ada = board.add(depends_on=[board.add()]), board.agent("ada")
    for verb in ("claim", "start", "done"):
        assert "waits for 1" in ada.refused(f"task.{verb}", id=task).message
    board.human("task.delegate", id=task, to="ada")
    assert "waits for 1" in ada.refused("task.ack", id=task).message
    assert "waits for 1" in ada.refused("task.submit", id=task, summary="x").message
    assert ada("task.submit", id=task, summary="x", result="BLOCKED")["changed"]


def test_an_agent_cannot_accept_a_success_whose_groundwork_was_reopened(board):
    task = task_in(board, "submitted")
    board.human("task.depend", id=task, on=[board.add()])
    submission = board.task(task)["submission"]["id"]
    assert "waits for 2" in board.leader().refused("task.accept", id=task, submission=submission).message


@pytest.mark.parametrize(
    ("name", "arguments", "path"),
    [
        ("task.depend", {"id": 1, "on": [2]}, [1, 2, 1]),
        ("task.depend", {"id": 2, "on": [1]}, [2, 1, 2]),
        ("task.depend", {"id": 1, "on": [1]}, [1, 1]),
        ("task.depend", {"id": 4, "on": [5]}, [4, 5, 3, 4]),
        ("task.update", {"id": 4, "parent": 3}, [4, 3, 4]),
        ("task.update", {"id": 1, "parent": 2}, [1, 2, 1]),
        ("task.update", {"id": 1, "parent": 1}, [1, 1]),
        ("task.add", {"title": "x", "parent": 4, "depends_on": [3]}, [6, 3, 4, 6]),
        ("task.cancel", {"id": 4, "reason": "x", "replacement": 5}, [3, 5, 3]),
    ],
)
def test_a_deadlock_is_refused_with_its_path(board, name, arguments, path):
    board.add(parent=board.add())
    board.human("task.depend", id=board.add(), on=[board.add()])
    board.add(depends_on=[3])
    stored = board.dump()
    refusal = board.human.refused(name, **arguments)
    assert (refusal.code, refusal.details["path"]) == ("conflict", path)
    assert board.dump() == stored


def test_a_deleted_tasks_links_are_ignored_until_it_is_restored(board):
    first = board.add()
    middle = board.add(depends_on=[first])
    child, last = board.add(parent=middle), board.add(depends_on=[middle])
    assert board.human("task.del", id=middle)["unblocked"] == [child, last]
    assert (board.task(child)["parent"], board.task(last)["depends_on"]) == (None, [])
    board.human("task.depend", id=first, on=[last])
    assert board.human.refused("task.restore", id=middle).code == "conflict"
    board.human("task.depend", id=first, on=[last], remove=True)
    assert board.human("task.restore", id=middle)["task"]["waiting_for"] == [first, child]
    assert ready(board) == [first]


def test_only_completion_satisfies_a_dependency_and_a_replacement_takes_over(board):
    dropped, replaced, replacement = board.add(), board.add(), board.add()
    stuck, moved = board.add(depends_on=[dropped]), board.add(depends_on=[replaced])
    board.human("task.depend", id=replacement, on=[replaced])
    board.human("task.delegate", id=moved, to="ada")
    board.human("task.cancel", id=dropped, reason="x")
    reply = board.leader()("task.cancel", id=replaced, reason="x", replacement=replacement)
    assert reply["unblocked"] == ready(board) == [replacement]
    assert (board.task(stuck)["waiting_for"], board.task(moved)["depends_on"]) == ([dropped], [replacement])


def test_links_stay_inside_a_project(board):
    board.human("project.add", name="other")
    foreign = board.actor(project="other")("task.add", title="Theirs")["task"]["id"]
    for arguments in ({"depends_on": [foreign]}, {"parent": foreign}, {"depends_on": [99]}):
        assert board.human.refused("task.add", title="x", **arguments).code == "not_found"


@pytest.mark.parametrize("link", ["depends_on", "parent"])
def test_a_chain_deeper_than_the_stack_is_worked_and_checked(sqlite_board, link):
    board, depth = sqlite_board, 3000
    gate = board.add()
    tasks = [{"key": "k0", "title": "Top", "depends_on": [gate]}]
    tasks += [{"key": f"k{n}", "title": "Link", link: f"k{n - 1}"} for n in range(1, depth)]
    last = board.human("plan", tasks=tasks)["ids"][f"k{depth - 1}"]
    assert ready(board) == [gate]
    assert board.task(last)["waiting_for"] == [gate if link == "parent" else last - 1]
    assert len(board.human.refused("task.depend", id=gate, on=[last]).message) < 300
    assert board.human("task.done", id=gate)["unblocked"] == [last if link == "parent" else gate + 1]
