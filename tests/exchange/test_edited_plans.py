"""Edits of a plan that could lose new work or do old work twice, and what an update costs."""

import json

import pytest

from tam.engine import deadlock
from tests.exchange.moving import faults
from tests.exchange.test_plans import STEPS, load, worked


@pytest.fixture
def board(sqlite_board):
    return sqlite_board


def sections(*names):
    return "# Tools\n" + "".join(
        f"## Task {n}: {name}\n1. [ ] Test\n2. [ ] Commit\n" for n, name in enumerate(names, 1)
    )


def finish(board, count):
    agent = board.agent("a")
    for _ in range(count):
        agent("task.done", id=agent("task.next", claim=True)["task"]["id"])


@pytest.mark.parametrize("update", [False, True])
def test_new_work_that_takes_the_number_of_finished_work_is_added(board, tmp_path, update):
    load(board, STEPS, file := tmp_path / "plan.md")
    finish(board, 1)
    assert load(board, STEPS.replace("Build", "Lint"), file, update=update)["created"] == 1
    assert worked(board) == ["Lint", "Test", "Ship"]


@pytest.mark.parametrize("names", [("Linter", "Parser", "Printer"), ("Linter", "Printer")])
def test_steps_of_one_name_stay_with_their_heading(board, tmp_path, names):
    first = load(board, sections("Parser", "Printer"), file := tmp_path / "plan.md")["ids"]
    finish(board, 2)
    reply = load(board, sections(*names), file, update=True)
    assert reply["created"] == 3 and reply["ids"]["task-1/1"] not in first.values()
    assert reply["ids"][f"task-{len(names)}/1"] == first["task-2/1"] and len(worked(board)) == 4


def test_an_item_that_gains_words_and_another_number_is_the_same_task(board, tmp_path):
    load(board, STEPS, file := tmp_path / "plan.md")
    load(board, STEPS.replace("2. [ ] Test\n3. [ ] Ship", "2. [ ] Ship\n3. [ ] Test it all"), file, update=True)
    load(board, STEPS.replace("2. [ ] Test\n3. [ ] Ship", "7. [ ] Test\n8. [ ] Ship"), file, update=True)
    assert worked(board) == ["Build", "Test", "Ship"]


def test_a_retitled_heading_keeps_its_tasks(board, tmp_path):
    load(board, "## Server\n- [x] Store\n- [ ] Test\n## Pages\n- [ ] Test\n", file := tmp_path / "plan.md")
    reply = load(board, "## Back end\n- [x] Store\n- [ ] Test\n## Pages\n- [ ] Test\n", file, update=True)
    assert (reply["created"], reply["updated"]) == (0, ["back-end"])


@pytest.mark.parametrize(("title", "finished"), [("Search", 0), ("Login", 3)])
def test_the_next_plan_in_one_file_keeps_the_chores_that_it_shares_with_the_last(board, tmp_path, title, finished):
    text, file = "# {}\n- [ ] {}\n- [ ] Write tests\n- [ ] Update the docs\n", tmp_path / "plan.md"
    load(board, text.format("Login", "Add the form"), file)
    finish(board, finished)
    assert load(board, text.format(title, "Build the index"), file)["created"] == 4


def test_a_program_may_use_one_json_file_for_similar_plans(board, tmp_path):
    for version in ("1.0", "1.1"):
        tasks = [{"key": "tag", "title": f"Tag {version}"}, {"key": "ship", "title": "Ship"}]
        reply = load(board, json.dumps({"tasks": tasks}), tmp_path / "plan.json")
    assert reply["created"] == 2 and "--update" in reply["warnings"][0]


def test_an_update_that_finds_no_plan_says_so(board, tmp_path):
    assert "nothing to update" in load(board, STEPS, tmp_path / "plan.md", update=True)["warnings"][0]


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("in_git", [False, True])
def test_a_file_that_is_moved_and_edited_is_the_same_plan(board, tmp_path, update, in_git):
    (tmp_path / (".git" if in_git else "other")).mkdir()
    first = load(board, STEPS, old := tmp_path / "plan.md")["ids"]
    finish(board, 1)
    for number, name in ((4, "Announce"), (5, "Rest")):
        text = f"{old.read_text()}{number}. [ ] {name}\n"
        old.unlink()
        reply = load(board, text, old := tmp_path / f"{name}.md", update=update)
        assert reply["created"] == 1 and first.items() <= reply["ids"].items()
    assert "moved from" in reply["warnings"][0] and "Announce.md" in reply["warnings"][0]
    assert "warnings" not in load(board, f"{text}6. [ ] Plan again\n", old)
    assert worked(board) == ["Test", "Ship", "Announce", "Rest", "Plan again"]


def test_a_moved_file_is_known_when_another_plan_has_taken_its_place(board, tmp_path):
    load(board, STEPS, tmp_path / "plan.md")
    load(board, "# Next\n- [ ] Something else\n", tmp_path / "plan.md")
    assert load(board, f"{STEPS}4. [ ] Rest\n", tmp_path / "earlier.md")["created"] == 1


def test_a_json_file_that_is_moved_and_edited_is_updated(board, tmp_path):
    tasks = [{"key": key, "title": key.title()} for key in ("build", "test", "ship")]
    load(board, json.dumps(tasks), old := tmp_path / "a.json")
    old.unlink()
    tasks[0]["title"] = "Compile"
    reply = load(board, json.dumps(tasks), tmp_path / "b.json", update=True)
    assert (reply["created"], reply["updated"]) == (0, ["build"])


def test_a_moved_file_whose_path_was_never_stored_is_updated(board, tmp_path):
    load(board, STEPS, old := tmp_path / "plan.md")
    board.sql("DELETE FROM plan_key WHERE plan = 'clue:paths'")  # as 2.1 left it
    old.unlink()
    assert load(board, f"{STEPS}4. [ ] Rest\n", tmp_path / "new.md", update=True)["created"] == 1


@pytest.mark.parametrize("doubt", ["retitled", "finished", "twins"])
def test_a_file_that_may_have_been_moved_is_refused_with_the_cause(board, tmp_path, doubt):
    load(board, STEPS, old := tmp_path / "plan.md")
    text = f"{STEPS}4. [ ] Rest\n"
    if doubt == "retitled":
        text = "# Another\n" + STEPS.partition("\n")[2].replace("Ship", "Publish")
    elif doubt == "finished":
        finish(board, 3)
    else:
        assert load(board, f"{STEPS}4. [ ] Party\n", tmp_path / "twin.md")["existing"] == 0
        (tmp_path / "twin.md").unlink()
    old.unlink()
    (new := tmp_path / "new.md").write_text(text)
    before, refusal = board.dump(), board.human.refused("plan", text=text, file=str(new))
    assert refusal.code == "conflict" and "plan.md" in refusal.message and board.dump() == before
    assert load(board, text, new, name="own", dry_run=True)["existing"] == 0
    if doubt == "twins":
        assert "twin.md" in board.human.refused("plan", text=text, file=str(new), update=True).message
    else:
        assert load(board, text, new, update=True)["existing"] >= 3


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("# Fix login\n- [ ] Reproduce\n- [ ] Fix\n", "# Fix logout\n- [ ] Reproduce\n- [ ] Fix\n"),
        ("# Tasks\n- [ ] Add search\n- [ ] Write tests\n", "# Tasks\n- [ ] Add a cart\n- [ ] Write tests\n"),
        ("# Tasks\n- [ ] Write tests\n", "# Tasks\n- [ ] Add a cart\n- [ ] Pay\n- [ ] Write tests\n"),
    ],
)
def test_two_plans_from_one_template_are_never_taken_for_one(board, tmp_path, first, second):
    load(board, first, old := tmp_path / "a.md")
    old.unlink()
    (new := tmp_path / "b.md").write_text(second)
    assert board.human.refused("plan", text=second, file=str(new)).code == "conflict"


@pytest.mark.parametrize("update", [False, True])
def test_a_finished_plans_steps_under_another_title_and_path_are_new_work(board, tmp_path, update):
    text = "# Release {}\n- [ ] Tag\n- [ ] Ship\n"
    load(board, text.format("1.1"), old := tmp_path / "1.1.md")
    finish(board, 2)
    old.unlink()
    assert load(board, text.format("1.2"), tmp_path / "1.2.md", update=update)["existing"] == 0


@pytest.mark.parametrize("title", ["# Search\n", ""])
def test_a_plan_that_only_shares_a_chore_with_a_deleted_file_is_new(board, tmp_path, title):
    load(board, "- [ ] Write tests\n", old := tmp_path / "a.md")
    old.unlink()
    assert load(board, f"{title}- [ ] Index\n- [ ] Rank\n- [ ] Write tests\n", tmp_path / "b.md")["existing"] == 0


def test_an_update_searches_for_deadlocks_once(board, monkeypatch):
    items = [f"1. [ ] Step number {number}\n" for number in range(30)]
    load(board, "".join(items), name="long")
    searches, search = [], deadlock.find_cycle
    monkeypatch.setattr(deadlock, "find_cycle", lambda edges: searches.append(1) or search(edges))
    load(board, "# Long\n" + "".join(reversed(items)), name="long", update=True)
    assert len(searches) == 1 and worked(board) == [f"Step number {number}" for number in reversed(range(30))]


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("link", [{"depends_on": ["b"]}, {"parent": "b"}, {"parent": "c"}])
def test_a_deadlock_still_refuses_a_json_plan_whole(board, update, link):
    tasks = [{"key": "b", "title": "B", "depends_on": ["a"]}, {"key": "c", "title": "C", "parent": "a"}]
    board.human("plan", tasks=[{"key": "a", "title": "A"}, *tasks], name="p")
    before = board.dump()
    refusal = board.human.refused("plan", tasks=[{"key": "a", "title": "A"} | link, *tasks], name="p", update=update)
    assert (refusal.code, board.dump(), faults(board)) == ("conflict", before, [])
