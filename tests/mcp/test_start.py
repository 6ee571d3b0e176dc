"""Starting in the wrong place, too early, or with broken files."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import typer
from packaging.version import Version

from tam.mcp.board import Board
from tam.mcp.context import Context
from tam.service import Session
from tam.settings import load_settings
from tam.tools.calls import Call
from tests.support.board import run_tam


def test_starting_touches_nothing_and_loads_no_interface(home, connect):
    client = connect(env={"PYTHONPROFILEIMPORTTIME": "1"})
    client.request("tools/list")
    client.close()
    imported = {line.rpartition("|")[2].strip() for line in client.stderr.splitlines()}
    assert "tam.mcp.protocol" in imported
    assert not {"rich", "textual", "mcp", "psycopg.connection", "asyncio"} & imported
    assert "pydantic" not in imported or Version(typer.__version__) >= Version("0.29")  # which imports it
    assert [*home.iterdir(), *Path().iterdir()] == []


def test_outside_a_repository_the_project_can_be_named(sqlite_board, connect):
    env = {"TAM_DB": sqlite_board.database}
    lost = connect(env=env)
    assert lost.refused("tam_task_list")["code"] == "missing_project"
    assert lost("tam_task_create", project="web", title="x")["task"]["project"] == "web"
    assert connect("--project", "web", env=env)("tam_task_list")["total"] == 1


def test_a_project_chosen_after_the_start_is_used_at_once(connect):
    client = connect()
    assert client.refused("tam_status")["code"] == "missing_project"
    run_tam("project", "add", "old")
    run_tam("project", "use", "old")
    assert client("tam_status")["project"]["name"] == "old"
    run_tam("init", "web")
    assert client("tam_status")["project"]["name"] == "web"
    Path(".tam.toml").write_text('project = "shop"')
    assert client("tam_status")["project"]["name"] == "shop"


def test_claude_codes_project_folder_counts_when_the_working_folder_has_no_marker(tmp_path, connect):
    repository = tmp_path / "repository"
    repository.mkdir()
    (repository / ".tam.toml").write_text('project = "web"')
    client = connect("--db", "here.db3", env={"CLAUDE_PROJECT_DIR": str(repository)})
    assert client("tam_task_create", title="x")["task"]["project"] == "web"
    assert Path("here.db3").exists()
    Path(".tam.toml").write_text('project = "shop"')
    assert connect(env={"CLAUDE_PROJECT_DIR": str(repository)})("tam_status")["project"]["name"] == "shop"


def test_a_broken_config_fails_calls_until_it_is_fixed(home, connect):
    config = home / ".tam" / "tam.config.toml"
    config.parent.mkdir()
    config.write_text("db_file = ")
    client = connect()
    assert client.request("tools/list")["result"]["tools"]
    error = client.refused("tam_project_list")
    assert error["code"] == "internal" and str(config) in error["message"]
    config.write_text("")
    assert client("tam_project_list") == []
    assert client.close() == [] and str(config) in client.stderr


@pytest.mark.parametrize("old_format", [None, "tam-v0.sql", "tam-v2.sql"])
def test_making_or_migrating_the_database_prints_only_replies(home, connect, old_format):
    if old_format:
        (home / ".tam").mkdir()
        with closing(sqlite3.connect(home / ".tam" / "tam.db3")) as old:
            old.executescript((Path(__file__).parents[1] / "data" / old_format).read_text())
    client = connect()
    assert isinstance(client("tam_project_list"), list)
    assert client.refused("tam_task_get", id=999)["code"] == "not_found"
    assert (client.close(), client.process.returncode) == ([], 0)


def test_a_database_that_is_damaged_and_then_removed(connect):
    Path(".tam.toml").write_text('project = "web"')
    Path("board.db3").write_text("not a database" * 100)
    client = connect("--db", "board.db3")
    assert "damaged" in client.refused("tam_status")["message"]
    Path("board.db3").unlink()
    assert client("tam_task_create", title="x")["task"]["id"] == 1


def test_an_unexpected_fault_is_logged_and_answered(home, monkeypatch):
    monkeypatch.setattr(Session, "read", lambda *_, **__: 1 / 0)
    outcome = Board(Context(lambda: load_settings(agent="ada"))).run(Call("tam_status", {}, 100))
    assert outcome.is_error and '"internal"' in outcome.texts[0] and "Traceback" not in outcome.texts[0]
    assert "ZeroDivisionError" in (home / ".tam" / "logs" / "tam.log").read_text()
