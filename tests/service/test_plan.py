import pytest

PLAN = [
    {"key": "ui", "title": "Form", "depends_on": ["api"], "parent": "epic", "tags": ["UI"], "priority": 1},
    {"key": "api", "title": "Endpoint", "parent": "epic", "review": True, "description": "POST /login"},
    {"key": "epic", "title": "Login"},
]


def test_a_plan_loads_in_any_order_and_a_repeat_adds_nothing(board):
    assert board.human("plan", tasks=PLAN) == {"ids": {"ui": 1, "api": 2, "epic": 3}, "created": 3, "existing": 0}
    ui = board.task(1)
    assert (ui["depends_on"], ui["parent"], ui["tags"], ui["priority"]) == ([2], 3, ["ui"], 1)
    assert (board.task(2)["review"], board.task(3)["waiting_for"]) == (True, [1, 2])
    stored = board.dump()
    assert board.human("plan", tasks=PLAN[::-1]) == {"ids": {"ui": 1, "api": 2, "epic": 3}, "created": 0, "existing": 3}
    assert board.dump() == stored


def test_keys_are_local_to_their_plan_and_win_over_ids(board):
    board.human("plan", tasks=PLAN)
    tasks = [{"key": "api", "title": "Next week", "depends_on": ["1", "2", 3]}, {"key": "1", "title": "Keyed 1"}]
    assert board.human("plan", tasks=tasks)["ids"] == {"api": 4, "1": 5}
    assert board.task(4)["depends_on"] == [2, 3, 5]


def test_a_named_plan_grows_without_undoing_changes_made_on_the_board(board):
    board.human("plan", name="login", tasks=PLAN)
    board.human("task.depend", id=1, on=[2], remove=True)
    grown = [PLAN[0] | {"depends_on": ["api", "spec"]}, PLAN[1], PLAN[2] | {"parent": "all"}]
    grown += [{"key": "spec", "title": "Spec"}, {"key": "all", "title": "Release"}]
    reply = board.human("plan", name="login", tasks=grown)
    assert (reply["created"], reply["existing"], reply["ids"]["ui"]) == (2, 3, 1)
    assert (board.task(1)["waiting_for"], board.task(3)["parent"]) == ([4], 5)


def test_a_dry_run_adds_nothing(board):
    stored = board.dump()
    assert board.human("plan", tasks=PLAN, dry_run=True)["created"] == 3
    assert board.dump() == stored


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"depends_on": ["nope"]}, "depends_on", "'nope'"),
        ({"depends_on": [1]}, "depends_on", "neither a key"),
        ({"parent": 99}, "parent", "99"),
        ({"title": " "}, "title", "cannot be empty"),
        ({"priority": 9}, "priority", "1 to 5"),
        ({"dependson": []}, "dependson", "unknown field"),
        ({"key": "api"}, "key", "two tasks"),
    ],
)
def test_an_error_names_the_task_and_the_field(board, change, field, words):
    stored, bad = board.dump(), {"key": "bad", "title": "Bad"} | change
    refusal = board.human.refused("plan", tasks=[*PLAN, bad])
    assert (refusal.code, refusal.details) == ("invalid", {"task": bad["key"], "field": field})
    assert words in refusal.message and board.dump() == stored


def test_a_deadlock_in_a_plan_is_named_by_its_keys(board):
    stored = board.dump()
    refusal = board.human.refused("plan", tasks=[PLAN[0], PLAN[1] | {"depends_on": ["ui"]}, PLAN[2]])
    assert refusal.code == "conflict" and set(refusal.details["path"]) == {"ui", "api"}
    assert board.dump() == stored


def test_the_workflow_is_paged_and_draws_any_title_as_text(board):
    board.human("plan", tasks=PLAN)
    board.add('"] --> x["<script>`a`\n%%')
    first = board.human("workflow", limit=3, include_tasks=True)
    assert {(e["from"], e["to"], e["type"]) for e in first["edges"]} == {
        (2, 1, "depends_on"),
        (3, 1, "parent"),
        (3, 2, "parent"),
    }
    assert first["tasks_detail"][0]["history"][0]["action"] == "create"
    rest = board.human("workflow", cursor=first["next_cursor"], mermaid=True)
    assert ([node["id"] for node in rest["nodes"]], rest["total"], rest["next_cursor"]) == ([4], 4, None)
    label = rest["mermaid"].splitlines()[1].removeprefix('    t4["').removesuffix('<br>planned"]:::planned')
    assert "script" in label and not set(label) & set('"[]<>`%')


def test_a_repeat_neither_revives_nor_edits_a_task_and_says_so(board):
    board.human("plan", name="login", tasks=PLAN)
    board.human("task.del", id=2)
    tasks = [PLAN[0] | {"review": True}, *PLAN[1:], {"key": "docs", "title": "Docs", "depends_on": '["api"]'}]
    reply = board.human("plan", name="login", tasks=tasks)
    assert (reply["created"], reply["deleted"], reply["differing"]) == (1, ["api"], ["ui"])
    assert (board.task(1)["review"], board.task(4)["waiting_for"]) == (False, [])
    board.human("task.restore", id=2)
    assert board.task(4)["waiting_for"] == [2]
