"""Starting, settings, and a database or a program in trouble."""

import gc
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from rich.color import Color, ColorSystem
from textual.strip import Strip

from tam.errors import Invalid, Unavailable
from tam.service import Session
from tam.service.core.session import caller_of
from tam.settings import load_settings
from tam.tui import backend, run_dashboard
from tam.tui.theme import PALETTES, chosen_theme
from tests.support.board import TAM, Actor, Board, wait_until
from tests.support.old_boards import old_database, old_file
from tests.tui.driver import dashboard

FIRST_FRAME = [sys.executable, str(Path(__file__).parents[1] / "support" / "first_frame.py")]
needs_pty = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")


def newcomer():
    settings = load_settings()
    return Actor(Session(settings, caller_of(settings, at_terminal=True)))


def test_an_unknown_view_is_invalid(web):
    with pytest.raises(Invalid, match="board, agents, activity, plan, stats, runs"):
        run_dashboard(web.human.session.settings, web.human.session.caller, view="gantt")


async def test_a_new_user_gets_from_nothing_to_a_task():
    async with dashboard(newcomer(), size=(80, 24)) as screen:
        await screen.sees("Welcome to tam", "tam init")
        await screen.press("p", "enter", *"home", "enter")
        await screen.sees("No tasks yet", "n add the first task")
        await screen.press("n", *"Begin", "enter")
        await screen.sees("To do 1")
    person = newcomer()
    with closing(person.session.store):
        assert [task["title"] for task in person("task.list")["tasks"]] == ["Begin"]


async def test_read_only_makes_no_database():
    person = newcomer()
    async with dashboard(person, read_only=True) as screen:
        await screen.sees("Retrying: the database")
    assert not Path(person.session.settings.database).exists()


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_read_only_upgrades_no_board(kind, request, tmp_path, monkeypatch):
    database = old_file(tmp_path, 4) if kind == "sqlite" else old_database(request.getfixturevalue("cluster"), 4)
    monkeypatch.setenv("TAM_DB", str(database))
    monkeypatch.setenv("TAM_PROJECT", "web")
    async with dashboard(newcomer(), read_only=True) as screen:
        await screen.sees("not in this tam's format")
        with Board(str(database)):
            await screen.sees("Fix login")


@pytest.mark.parametrize("read_only", [False, True])
async def test_the_theme_is_saved_unless_read_only(web, read_only):
    async with dashboard(web.human, read_only=read_only) as screen:
        await screen.press("T")
        assert screen.strips[5][0].style.bgcolor.triplet == Color.parse(PALETTES["light"]["base"]).triplet
    async with dashboard(web.actor()) as screen:
        assert screen.app.theme == ("dark" if read_only else "light")


async def test_no_thread_outlives_it(web):
    before = set(threading.enumerate())
    async with dashboard(web.human) as screen:
        await screen.press("p", "escape")
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_saved_themes(monkeypatch):
    assert [chosen_theme(saved) for saved in (None, "auto", "Light", "dark", "?")] == [
        *["dark"] * 2,
        "light",
        *["dark"] * 2,
    ]
    monkeypatch.setenv("COLORFGBG", "0;15")
    assert (chosen_theme("auto"), chosen_theme("dark")) == ("light", "dark")


@pytest.mark.parametrize("theme", PALETTES)
def test_text_has_enough_contrast(theme):
    def luminance(name, system=ColorSystem.TRUECOLOR):
        parts = [part / 255 for part in Color.parse(PALETTES[theme][name]).downgrade(system).get_truecolor()]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    grounds = {"base", "panel", "raised"}
    for ink in PALETTES[theme].keys() - grounds - {"line", "shade", "gold", "ink", "added", "removed"}:
        for ground in {*grounds, "added", "removed"}:
            darker, lighter = sorted((luminance(ink), luminance(ground)))
            assert lighter / darker >= 4.5, (ink, ground)
    for ground in ("added", "removed"):  # a comment in a diff, with 256 colours
        darker, lighter = sorted(luminance(name, ColorSystem.EIGHT_BIT) for name in ("muted", ground))
        assert lighter / darker >= 4.5, ground
    fewer = [Color.parse(PALETTES[theme][ground]).downgrade(ColorSystem.EIGHT_BIT).number for ground in grounds]
    assert len(set(fewer)) == 3 and min(fewer) > 180  # each is distinct, and none turns navy or teal


async def test_a_locked_database_is_a_notice_and_the_write_goes_through_later(web, monkeypatch):
    web.add("First")
    web.add("Second")
    async with dashboard(web.human) as screen:
        monkeypatch.setattr(backend, "PATIENCE_SECONDS", 0.1)
        monkeypatch.setattr(backend, "SLOW_SECONDS", 0.1)
        with closing(sqlite3.connect(web.database, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            screen.send("d", "j")
            await screen.wait(lambda: screen.selected == 2 and "The database is busy" in screen.text)
            screen.send("q")
            await screen.wait(lambda: "not saved yet" in screen.text)
        await screen.sees("Done 1", "? help")


@pytest.mark.parametrize("first", ["First", "depends on nothing real"])
async def test_keys_typed_while_a_save_waits_are_kept(web, monkeypatch, first):
    async with dashboard(web.human) as screen:
        await screen.press("n", *first, *["tab"] * 5, *("" if first == "First" else "99"))
        monkeypatch.setattr(backend, "PATIENCE_SECONDS", 0.05)
        with closing(sqlite3.connect(web.database, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            screen.send("enter", "n", *"Second", "enter")
            await screen.taken()
        await screen.sees(*["To do 2"] if first == "First" else ["task 99 not found", "not used: nSecond"])
    titles = sorted(task["title"] for task in web.human("task.list")["tasks"])
    assert titles == (["First", "Second"] if first == "First" else [])


async def test_a_closed_dialog_leaves_nothing_drawn_in_memory(web):
    async def strips_after(times):
        for _ in range(times):
            await screen.press("?")
            await screen.press("escape")
        gc.collect()
        return sum(isinstance(each, Strip) for each in gc.get_objects())

    async with dashboard(web.human, size=(80, 24)) as screen:
        before = await strips_after(2)
        assert await strips_after(4) < before + 24


async def test_a_lost_database_is_a_notice_and_a_retry(web, monkeypatch):
    web.add("Still here")

    def lost(mode, work):
        raise Unavailable("the server is out of reach")

    async with dashboard(web.human) as screen:
        with monkeypatch.context() as patch:
            patch.setattr(web.store, "transact", lost)
            await screen.press("j")
            await screen.sees("Retrying: the server is out of reach", "Still here")
        await screen.sees("? help")


@needs_pty
def test_in_a_real_terminal(web):
    web.agent("ada")("task.claim", id=web.add())
    command = [*FIRST_FRAME, "Who held what", *TAM, "-i", "--view", "agents", "--read-only"]
    done = subprocess.run(command, env=os.environ | web.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_crash_shows_no_variables_and_no_password(home):
    program = """
import sys
from tam.tui.app import Dashboard
from tam.__main__ import main

def crash(app):
    local = "a-" + "local-value"
    raise RuntimeError(app.state.session.settings.database)

run = Dashboard.run
Dashboard.on_mount, Dashboard.run = crash, lambda app: run(app, headless=True)
sys.stdin.isatty = sys.stdout.isatty = sys.stderr.isatty = lambda: True
main()
"""
    database = f"postgresql://pat:hunter2@/board?host={home}"
    done = subprocess.run([sys.executable, "-c", program, "-i", "--db", database], capture_output=True, text=True)
    told = done.stdout + done.stderr + (home / ".tam" / "logs" / "tam.log").read_text()
    assert done.returncode == 1 and "unexpected fault (RuntimeError" in done.stderr
    assert "hunter2" not in told and "a-local-value" not in told


def test_the_first_frame_loads_no_dialog_and_no_markdown():
    program = "import sys, tam.tui.app, tam.tui.views.board; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    late = {"markdown_it", "pygments", "textual.widgets._text_area", "tam.tui.flows", "tam.tui.views.stats", "psutil"}
    assert "tam.tui.app" in loaded and not late & set(loaded)


@pytest.mark.parametrize("version", [0, 1, 2])
async def test_every_view_of_a_board_from_the_rust_tam(tmp_path, version):
    path = tmp_path / "old.db3"
    with closing(sqlite3.connect(path)) as old, old:
        old.executescript((Path(__file__).parents[1] / "data" / f"tam-v{version}.sql").read_text())
        old.execute("INSERT INTO project (name) VALUES ('kept')")
        old.execute("INSERT INTO task (project_id, title, status) SELECT max(id), 'From before', 1 FROM project")
    with Board(str(path), "kept") as board:
        async with dashboard(board.human) as screen:
            for key, *shown in (
                ("2", "No agent has worked here yet"),
                ("3", "Nothing has happened yet"),
                ("5", "Remaining 1", "Time in each state"),
                ("6", "No run yet", "Nothing is waiting to land"),
                ("4", "STATE", "From before"),
                ("1", "In progress 1", "From before"),
            ):
                await screen.press(key)
                await screen.sees(*shown)
                assert screen.main.backend.notice is None


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be moved")
async def test_a_database_that_is_moved_away_is_a_notice_and_is_not_made_anew(web):
    web.add("Still here")
    path = Path(web.database)
    async with dashboard(web.human) as screen:
        moved = [file.rename(file.with_name(f"away-{file.name}")) for file in list(path.parent.glob(f"{path.name}*"))]
        await screen.sees(f"Retrying: the database {path.name} is gone")
        assert not path.exists()
        for file in sorted(moved, reverse=True):
            file.replace(file.with_name(file.name.removeprefix("away-")))
        await screen.sees("? help", "Still here")


async def test_it_follows_a_project_that_is_renamed_elsewhere(web):
    web.add("Still here")
    async with dashboard(web.actor()) as screen:
        web.human("project.edit", name="web", new_name="site")
        await screen.sees("tam  site", "Still here")
        await screen.press("d")
        await screen.sees("Done 1")
