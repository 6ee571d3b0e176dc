"""Replies stay under 10,000 bytes as sent, and what is cut can be had."""

import json

import pytest

# Plain, the dearest to escape, and the widest.
ALPHABETS = pytest.mark.parametrize("letters", ["word ", '"\\\x01\n', "🎉修\u2028"], ids=["plain", "escaped", "wide"])


def text(letters, length):
    return (letters * length)[: length - 1] + "."


def small(client, tool, /, **arguments):
    data = client(tool, **arguments)
    assert len(client.line) < 10_000, tool
    return data


def pages(client, tool, **arguments):
    cursor = None
    while True:
        page = small(client, tool, cursor=cursor, **arguments)
        yield page
        if not page.get("has_more", page.get("truncated")):
            return
        cursor = page["next_cursor"]


def fill(board, count, **fields):
    board.human("plan", tasks=[{"key": str(n), "title": f"Task {n}"} | fields for n in range(count)])


def test_a_large_board_is_listed_in_small_pages(sqlite_board, ada):
    description = text("word ", 5000)
    fill(sqlite_board, 500, description=description)
    found = list(pages(ada, "tam_task_list"))
    assert [task["id"] for page in found for task in page["tasks"]] == list(range(500, 0, -1))
    assert all(page["count"] == len(page["tasks"]) and page["total"] == 500 for page in found)
    assert found[0]["limit"] == 100 and found[0]["count"] > 10 and "next_cursor" in found[0]["cut"]
    assert len(small(ada, "tam_status")["next"]) == 10
    assert small(ada, "tam_task_get", id=7)["task"]["description"] == description
    assert [task["description"] for task in ada("tam_task_list", limit=5)["tasks"]] == [description] * 5


def test_a_small_reply_is_the_operations_own(sqlite_board, ada):
    fill(sqlite_board, 3, description=text("word ", 500))
    for tool, operation, arguments in [
        ("tam_task_list", "task.list", {}),
        ("tam_task_list", "task.list", {"fields": "title,id"}),
        ("tam_task_get", "task.show", {"id": 1}),
        ("tam_task_events", "task.events", {"id": 1}),
        ("tam_events", "events", {}),
        ("tam_status", "status", {}),
    ]:
        assert ada(tool, **arguments) == sqlite_board.agent("ada")(operation, **arguments)


@ALPHABETS
def test_paging_reaches_everything_once(sqlite_board, lead, letters):
    fill(sqlite_board, 25, title=text(letters, 1000), description=text(letters, 3000))
    sqlite_board.human("task.depend", id=25, on=list(range(1, 25)))
    sqlite_board.human("task.update", id=9, tags=[f"{n}{text(letters, 150)}" for n in range(200)])
    for task_id in range(1, 6):
        sqlite_board.human("task.cancel", id=task_id, reason=text(letters, 6000))
    everything = list(range(1, 26))

    assert [task["id"] for page in pages(lead, "tam_task_list") for task in page["tasks"]] == everything[::-1]
    titles = [task for page in pages(lead, "tam_task_list", fields="title") for task in page["tasks"]]
    assert [list(task) for task in titles] == [["title"]] * 25
    timeline = [entry["seq"] for page in pages(lead, "tam_events") for entry in page["events"]]
    assert timeline == [entry["seq"] for entry in sqlite_board.human("events")["events"]]
    graph = list(pages(lead, "tam_workflow"))
    assert [node["id"] for page in graph for node in page["nodes"]] == everything
    assert [edge["from"] for page in graph for edge in page["edges"]] == everything[:-1]
    detailed = list(pages(lead, "tam_workflow", include_tasks=True))
    assert [task["id"] for page in detailed for task in page["tasks_detail"]] == everything
    assert [edge["from"] for page in detailed for edge in page["edges"]] == everything[:-1]
    assert small(lead, "tam_status")["next"]


@ALPHABETS
def test_every_reply_about_a_wordy_task_is_small(sqlite_board, ada, letters):
    long, description = text(letters, 12_000), text(letters, 600)
    needed = sqlite_board.add()
    sqlite_board.human("task.done", id=needed, summary=long, deliverables=[long] * 3)
    small(ada, "tam_task_create", title=text(letters, 1000), description=long, depends_on=[needed])
    small(ada, "tam_task_update", id=2, description=description)
    for _ in range(25):
        sqlite_board.human("task.comment", id=2, text=long)
    claimed = small(ada, "tam_task_claim", id=2)
    assert claimed["task"]["description"] == description and "tam_task_events" in claimed["cut"]
    assert claimed["handover"]["comments"] and claimed["handover"]["dependencies"]
    small(ada, "tam_task_comment", id=2, text=long, agent="bob")
    assert small(ada, "tam_task_heartbeat", id=2)["comments"]
    assert small(ada, "tam_task_progress", id=2, note=long)["truncated"]
    assert ada("tam_brief")["tasks"][0]["id"] == 2 and len(ada.line) < 4000
    submission = small(ada, "tam_task_submit", id=2, summary=long, deliverables=["x"] * 1000)["task"]["submission"]
    assert submission["id"] == sqlite_board.task(2)["submission"]["id"]
    assert small(ada, "tam_task_get", id=2)["task"]["description"] == description
    latest = small(ada, "tam_task_events", id=2)
    assert latest["truncated"] and latest["events"][-1]["event"] == "submitted"
    whole = ada("tam_task_events", id=2, limit=latest["total"])["events"]
    assert whole == sqlite_board.human("task.events", id=2)["events"]


def test_a_description_comes_whole_and_the_events_give_way(sqlite_board, ada):
    sqlite_board.add()
    for _ in range(80):
        sqlite_board.human("task.comment", id=1, text="A short remark")
    for length in (0, *range(5000, 8900, 97), 200_000):
        sqlite_board.human("task.update", id=1, description="x" * length)
        data = ada("tam_task_get", id=1)
        assert data["task"] == sqlite_board.task(1) and data["cut"]
        assert len(ada.line) - (length if length > 10_000 else 0) < 10_000
        assert length > 8000 or data["events"][-1]["event"] == "updated"
    for tool in ("tam_task_next", "tam_task_claim"):
        data = ada(tool, **{"id": 1} if tool == "tam_task_claim" else {})
        assert len(data["task"]["description"]) == 200_000
    assert "tam_task_get" in small(ada, "tam_task_complete", id=1)["cut"]


def test_a_long_description_is_sent_once_in_a_cycle(sqlite_board, ada):
    sqlite_board.add(description="x" * 3000)
    assert "cut" not in ada("tam_task_next", claim=True)
    for tool, arguments in [("tam_task_progress", {"note": "Half way"}), ("tam_task_complete", {})]:
        assert "tam_task_get" in ada(tool, id=1, **arguments)["cut"]
        assert len(ada.line) < 1200


def test_plans_projects_and_errors_are_small_too(sqlite_board, ada):
    chain = [{"key": f"step-{n}", "title": "x", "depends_on": [f"step-{n - 1}"] if n else []} for n in range(2000)]
    made = small(ada, "tam_plan", tasks=chain)
    assert (made["created"], made["truncated"], made["ids"]["step-99"]) == (2000, True, 100)
    for tool, arguments in [("tam_task_depend", {"id": 1, "on": 2000}), ("tam_task_list", {"fields": "\x01" * 200})]:
        assert ada.refused(tool, **arguments)["code"] in ("conflict", "invalid")
        assert len(ada.line) < 10_000

    for n in range(120):
        sqlite_board.human("project.add", name=f"project {n}")
    assert 50 < len(small(ada, "tam_project_list")) < 121
    notice = json.loads(json.loads(ada.line)["result"]["content"][1]["text"])
    assert len(ada("tam_project_list", limit=notice["total"])) == 121


def test_a_very_large_parent_names_its_first_children_and_counts_the_rest(board, connect):
    parent = board.add()
    fill(board, 130, parent=parent)
    board.human("task.done", id=2)
    lead = connect("--agent", "lead", "--role", "leader", env=board.env)
    for task in (
        lead("tam_task_get", id=parent)["task"],
        lead("tam_task_comment", id=parent, text="x")["task"],
        lead("tam_task_list", search="A task", fields=["waiting_for"])["tasks"][0],
        lead("tam_workflow", limit=1)["nodes"][0],
    ):
        assert (task["waiting_for"], task["waiting_for_more"]) == (list(range(3, 103)), 29)
    assert board.task(parent)["waiting_for"] == list(range(3, 132))
