"""Loading plans from text: once however often they are given, with updates and dry runs."""

import json
import random

import pytest

from tam.errors import TamError
from tam.exchange.operations.plan import plan
from tam.service.registry import call_as_tool
from tests.exchange.moving import by_title, exported, faults, imported
from tests.exchange.reading import SAMPLES, written
from tests.exchange.test_checklists import PLANS
from tests.service.test_attempts import acting, child_of

STEPS = "# Release\n\nKeep it small.\n\n1. [ ] Build\n2. [ ] Test\n3. [ ] Ship\n"


@pytest.fixture
def web(sqlite_board):
    return sqlite_board


def load(board, text, file=None, **arguments):
    if file:
        arguments["file"] = str(written(file.parent, text, file.name))
    return board.human("plan", text=text, **arguments)


def worked(board):
    """The titles in the order that one agent is given them."""
    agent, titles = board.agent("a"), []
    while task := agent("task.next", claim=True)["task"]:
        titles.append(task["title"])
        agent("task.done", id=task["id"])
    assert faults(board) == []
    return titles


def test_a_checklist_is_worked_in_its_order_and_its_groups_complete(board):
    load(board, PLANS["kiro.md"])
    assert worked(board) == ["Write the store", "Test the store", "Draw a list", "Draw an empty list"]
    assert {task["state"] for task in by_title(board).values()} == {"completed"}


def test_the_text_above_the_first_item_reaches_every_agent(web):
    load(web, PLANS["spec-kit.md"])
    handover = json.dumps(web.agent("a")("task.next", claim=True)["handover"])
    assert "/specs/004-reading-lists/" in handover and "Something to build on" in handover


@pytest.mark.parametrize("name", PLANS)
def test_import_reads_a_plan_as_plan_does(web, name):
    first = imported(web, SAMPLES / "plans" / name)
    before = web.dump()
    again = load(web, PLANS[name], update=name != "plan.json")
    assert (again["created"], again["ids"]) == (0, first["ids"]) and first["created"] > 2
    assert not again.keys() & {"updated", "differing", "gone"}
    assert ({**web.dump(), "plan_key": 0}, faults(web)) == ({**before, "plan_key": 0}, [])


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("# TODO\n\n| ID | Title |\n|---|---|\n\n- [ ] In the plan\n", "In the plan"),
        ('Title,Notes\nIn the sheet,"\n- [ ] a note\n"\n', "In the sheet"),
        ('// A comment\n{"tasks": [{"key": "a", "title": "In JSON"},]}', "In JSON"),
        ('```json\n[{"key": "a", "title": "Fenced"}]\n```', "Fenced"),
    ],
)
def test_import_tells_a_plan_from_a_board(web, tmp_path, text, title):
    imported(web, written(tmp_path, text))
    assert title in by_title(web)


def test_a_dry_run_shows_the_tree_what_is_ready_and_how_many_agents(web):
    before = web.dump()
    reply = load(web, PLANS["spec-kit.md"], dry_run=True)
    assert (reply["ready"], reply["agents"], reply["rounds"]) == (["T002", "T003"], 2, 5)
    assert [(row["key"], row["depth"]) for row in reply["tree"][:3]] == [("plan", 0), ("phase-1", 1), ("T001", 2)]
    assert load(web, PLANS["spec-kit.md"], dry_run=True, order="none")["agents"] == 6
    shown = web.tam("plan", SAMPLES / "plans/spec-kit.md", "--dry-run").out
    assert "    ○ T002 Add the table in db/lists.sql  ready" in shown and "It can keep 2 agents busy" in shown
    assert web.dump() == before


@pytest.mark.parametrize("in_a_file", [True, False])
def test_an_edited_plan_adds_only_what_is_new_though_it_is_renumbered(web, tmp_path, in_a_file):
    file = tmp_path / "plan.md" if in_a_file else None
    ids = load(web, STEPS, file)["ids"]
    edited = STEPS.replace("1. [ ]", "1. [x]").replace("2. [ ] Test\n3.", "2. [ ] Lint\n3. [ ] Test\n4.")
    reply = load(web, edited, file)
    assert (reply["created"], reply["ids"]["3"], reply["ids"]["4"]) == (1, ids["2"], ids["3"])
    assert "1" in reply["differing"] and load(web, edited, file)["ids"] == reply["ids"]
    assert worked(web) == ["Build", "Lint", "Test", "Ship"]


def test_an_update_edits_what_has_not_started_and_lists_the_rest(board, tmp_path):
    file = tmp_path / "plan.md"
    ids = load(board, STEPS + "4. [ ] Tag\n5. [ ] Tweet\n6. [ ] Rest\n", file)["ids"]
    board.agent("a")("task.claim", id=ids["1"])
    board.human("task.update", id=ids["3"], priority=1)
    edited = (
        "# Release\n\nKeep it tiny.\n\n1. [ ] Build it\n2. [ ] Ship\n   To all.\n3. [ ] Test\n4. [x] Tag\n5. [ ] Rest\n"
    )
    reply = load(board, edited, file, update=True)
    assert (reply["created"], reply["updated"]) == (0, ["plan", "2", "3", "4", "5"])
    assert (reply["left_alone"], reply["gone"]) == ({"1": "it is in_progress"}, [ids["5"]])
    tasks = by_title(board)
    ship = tasks["Ship"]
    assert (ship["id"], ship["description"], ship["priority"], ship["depends_on"]) == (
        ids["3"],
        "To all.",
        1,
        [ids["1"]],
    )
    assert (tasks["Test"]["depends_on"], tasks["Tag"]["state"]) == ([ids["3"]], "completed")
    again = load(board, edited, file, update=True)
    assert ("updated" in again, again["gone"], faults(board)) == (False, [ids["5"]], [])


def test_a_checklists_link_that_would_deadlock_is_left_out(web, tmp_path):
    file, text = tmp_path / "plan.md", "- [ ] a (after b)\n- [ ] b (after a)\n- [ ] c (after a)\n"
    assert "would deadlock" in load(web, text, file)["warnings"][0]
    assert "warnings" not in load(web, text, file, update=True)
    reply = load(web, text.replace("(after b)", "(after b, c)"), file, update=True)
    assert (reply["warnings"], len(worked(web))) == (["a: left out its dependency on c: it would deadlock"], 3)


def test_an_update_keeps_the_rules_of_review(web, tmp_path):
    file = written(tmp_path, "")
    load(web, "- [ ] Build\n- [ ] Ship\n", file)
    web.human("task.update", id=1, review=True)
    reply = web.agent("a")("plan", text="- [x] Build\n- [x] Ship\n", file=str(file), update=True)
    assert (list(reply["left_alone"]), reply["updated"]) == (["build"], ["ship"])
    assert [web.task(number)["state"] for number in (1, 2)] == ["planned", "completed"]


def test_a_reworded_or_moved_item_is_the_same_task_and_a_new_item_reopens_its_group(web, tmp_path):
    file = tmp_path / "todo.md"
    load(web, "## A\n- [x] Old\n## B\n- [ ] Fix teh login page\n- [ ] Move me\n", file)
    reply = load(web, "## A\n- [x] Old\n- [ ] New\n- [ ] Move me\n## B\n- [ ] Fix the login page\n", file, update=True)
    tasks = by_title(web)
    assert (reply["created"], tasks["Move me"]["parent"], tasks["A"]["state"]) == (1, tasks["A"]["id"], "planned")
    assert sorted(worked(web)) == ["Fix the login page", "Move me", "New"]


def test_another_plan_is_not_taken_for_the_first(web, tmp_path):
    load(web, STEPS, tmp_path / "a.md")
    assert load(web, STEPS, tmp_path / "copy.md")["created"] == 0
    assert load(web, STEPS.replace("Build", "Make"), tmp_path / "b.md")["created"] == 4
    assert load(web, "# Release\n1. [ ] Plan\n2. [ ] Code\n3. [ ] Ship\n", tmp_path / "a.md")["created"] == 4
    assert load(web, STEPS.replace("Release", "Hotfix"))["created"] == 4
    assert load(web, STEPS, name="again")["created"] == 4


def test_a_json_file_is_known_to_an_update(web, tmp_path):
    tasks, file = [{"key": "a", "title": "A"}, {"key": "b", "title": "B", "depends_on": ["a"]}], tmp_path / "plan.json"
    load(web, json.dumps(tasks), file)
    edited = json.dumps([tasks[0], {"key": "b", "title": "Bee"}, {"key": "c", "title": "C"}])
    reply = load(web, edited, file, update=True)
    assert reply == {"ids": {"a": 1, "b": 2, "c": 3}, "created": 1, "existing": 2, "updated": ["b"]}
    assert (web.task(2)["title"], web.task(2)["depends_on"]) == ("Bee", [])
    assert "give the plan a name" in web.human.refused("plan", text=edited, update=True).message


def test_a_plan_that_release_2_1_loaded_is_known(web):
    web.add("A")
    identity = "content:4ffd8a7c64c7f36b0454f7d994b03ee5828e47ef2f1bfbfc4d5991c5b92945cb"
    web.sql(f"INSERT INTO plan_key VALUES (1, '{identity}', 'a', 1, '[null, []]')")
    assert web.human("plan", tasks=[{"key": "a", "title": "A"}]) == {"ids": {"a": 1}, "created": 0, "existing": 1}


def test_the_markdown_export_loads_as_a_plan(web):
    load(web, PLANS["spec-kit.md"])
    web.add("*Odd* [x] <b> \\ #1", description="## 9. Not a task\n\n- [ ] nor this\n> ```", review=True, tags=["a_b"])
    text, before = exported(web, "markdown"), by_title(web)
    assert load(web, text)["created"] == 0
    assert load(web, text.replace("Set up the linter", "Lint"), update=True)["updated"] == ["5"]
    web.human("project.add", name="copy")
    web.human = web.actor(project="copy")
    shift = load(web, text)["ids"]["1"] - 1
    for title, task in by_title(web).items():
        old, same = before.pop(title), ("description", "state", "priority", "tags", "review", "group")
        assert [task[name] for name in same] == [old[name] for name in same]
        assert [task["parent"] or shift, *task["depends_on"]] == [
            n + shift for n in (old["parent"] or 0, *old["depends_on"])
        ]
    assert before == {}


def test_a_group_is_still_one_after_a_trip_through_csv(web, tmp_path):
    load(web, PLANS["openspec.md"])
    path = written(tmp_path, exported(web, "csv"))
    web.human("project.add", name="copy")
    web.human = web.actor(project="copy")
    imported(web, path)
    assert {title for title, task in by_title(web).items() if task["group"]} == {"1. Parser", "2. Command"}


def test_plans_that_agents_of_a_run_add_stop_at_the_third_generation(board):
    runner, task, states = acting(board, run=7), board.add(), []
    for number in range(3):
        task = child_of(board, runner, task)("plan", text=f"# Round {number}\n- [ ] More")["ids"]["more"]
        states.append(board.task(task)["state"])
    assert states == ["planned", "planned", "blocked"]


def test_a_tool_takes_a_long_text_and_its_reply_fits(web):
    text = "".join(f"- [ ] Task number {number}\n  {'x' * 2000}\n" for number in range(600))
    for arguments in ({"dry_run": True}, {}):
        _, (sent,) = call_as_tool(web.human.session, plan, {"text": text, **arguments}, 200)
        assert len(json.dumps(sent)) < 10_000 and json.loads(sent)["created"] == 600


ROUNDS = 40
PIECES = [
    *"\n\t #-*[]():{},&\"'`~>|\0\ud800é",
    "- [ ] ",
    "\n- [x] 2.1 ",
    "\n## Phase 1\n",
    "\n```\n",
    "[P] ",
    "\n---\n",
]
PIECES += ["(depends on T001-T007, 2, plan)", "\n  Depends on: 3.1\n", "9" * 5000, "*part", "<<: ", "<!--", "\n1. "]


def spoilt(chance, text):
    for _ in range(chance.randint(1, 4)):
        lines, at = text.split("\n"), chance.randrange(len(text) + 1)
        if chance.random() < 0.5:
            text = text[:at] + chance.choice(["", *PIECES]) + text[at + chance.choice([0, 0, 1, 7]) :]
        else:
            lines.insert(chance.randrange(len(lines)), lines[chance.randrange(len(lines))])
            del lines[chance.randrange(len(lines))]
            text = "\n".join(lines)
    return text


@pytest.mark.parametrize("name", [*PLANS, "export"])
def test_a_spoilt_plan_is_refused_or_loads_once(web, name):
    original, chance, outcomes = PLANS.get(name), random.Random(name), set()
    if not original:
        load(web, PLANS["todo.md"])
        original = exported(web, "markdown")
    for number in range(ROUNDS):
        # Every few rounds share a name, so that one spoilt plan updates another.
        arguments = {"text": spoilt(chance, original), "name": str(number // 4), "update": chance.random() < 0.7}
        count = web.sql("SELECT count(*) FROM task")
        try:
            first = web.human("plan", **arguments)
        except TamError as refusal:
            assert refusal.code in ("invalid", "conflict") and web.sql("SELECT count(*) FROM task") == count
            outcomes.add("refused")
        else:
            again = web.human("plan", **arguments, dry_run=True)
            assert (again["created"], again["ids"]) == (0, first["ids"]), arguments
            outcomes.add("loaded")
    assert "loaded" in outcomes and faults(web) == []
