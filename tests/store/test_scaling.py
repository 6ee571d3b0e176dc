"""Everyday operations do no more work on a large board than on a small one.

Work is counted in steps of SQLite's virtual machine, which a table scan or a sort multiplies, so nothing is timed.
"""

from itertools import product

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
    ("task.list", {"limit": 20, "ready": True, "tag": ["common"]}),
    ("task.list", {"limit": 20, "ready": True, "tag": ["later"]}),
    ("task.list", {"limit": 20, "status": "todo", "tag": ["later"], "priority": 3}),
    ("task.list", {"limit": 20, "status": "in-progress", "assigned": "unassigned"}),
    ("task.list", {"limit": 20, "assigned": "bob", "priority": 5}),
    ("task.list", {"limit": 20, "priority": 5}),
    ("task.next", {"tags": ["later"]}),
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


# What is done to all but the first 40 tasks: who does it, and the call.
SHAPES = {
    "all ready": [],
    "mostly waiting": [],
    "mostly stranded": [],
    "mostly finished": [(None, "task.done", {})],
    "mostly cancelled": [(None, "task.cancel", {"reason": "No"})],
    "mostly leased": [("bob", "task.claim", {"lease_seconds": 86_400})],
    "mostly lapsed": [("bob", "task.claim", {})],
    "mostly assigned": [(None, "task.delegate", {"to": "bob"})],
    "mostly submitted": [("bob", "task.claim", {}), ("bob", "task.submit", {"summary": "Done"})],
}


def steps_of_each_call(path, size, shape):
    with Board(str(path)) as board:
        tasks = [{"key": str(n), "title": "T", "tags": ["common", "rare"][: 1 + (n == 9)]} for n in range(1, size + 1)]
        for number, task in enumerate(tasks[40:], 41):
            task["tags"] += ["later"] * (number > size // 2)
            if shape in ("mostly waiting", "mostly cancelled"):
                task |= {"priority": 1, "depends_on": [str(number - 1)]}
            if shape == "mostly stranded":
                task |= {"priority": 1, "depends_on": ["40"]}
        board.human("plan", tasks=tasks)
        board.store.pragma("synchronous = OFF")
        for number, (agent, name, arguments) in product(range(41, size + 1), SHAPES[shape]):
            board.actor(agent)(name, id=number, **arguments)
        if shape == "mostly stranded":
            board.human("task.cancel", id=40, reason="No")
        board.advance(1000)
        steps = []

        def count():
            steps[-1] += 1

        board.store.database.connection().set_progress_handler(count, 1)
        for name, arguments in CALLS:
            steps.append(0)
            (board.human if name == "task.cancel" else board.agent("ada"))(name, **arguments)
        return steps


@pytest.mark.parametrize("shape", SHAPES)
def test_work_does_not_grow_with_the_board(tmp_path, shape):
    small, large = (steps_of_each_call(tmp_path / f"{size}.db3", size, shape) for size in (200, 600))
    grown = [(call, few, many) for call, few, many in zip(CALLS, small, large, strict=True) if many > few * 1.1]
    assert not grown, "\n".join(map(str, grown))


def test_the_queries_of_a_task_cycle_build_few_temporary_tables(sqlite_board):
    """Each takes 100 kB, and with a dozen the allocator returns them to the system and faults them in every time."""
    board, ada, statements = sqlite_board, sqlite_board.agent("ada"), []
    task = board.add(tags=["a"])
    board.human("task.comment", id=task, text="So that there is a handover")
    connection = board.store.database.connection()
    connection.set_trace_callback(statements.append)
    ada("task.next", claim=True)
    ada("task.progress", id=task, note="Half way")
    ada("task.done", id=task)
    connection.set_trace_callback(None)
    programs = [connection.execute(f"EXPLAIN {sql}").fetchall() for sql in statements if not sql.startswith("--")]
    assert len(programs) > 20 and sum(step[1] == "OpenEphemeral" for steps in programs for step in steps) <= 2
