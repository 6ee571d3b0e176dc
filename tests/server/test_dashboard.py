"""The dashboard behind the server: its processes, and what each role can do in it."""

import json
import re
import shutil
import subprocess
import sys

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from tam.server import limits
from tam.service import Session
from tam.service.access import digest_of, find_holder
from tam.service.operations.presence import note_presence
from tam.service.run_records import start_run
from tam.tui.app import Dashboard
from tam.tui.commands import COMMANDS
from tests.server.serving import served, served_by_process
from tests.support import git
from tests.support.board import Actor, wait_until
from tests.tui.driver import dashboard

SECRET = "Zanzibar"
# In the place of the dashboard, which is slow to start. It draws its process id, then a line or a flood of them.
_DRAWS = """if True:
    import os, sys, time
    def draw(data): os.write(1, b"D" + len(data).to_bytes(4) + data)
    os.write(1, b"__GANGLION__\\n")
    draw(b"%d" % os.getpid())
    while sys.argv[1:]: draw(os.urandom(50_000))
    time.sleep(600)
"""


def sees(tab, text):
    drawn = b""
    while text.encode() not in drawn:
        drawn += tab.recv(60)


def closing_reason(tab):
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            tab.recv(60)
    return closed.value.rcvd and closed.value.rcvd.reason


def test_a_person_works_under_their_own_name_and_a_killed_server_leaves_no_process(sqlite_board):
    sqlite_board.add("Parse")
    with served_by_process(sqlite_board) as site, site.holder("sam", "human").tab() as tab:
        sees(tab, "Parse")
        site.holder("grace")("tam_task_claim", id=1)
        sees(tab, "grace")
        tab.send(json.dumps(["resize", {"width": 10**9, "height": "x"}]))
        tab.send(json.dumps(["stdin", "+"]))
        wait_until(lambda: sqlite_board.task(1)["priority"] == 2)
        assert sqlite_board.human("events", all=True)["events"][-1]["actor"] == "human:sam"
        (child,) = psutil.Process(site.process.pid).children()
        site.process.kill()
        site.process.wait()
        wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_tabs_are_limited_and_end_with_their_browser_or_token(sqlite_board, monkeypatch):
    monkeypatch.setattr(limits, "TABS_A_TOKEN", 3)
    with served(sqlite_board, [sys.executable, "-c", _DRAWS]) as site:
        sam = site.holder("sam", "viewer")
        with sam.tab() as left, sam.tab() as garbled, sam.tab() as revoked, sam.tab() as extra:
            ids = [int(tab.recv(60)) for tab in (left, garbled, revoked)]
            assert "limit of 3 browser tabs" in closing_reason(extra)
            left.close()
            garbled.send("{nope")
            wait_until(lambda: not any(map(psutil.pid_exists, ids[:2])))
            assert psutil.pid_exists(ids[2])
            sqlite_board.human("token.revoke", name="sam")
            closing_reason(revoked)
        assert not psutil.pid_exists(ids[2])


def test_a_browser_that_stops_reading_loses_its_process(sqlite_board, monkeypatch):
    monkeypatch.setattr(limits, "TAB_STALL_SECONDS", 0.3)
    flooding = [sys.executable, "-c", _DRAWS, "flood"]
    with served(sqlite_board, flooding) as site, site.holder("sam", "viewer").tab(max_queue=1) as tab:
        process_id = int(tab.recv(60))
        assert site.holder("ada")("tam_status")
        wait_until(lambda: not psutil.pid_exists(process_id))
        closing_reason(tab)


def at_dashboard(board, role, only=None):
    """The caller of the dashboard that the server starts for a new token."""
    owner = board.human.session
    holder = find_holder(owner, digest_of(board.human("token.add", name="sam", as_role=role, only=only)["token"]))
    return Actor(Session(holder.settings_from(owner.settings), holder.at_dashboard(), board.store))


def _fill_web(board):
    """Give `web` something for the inbox, the report, the Runs view and the watchers, and the server a repository."""
    git.init()
    git.git("switch", "--quiet", "--create", SECRET)
    git.git("branch", f"tam/{SECRET}")
    board.agent("bob")("task.ask", id=board.agent("bob")("task.claim", id=board.add())["task"]["id"], text=SECRET)
    limits_of_run = dict.fromkeys(("budget_usd", "max_tokens", "max_attempts", "until"))
    start_run(
        board.human.session, {"host": SECRET, "agent": SECRET, "target": SECRET, "workers": 1, **limits_of_run}, 60
    )
    note_presence(board.agent(SECRET).session, "board", 1)


@pytest.mark.parametrize(("role", "only"), [("viewer", None), ("worker", None), ("leader", None), ("human", "shop")])
async def test_every_action_keeps_to_the_token(sqlite_board, monkeypatch, home, role, only):
    """Task 1 awaits review. Each action is run, and whatever it asks is answered with that task's id."""
    board, started, told = sqlite_board, [], []
    board.agent("bob")("task.claim", id=board.add(SECRET, review=True))
    board.agent("bob")("task.submit", id=1, summary=SECRET)
    if only:
        _fill_web(board)
    board.human("project.add", name="shop")
    board.actor(project="shop")("task.add", title="Theirs")
    start = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda words, **more: started.append(words) or start(words, **more))
    monkeypatch.setattr(Dashboard, "notify", lambda _, message, **__: told.append(message))  # whole, and not drawn
    holder = at_dashboard(board, role, only)
    async with dashboard(holder, size=(80, 20), read_only=holder.session.caller.read_only, remote=True) as tab:
        before, projects, task = board.dump(), board.human("project.list"), board.human("task.show", id=1)
        for name in (name for name, command in COMMANDS.items() if command.group != "Move" and name != "quit"):
            tab.app.call_later(tab.app.run_action, f"app.command({name!r})")
            await tab.settle()
            if tab.in_dialog:
                assert not only or not re.search(f"{SECRET}|web", tab.text), name
                await tab.press("1", "enter")
            text = "\n".join([tab.text, *told])
            assert board.database not in text and not (only and SECRET in text), name
            while tab.in_dialog:
                await tab.press("escape")
    after = board.human("task.show", id=1)
    assert all(words[0] == "git" and "merge" not in words for words in started)  # for a diff
    assert (board.human("project.list"), (home / ".tam").exists()) == (projects, False)
    assert (board.dump() == before) == (role == "viewer")
    if role == "worker":
        assert (after["task"]["state"], after["task"]["review"]) == ("submitted", True)
    assert not only or after == task


def test_a_run_of_another_project_cannot_be_steered(sqlite_board):
    _fill_web(sqlite_board)
    sqlite_board.human("project.add", name="shop")
    assert at_dashboard(sqlite_board, "human", "shop").refused("runs.stop", id=1).code == "not_found"


def test_a_diff_that_cannot_be_shown_names_no_folder_of_the_host(sqlite_board, tmp_path):
    git.init()
    git.branch("work", {"a": "a"})
    ada = sqlite_board.agent("ada")
    ada("task.claim", id=sqlite_board.add("Parse", review=True))
    ada("task.submit", id=1, summary="x", branch="work")
    shutil.rmtree(".git")
    with served(sqlite_board) as site, site.holder("sam", "human").tab() as tab:
        sees(tab, "Parse")
        tab.send(json.dumps(["stdin", "v"]))
        drawn = b""
        while b"fetch" not in drawn:
            drawn += tab.recv(20)
        assert tmp_path.parts[2].encode() not in drawn
