"""Everyday operations do no more work on a large board than on a small one.

Work is counted in steps of SQLite's virtual machine, which a table scan or a sort multiplies, so nothing is timed.
"""

import pytest

from tests.support.board import Board

CALLS = [
    ("task.add", {"title": "New", "tags": ["common"]}),
    ("task.add", {"title": "Linked", "depends_on": [2], "parent": 3}),
    ("task.show", {"id": 5}),
    ("task.history", {"id": 5}),
    ("task.list", {"limit": 20}),
    ("task.list", {"limit": 20, "status": "todo"}),
    ("task.list", {"limit": 20, "state": "cancelled"}),
    ("task.list", {"limit": 20, "tag": ["rare"]}),
    ("task.list", {"limit": 20, "tag": ["common"]}),
    ("task.list", {"limit": 20, "assigned": "me"}),
    ("task.list", {"limit": 20, "assigned": "bob"}),
    ("task.list", {"limit": 20, "ready": True}),
    ("task.next", {"tags": ["rare"]}),
    ("task.next", {"tags": ["absent"]}),
    ("task.next", {"tags": ["common"]}),
    ("task.next", {"claim": True}),
    ("task.progress", {"id": 1, "note": "Going well"}),
    ("task.comment", {"id": 1, "text": "Thanks"}),
    ("task.heartbeat", {"id": 1}),
    ("task.update", {"id": 1, "priority": 2, "title": "Renamed", "tags": ["other"]}),
    ("brief", {}),
    ("task.done", {"id": 1}),
    ("task.claim", {"id": 2}),
    ("task.release", {"id": 2}),
    ("task.depend", {"id": 4, "on": [6]}),
    ("task.del", {"id": 4}),
    ("task.restore", {"id": 4}),
    ("plan", {"tasks": [{"key": "a", "title": "A", "depends_on": [7]}]}),
    ("task.depend", {"id": 3, "on": [8]}),
    ("task.cancel", {"id": 8, "reason": "Strands task 3 and its child"}),
    ("task.list", {"limit": 20}),
    ("status", {}),
    ("events", {"limit": 20}),
    ("workflow", {"limit": 20}),
]


def steps_of_each_call(path, size, shape):
    with Board(str(path)) as board:
        tasks = [{"key": str(n), "title": "T", "tags": ["common", "rare"][: 1 + (n == 9)]} for n in range(1, size + 1)]
        for number, task in enumerate(tasks[40:], 41):
            if shape == "mostly waiting":
                task |= {"priority": 1, "depends_on": [str(number - 1)]}
        board.human("plan", tasks=tasks)
        if shape == "mostly finished":
            for number in range(41, size + 1):
                board.human("task.done", id=number)
        if shape == "mostly leased":
            for number in range(41, size + 1):
                board.agent("bob")("task.claim", id=number)
        steps = []

        def count():
            steps[-1] += 1

        board.store.database.connection().set_progress_handler(count, 1)
        for name, arguments in CALLS:
            steps.append(0)
            (board.human if name == "task.cancel" else board.agent("ada"))(name, **arguments)
        return steps


@pytest.mark.parametrize("shape", ["all ready", "mostly waiting", "mostly finished", "mostly leased"])
def test_work_does_not_grow_with_the_board(tmp_path, shape):
    small, large = (steps_of_each_call(tmp_path / f"{size}.db3", size, shape) for size in (600, 1800))
    grown = [(call, few, many) for call, few, many in zip(CALLS, small, large, strict=True) if many > few * 1.1]
    assert not grown, "\n".join(map(str, grown))
