"""Each thing that a person can do, from its key to the database."""

import sys
import threading
from contextlib import nullcontext
from itertools import pairwise

from tam.engine.guards import allowed_verbs
from tam.errors import TamError
from tam.rules import ACTIONS
from tam.settings import load_settings
from tam.tui.commands import COMMANDS
from tests.tui.driver import dashboard


def submitted(board, title="Work", **result):
    task_id, ada = board.add(title), board.agent("ada")
    ada("task.claim", id=task_id)
    ada("task.submit", id=task_id, **{"summary": "Added retries", "deliverables": ["src/http.py"]} | result)
    return task_id


def stored(board):
    """Every row but those that say who is watching."""
    return board.dump() | {"presence": []}


def last_entry(board, task_id):
    entry = board.history(task_id)[-1]
    return entry["to"], entry.get("note")


def test_every_action_has_a_command_and_no_key_is_taken_twice():
    assert {verb for verb, rule in ACTIONS.items() if rule.roles} <= COMMANDS.keys()
    keys = [key for command in COMMANDS.values() for key in command.keys]
    assert len(keys) == len(set(keys))


async def test_add_edit_and_link(web):
    web.add("Epic")
    web.add("Needed")
    async with dashboard(web.human) as screen:
        await screen.press("n", *"Fix", "tab", "a", "enter", "b", "tab", "1", "tab", *"Bug, x", "tab", "1", "tab", "2")
        await screen.press("tab", "y", "enter")
        fields = ("title", "description", "priority", "tags", "parent", "depends_on", "review")
        assert [web.task(3)[name] for name in fields] == ["Fix", "a\nb", 1, ["bug", "x"], 1, [2], True]
        assert screen.selected == 3
        await screen.press("-", "-", "+", "t")
        await screen.fill("ui")
        await screen.press("e")
        await screen.fill("Mend", None, None, None, "", "n")
        await screen.press("L")
        await screen.fill("#1")
        assert [web.task(3)[name] for name in fields] == ["Mend", "a\nb", 2, ["ui"], None, [1], False]


async def test_bad_input_stays_in_the_form_and_changes_nothing(web):
    web.add("First")
    web.add("Second", depends_on=[1])
    before = stored(web)
    async with dashboard(web.human, size=(80, 24)) as screen:
        await screen.press("L")
        for typed, words in (("two", "is not a task id"), ("99", "task 99 not found"), ("2", "would")):
            await screen.fill(typed)
            await screen.sees(words)
        await screen.press("escape", "n", "tab", *"kept", "ctrl+s")
        await screen.sees("title cannot be empty", "kept")
        await screen.press("escape")
        await screen.sees("This is not saved")
        await screen.press("escape")
        assert not screen.in_dialog
    assert stored(web) == before


async def test_a_persons_actions(web):
    web.add("Work")
    web.add("Instead")
    async with dashboard(web.human) as screen:
        for keys, expected in (
            (["s"], ("in_progress", None)),
            (["u"], ("planned", None)),
            (["d"], ("completed", None)),
            (["o"], ("planned", None)),
            (["D", *"ada", "enter"], ("assigned", None)),
            (["u", *"away", "enter"], ("planned", "away")),
            (["x", *"no", "tab", "2", "enter"], ("cancelled", "no")),
        ):
            await screen.press(*keys)
            assert last_entry(web, 1) == expected
        await screen.press("o")
        web.agent("ada")("task.claim", id=1)
        await screen.sees("━━")
        await screen.press("D")
        await screen.sees("ada; or empty for anyone")
        await screen.press("escape", "c", *"Go", "ctrl+j", *"on", "enter")
        assert web.agent("ada")("task.heartbeat", id=1)["comments"][0]["text"] == "Go\non"
        await screen.press("d")
        await screen.sees("ada holds it")
        await screen.press(*"Mine", "enter")
        assert last_entry(web, 1) == ("completed", "Mine")


async def test_an_agents_actions_are_in_the_palette(web):
    web.human("task.delegate", id=web.add(), to="ada")
    async with dashboard(web.agent("ada")) as screen:
        await screen.command("ack")
        await screen.command("heartbeat")
        await screen.command("progress")
        await screen.fill("Half")
        await screen.command("claim")
        await screen.command("submit")
        await screen.fill("Stuck", "a.py", "b")
    events = [event["event"] for event in web.human("task.events", id=1)["events"][2:]]
    assert events == ["acknowledged", "heartbeat", "progress", "claimed", "submitted"]
    assert web.task(1)["submission"].items() >= {"result": "BLOCKED", "deliverables": ["a.py"]}.items()


async def test_only_what_the_engine_allows_is_offered(web):
    submitted(web)
    before = stored(web)
    async with dashboard(web.human) as screen:
        state = screen.state
        offered = [verb for verb in ACTIONS if verb in COMMANDS and state.offers(COMMANDS[verb])]
        assert offered == allowed_verbs(state.task, web.human.session.caller, state.now)
        assert "a accept" in screen.lines[-1] and "d done" not in screen.lines[-1]
        await screen.press("d")
        await screen.sees("Cannot")
        await screen.press(":", *"reopen")
        await screen.sees("Nothing matches")
    assert stored(web) == before


async def test_stepping_through_what_needs_you_and_reviewing(web):
    web.add("Calm")
    first, second, third = submitted(web), submitted(web), submitted(web, result="BLOCKED")
    fourth = submitted(web)
    async with dashboard(web.human, "stats", size=(80, 24)) as screen:
        await screen.sees("4 need you")
        for expected in (first, second, third, fourth, first):
            await screen.press("!")
            assert screen.selected == expected
        await screen.press("a")
        await screen.sees("Added retries", "src/http.py", "ada claimed")
        await screen.press("a", "r", "enter")
        await screen.sees("reason cannot be empty")
        await screen.fill("No test", "bob")
        await screen.press("a", "o", "a", "n", *"Nice", "enter")
        await screen.sees("0 need you", "Nothing needs you")
        await screen.press("escape")
        assert not screen.in_dialog
    assert [web.task(each)["state"] for each in (first, second, third)] == ["completed", "assigned", "planned"]
    assert web.agent("bob")("task.ack", id=second)["handover"]["reason"] == "No test"
    assert last_entry(web, fourth) == ("completed", "Nice")


async def test_a_submission_replaced_under_its_dialog_says_who_decided(web):
    task_id, ada = submitted(web), web.agent("ada")
    async with dashboard(web.human) as screen:
        await screen.press("a")
        web.leader("lin")("task.reject", id=task_id, reason="Again", submission=web.task(1)["submission"]["id"])
        await screen.sees("lin has rejected this: Again")
        assert "r reject" not in screen.text.rpartition("lin has")[2].partition("╰")[0]
        ada("task.claim", id=task_id)
        ada("task.submit", id=task_id, summary="Unread")
        await screen.until(lambda: screen.state.task.note == "Unread")
        await screen.press("a")
    assert web.task(task_id)["state"] == "submitted"


async def test_a_rejection_that_comes_second_says_who_came_first(web):
    submitted(web)
    async with dashboard(web.human) as screen:
        await screen.press("r", *"Too slow")
        web.leader("lin")("task.accept", id=1, submission=web.task(1)["submission"]["id"])
        await screen.until(lambda: screen.app.screen.error == "lin has accepted this.")
        await screen.press("enter")
        assert screen.app.screen.error == "lin has accepted this." and "Too slow" in screen.text


async def test_an_edit_that_raced_is_a_conflict_that_keeps_the_text(web):
    ada = web.agent("ada")
    ada("task.claim", id=web.add("Old", description="raw \x1b\r\n"))
    async with dashboard(web.human, size=(80, 24)) as screen:
        await screen.press("e", "!")
        ada("task.heartbeat", id=1)
        await screen.press("enter")
        assert web.task(1)["title"] == "Old!"
        await screen.press("e", "?")
        ada("task.update", id=1, title="Theirs", priority=1)
        await screen.press("enter")
        await screen.sees("Conflict", "Theirs", "Old!?")
        assert web.task(1)["title"] == "Theirs"
        await screen.press("enter")
    assert [web.task(1)[name] for name in ("title", "priority", "description")] == ["Old!?", 1, "raw \x1b\r\n"]


async def test_a_browser_is_shown_a_raced_edit_that_looks_like_a_folder(web):
    web.add("Old")
    async with dashboard(web.human, remote=True) as screen:
        await screen.press("e", "!")
        web.human("task.update", id=1, title="Fix /api/users paging")
        await screen.press("enter")
        await screen.until(lambda: screen.app.screen.error)
        assert "“Fix /api/users paging”" in screen.app.screen.error


async def test_editing_in_an_editor(web, monkeypatch, tmp_path):
    web.add("Old", description="Body")
    script = tmp_path / "an editor.py"
    script.write_text("import sys; p = sys.argv[1]; t = open(p).read(); open(p, 'w').write(t.upper() + '\\nmore\\n')")
    async with dashboard(web.human) as screen:
        monkeypatch.setattr(screen.app, "suspend", nullcontext)
        monkeypatch.setenv("EDITOR", "no-such-editor")
        await screen.press("E")
        await screen.sees("no-such-editor")
        monkeypatch.setenv("EDITOR", f'"{sys.executable}" "{script}"')
        await screen.press("escape", "E")
        assert not screen.in_dialog
    assert (web.task(1)["title"], web.task(1)["description"]) == ("OLD", "BODY\nmore")


async def test_delete_undo_and_restore(web):
    web.add("Keep")
    web.add("Next")
    async with dashboard(web.human) as screen:
        await screen.press("X", "enter")
        assert web.human("task.list")["total"] == 1 and screen.selected == 2
        await screen.press("z")
        assert web.human("task.list")["total"] == 2 and screen.selected == 1
        web.human("task.del", id=2)
        await screen.command("restore")
        await screen.fill("2")
        assert web.task(2)["title"] == "Next"


async def test_projects(web):
    web.add("Here")
    web.human("project.add", name="shop")
    shop = web.agent("ada", project="shop")
    shop("task.claim", id=shop("task.add", title="There")["task"]["id"])
    shop("task.submit", id=2, summary="Done")

    def names():
        return [project["name"] for project in web.human("project.list")]

    async with dashboard(web.actor()) as screen:
        await screen.press("p")
        await screen.sees("1 needs you")
        await screen.press(*"sh", "enter")
        await screen.sees("There")
        assert "Here" not in screen.text and load_settings().project is None
        await screen.command("rename")
        await screen.fill("store")
        await screen.command("require review")
        await screen.fill(None, then="right")
        await screen.press("enter")
        await screen.command("current project")
        assert web.human("project.review", name="store")["review"] and load_settings().project == "store"
        await screen.press("p", *"new one", "enter", "enter")
        await screen.sees("No tasks yet")
        assert names() == ["web", "store", "new one"]
        await screen.command("delete this project")
        await screen.press("enter")
        await screen.sees("Welcome to tam")
        assert names() == ["web", "store"]


async def test_read_only_changes_nothing(web):
    submitted(web)
    before = web.dump()
    async with dashboard(web.human, read_only=True) as screen:
        await screen.press(*(command.keys[0] for command in COMMANDS.values() if command.writes and command.keys))
        assert not screen.in_dialog and "read-only" in screen.lines[-1] and "accept" not in screen.lines[-1]
        await screen.press("p", *"new", "enter")
        await screen.sees("Nothing matches")
    assert web.dump() == before


async def test_fast_keys_while_an_agent_writes(web):
    for number in range(6):
        web.add(f"Task {number}")
    ada, stop = web.agent("ada"), threading.Event()

    def work():
        while not stop.wait(0.005):
            try:
                if task := ada("task.next", claim=True)["task"]:
                    ada("task.release", id=task["id"])
            except TamError:  # the person got there first
                pass
        web.store.close()

    agent = threading.Thread(target=work)
    async with dashboard(web.human) as screen:
        agent.start()
        try:
            await screen.press(*"jsldhojkslhj+d-oGsgdlhojsk4j1l")
        finally:
            stop.set()
            agent.join()
        assert screen.app.is_running
    histories = [web.history(task_id) for task_id in range(1, 7)]
    assert any(entry["actor"] == "human:pat" for history in histories for entry in history[1:])
    assert all(first["to"] == second["from"] for history in histories for first, second in pairwise(history))


async def test_no_quitting_key_loses_what_was_typed(web):
    web.add()
    async with dashboard(web.human) as screen:
        await screen.press("c", *"Long thought", "ctrl+q", "ctrl+c")
        await screen.sees("This is not saved", "Long thought")
        await screen.press("ctrl+c")
        assert not screen.in_dialog
