"""The morning after a run: the report, the inbox, the Runs view, and other people."""

import sys
from pathlib import Path

import pytest

from tam.engine.request import Work
from tam.service import Session, landings, supervision
from tam.service.operations.presence import note_presence
from tam.service.queries.dashboard.lanes import read_lanes
from tam.service.queries.dashboard.search import Search
from tam.service.queries.dashboard.window import Edge
from tests.support import git
from tests.support.board import wait_until
from tests.tui.driver import dashboard
from tests.tui.night import night


@pytest.fixture
def run(tmp_path):
    with night(str(tmp_path / "board.db3"), None) as made:
        yield made


def sam(board):
    session = board.human.session
    return Session(session.settings, session.caller._replace(login="sam"), board.store)


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["80x24", "160x45"])
async def test_snapshots(tmp_path, snapshot, size):
    with night(str(tmp_path / "board.db3")) as run:
        run.play()
        note_presence(sam(run.board), "reviewing", 15)
        async with dashboard(run.board.human, size=size) as screen:
            await screen.sees("While you were away")
            for name, keys, shown in (
                ("report", "", "Landed"),
                ("inbox", "!", "1 of 5"),
                ("review", ["a"], "Held for 15"),
                ("question", ["escape", "j", "j", "j"], "A fixed table"),
                ("board", ["escape"], "In progress"),
                ("runs", "6", "not on main"),
                ("stats", "5", "Spent"),
            ):
                await screen.press(*keys)
                await screen.sees(shown)
                assert await screen.picture() == snapshot(name=name)
            screen.main.use(screen.state.session.settings._replace(folder=Path("/bookshop")))
            await screen.press("R", "c")
            assert await screen.picture() == snapshot(name="new run")


async def test_a_night_is_dealt_with_and_on_main_in_a_few_keys(run):
    run.clock[0] -= 4 * 3600  # `tam land` is a process, with the real clock
    run.play()
    run.end()
    async with dashboard(run.board.human, size=(80, 24)) as screen:
        await screen.sees("While you were away")
        await screen.press("!")
        for left in (5, 4, 3):
            await screen.sees(f"1 of {left}")
            await screen.press("a", "a")
        await screen.sees("1 of 2")
        await screen.press("2")
        await screen.sees("1 of 1")
        await screen.press("o", *"Keep both", "enter")
        await screen.sees("Nothing needs you", "tam/main: 16 tasks not on main")
        await screen.press("enter")
        assert screen.in_dialog and "shop/mail.py" not in git.files_in("main")
        await screen.press("M")
        await screen.sees("Merged tam/main into main")
        await screen.command("#14")
        await screen.press("v")
        await screen.sees("The work of #14", "Held for 15 minutes")
    assert {"shop/stock.py", "docs/refunds.md", "shop/mail.py"} <= set(git.files_in("main"))
    assert git.git("status", "--short") == ""
    handovers = [run.board.agent("ada")("task.claim", id=each)["handover"] for each in (17, 18)]
    assert handovers[0]["questions"][0]["answer"] == "A fixed table" and "Keep both" in str(handovers[1])


async def test_each_thing_in_the_inbox_says_what_happened_and_has_its_keys(run):
    held, _ = run.begin("Held")
    supervision.block(run.person, held, "Held back: .env")
    supervision.note_attempt(run.person, held, 1, outcome="held")
    asking, agent = run.begin("Asking")
    agent("task.ask", id=asking, text="Tabs?")
    silent, _ = run.begin("Silent")
    supervision.note_attempt(run.person, silent, 1, silent_since=int(run.clock[0]))
    run.clock[0] += 1
    run.end(True, "stopped", "the key was refused")
    async with dashboard(run.board.human) as screen:
        await screen.press("!")
        await screen.sees("#1 has files held back", "Held back: .env", "$ open a shell on it")
        await screen.press("!", "enter", *"Spaces", "enter")
        await screen.sees("#3 has a silent agent", "u take it away")
        await screen.press("u", "enter")
        await screen.sees("Run 1 stopped early", "the key was refused", "R run again")
        await screen.press("S")
        await screen.sees("1 of 1")
    assert run.board.task(silent)["state"] == "planned"
    assert "Spaces" in str(agent("task.heartbeat", id=asking)["comments"])


async def test_an_option_is_not_given_to_a_question_that_has_just_taken_anothers_place(web):
    for text in ("First?", "Second?"):
        web.agent("ada")("task.ask", id=web.add(), text=text, options=["Yes"])
    async with dashboard(web.human) as screen:
        await screen.press("!")
        web.human("task.answer", id=1, text="No")
        await screen.press("1")
        await screen.sees("Nothing was done", "Second?")
    assert web.human("status")["attention_total"] == 1


async def test_a_look_that_decided_nothing_leaves_the_next_item_guarded(web, monkeypatch):
    monkeypatch.setattr("tam.tui.dialogs.inbox._REACTION_SECONDS", 60)
    for text in ("First?", "Second?"):
        web.agent("ada")("task.ask", id=web.add(), text=text, options=["Yes"])
    async with dashboard(web.human) as screen:
        await screen.press("!", "A", "escape")
        web.human("task.answer", id=1, text="No")
        await screen.press("1")
        assert web.human("status")["attention_total"] == 1
        await screen.sees("Nothing was done", "Second?")


async def test_a_run_with_no_worktrees_is_not_given_a_branch_to_land_on(web):
    web.add("Work")
    async with dashboard(web.human) as screen:
        await screen.press("R", "p")
        await screen.fill(None, "true", None, None, None, "main", then="shift+tab")
        assert "--into main" in await screen.picture()
        await screen.press("n")
        assert "--into" not in await screen.picture() and "needs worktrees" in screen.text


async def test_steering_a_run_on_each_database(database):
    with night(database, None) as run:
        run.clock[0] -= 600
        run.land("Landed")
        run.begin("Busy", 1)

        def latest():
            return run.board.human("runs.list")["runs"][0]

        async with dashboard(run.board.human, "runs") as screen:
            await screen.sees("While you were away")
            await screen.press("escape")
            await screen.sees("1 of 3 workers busy", "$0.52 of $20.00", "#2 Busy", "heard", "check passed", "#1 Landed")
            await screen.press("P")
            assert latest()["state"] == "paused" and "‖ run paused" in screen.lines[0]
            await screen.press("P", "W", "8", "enter")
            assert (latest()["state"], latest()["workers"]) == ("running", 8)
            await screen.press("S", "enter")
            await screen.sees("● stopping")
            await screen.press("5")
            await screen.sees("$0.52", "0 conflicts")
            run.end()
            await screen.press("2")
            await screen.sees("Agents 1", "show 1 gone")
            await screen.press("right")
            await screen.sees("Agents 2")


@pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script")
async def test_a_run_starts_from_the_form_and_outlives_the_dashboard(web, tmp_path):
    git.init()
    web.add("Work")
    git.script(agent := tmp_path / "agent", f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo made > made.txt")
    try:
        async with dashboard(web.human, size=(120, 36)) as screen:
            await screen.press("R", "p")
            await screen.fill(None, "no-such-agent", "1", "true")
            await screen.sees("$ tam run --detach --check true --worktree -- no-such-agent", "cannot start")
            await screen.press("shift+tab", "shift+tab")
            await screen.fill(str(agent))
            await screen.sees("Run 1 ● running", "#1 Work")
    finally:
        (tmp_path / "go").touch()
    wait_until(lambda: web.human("runs.list")["runs"][0]["state"] == "finished")
    assert "made.txt" in git.files_in("tam/main")


def test_work_that_is_landing_is_in_progress_and_not_for_review(database):
    with night(database, None) as run:
        for number in range(8):
            task_id, agent = run.begin(f"Queued {number}", 0)
            work = Work(run.root, "main", git.git("rev-parse", "main"), queued=number < 5)
            landings.hand_in(agent.session, task_id, work, "Done")
        for search in (Search(), Search(("queued",)), Search(priority=3)):
            lanes = read_lanes(run.person, search, [Edge.START] * 4, 5, 1)
            assert (lanes.totals, lanes.followed_to) == ([0, 5, 3, 0], 1)
            assert [[task.id for task in window.items] for window in lanes.windows] == [[], [4, 5], [6], []]


async def test_people_see_each_other_by_name(board):
    board.add("Work")
    other = board.actor()
    other.session = sam(board)
    other("task.comment", id=1, text="Mine")
    async with dashboard(board.human) as screen:
        note_presence(other.session, "reading", 1)
        await screen.sees("◉ sam #1", "sam has this open", "pat created")
        await screen.until(lambda: len(board.human("watchers")["watchers"]) == 2)
        assert [each["name"] for each in board.human("watchers")["watchers"]] == ["pat", "sam"]
        board.advance(100)
        screen.main.reload()
        await screen.until(lambda: "◉" not in screen.text)
    assert {event["actor"] for event in board.human("task.events", id=1)["events"]} == {"human"}


async def test_the_bell_and_the_title_tell_of_what_newly_needs_you(web, monkeypatch):
    ada, rung = web.agent("ada"), []
    ada("task.ask", id=web.add(), text="Old?")
    async with dashboard(web.human) as screen:
        monkeypatch.setattr(screen.app, "bell", lambda: rung.append(screen.main.alerts.title))
        ada("task.claim", id=web.add("Quiet"))
        await screen.sees("In progress 1")
        ada("task.submit", id=2, summary="Done")
        await screen.sees("2 need you")
        web.human("task.accept", id=2)
        await screen.sees("1 needs you")
        assert rung == ["▲ 2 need you · web · tam"] and screen.main.alerts.title == "▲ 1 needs you · web · tam"


def saved_by_a_run(run, title):
    task_id, agent = run.begin(title, 0)
    branch = f"tam/task-{task_id}"
    commit = git.branch(branch, {f"{title}.txt": "mended\n"}, "tam/main")
    supervision.note_attempt(run.person, task_id, 1, branch=branch, commit_id=commit)
    agent("task.release", id=task_id)


async def test_finishing_by_hand_offers_to_land_the_work_that_a_run_saved(run, monkeypatch):
    drains = []
    monkeypatch.setattr("tam.tui.landing.drain", drains.append)
    for title in ("wanted", "unwanted"):
        saved_by_a_run(run, title)
    async with dashboard(run.board.human) as screen:
        await screen.press("escape")
        for task_id, choice in ((1, ()), (2, ("tab", "tab", "right"))):
            await screen.command(f"#{task_id}")
            await screen.press("d")
            await screen.sees("has not landed", "land it")
            await screen.press(*choice, "enter")
            await screen.sees(f"Finished #{task_id}")
    assert (run.board.task(1)["state"], landings.get(run.person, 1).branch) == ("submitted", "tam/task-1")
    assert (run.board.task(2)["state"], landings.get(run.person, 2)) == ("completed", None)
    assert len(drains) == 1


@pytest.mark.parametrize("keys", ["d", "md"], ids=["selected", "marked"])
async def test_finishing_by_hand_offers_the_work_of_an_attempt_before_the_latest(run, keys):
    saved_by_a_run(run, "mended")
    for verb in ("claim", "release"):
        run.board.agent("ada")(f"task.{verb}", id=1)
    run.board.add("Other")
    async with dashboard(run.board.human) as screen:
        await screen.press("escape", *keys)
        assert "land it" in screen.text and run.board.task(1)["state"] == "planned"


async def test_reopening_landed_work_says_that_its_commit_stays(run):
    run.land("Landed")
    async with dashboard(run.board.human) as screen:
        await screen.press("escape", "o")
        await screen.sees("Reopened #1")
        assert f"Its commit {git.git('rev-parse', 'tam/main')[:12]} is still" in screen.text


def test_finishing_on_the_command_line_names_the_work_that_stays_behind(run):
    saved_by_a_run(run, "mended")
    run.land("Landed")
    assert "tam task done 1 --branch tam/task-1" in run.board.tam("task", "done", "1").out
    run.board.human("task.reopen", id=2)
    assert "has not landed" not in run.board.tam("task", "done", "2").out
