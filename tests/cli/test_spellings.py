"""Ways of typing a command that people and agents really try."""

import pytest

from tam.cli.catalog import Catalog
from tam.tools.definitions import find_tool, tool_list
from tests.cli.harness import data, refusal, reply, shown, tam


def test_ids_may_follow_their_option_with_spaces(sqlite_board):
    for _ in range(3):
        sqlite_board.add()
    added = sqlite_board.tam("--json", "task", "add", "--depends-on", 1, 2, "Ship", "--tags", "a,b").data["task"]
    assert (added["title"], added["depends_on"], added["tags"]) == ("Ship", [1, 2], ["a", "b"])
    assert sqlite_board.tam("--json", "task", "depend", 3, "--on", 1, 2).data["task"]["depends_on"] == [1, 2]
    assert sqlite_board.tam("--json", "task", "depend", "--on", 1, 2).data["task"]["id"] == 2


def test_a_dash_for_text_is_not_stored_in_place_of_what_was_piped(sqlite_board):
    error = sqlite_board.tam("--json", "task", "add", "T", "--description", "-", stdin="The body").error
    assert error["code"] == "invalid" and "--description-file -" in error["message"]


def test_help_is_a_command_too(sqlite_board):
    assert sqlite_board.tam("help").out == sqlite_board.tam("--help").out != ""
    assert sqlite_board.tam("help", "task", "add").out == sqlite_board.tam("task", "add", "--help").out != ""


def test_the_names_of_the_tools_and_their_arguments_work(web):
    assert reply("task create --title Ship --tags a --idempotency-key k")["command"] == "task.add"
    assert data("task get --id '#1'")["task"]["title"] == "Ship"
    data("task claim 1 --lease-seconds 60 --agent ada")
    data("task progress 1 --note Half --agent ada")
    assert "give the note once" in refusal("task progress 1 Most --note All --agent ada")["message"]
    done = data("task submit 1 --summary Done --deliverables a.py --deliverables b.py --agent ada")["task"]
    assert done["submission"]["deliverables"] == ["a.py", "b.py"]
    assert [entry["note"] for entry in web.history(1) if entry["action"] == "progress"] == ["Half"]
    assert data("task complete", web.add())["task"]["state"] == "completed"


@pytest.mark.parametrize("tool", tool_list("leader"), ids=lambda tool: tool["name"])
def test_every_tool_is_a_command_under_its_own_name(tool, monkeypatch):
    invoked = []
    monkeypatch.setattr("tam.cli.tree.invoke", lambda context, name, *_: invoked.append(name))
    operation = find_tool(tool["name"]).operation
    words = tool["name"].split("_")[1:]
    if Catalog().find(".".join(words[:-1]), words[-1]).function.__module__ != "tam.cli.derive":
        return  # written by hand, with options of its own
    for name, schema in tool["inputSchema"]["properties"].items():
        if name in operation.parameters:
            item = schema.get("items", schema)
            words += [f"--{name.replace('_', '-')}", *([] if item["type"] == "boolean" else item.get("enum", "1")[:1])]
    assert (tam("", *words).err, invoked) == ("", [operation.name])


def test_several_ids_change_together_or_not_at_all(web):
    for _ in range(3):
        web.add(review=True)
    for task_id in (1, 2):
        web.agent("ada")("task.claim", id=task_id)
        web.agent("ada")("task.submit", id=task_id, summary="Done")
    before = web.dump()
    error = refusal("task accept 1 3 2 --role leader")
    assert (error["code"], error["details"]["task_id"], web.dump()) == ("conflict", 3, before)
    results = data("task accept 2 '#1' 2 --role leader")["results"]
    assert [(each["task"]["id"], each["task"]["state"]) for each in results] == [(2, "completed"), (1, "completed")]
    assert shown("task reopen 1 2 --role leader") == "Reopened #1 A task  planned\nReopened #2 A task  planned\n"
