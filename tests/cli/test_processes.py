"""What only a real process shows: races, streams, pipes, locales, permissions and imports."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from packaging.version import Version

from tests.cli.harness import ENVELOPE, data, envelope_of
from tests.support.board import TAM, Result, finish

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes, signals or permissions")


def race(board, *arguments):
    racers = [board.start("--agent", f"a{n}", *arguments, "--json") for n in range(8)]
    return [envelope_of(finish(racer)) for racer in racers]


def test_racing_pollers_each_get_a_different_task(web):
    ids = [web.add() for _ in range(3)]
    replies = [each["data"] for each in race(web, "task", "next", "--claim")]
    assert sorted(each["task"]["id"] for each in replies if each["task"]) == ids
    assert [each for each in replies if not each["task"]] == [{"task": None, "reason": "held"}] * 5
    for task_id in ids:
        found = web.human("task.show", id=task_id)
        assert (found["task"]["attempt"], [each["event"] for each in found["events"]]) == (1, ["created", "claimed"])


def test_racing_claims_have_one_winner(web):
    replies = race(web, "task", "claim", web.add())
    (winner,) = (each["meta"]["agent"] for each in replies if each["ok"])
    errors = [each["error"] for each in replies if not each["ok"]]
    assert [(each["code"], each["details"]["assigned_agent"]) for each in errors] == [("conflict", winner)] * 7
    assert web.task(1)["revision"] == 2


@posix_only
def test_follow_prints_a_line_for_each_entry_as_it_happens(web):
    web.add("Before")
    buffered = {"PYTHONUNBUFFERED": ""}
    followers = [web.start("events", "--follow", *more, env=buffered) for more in ([], ["--json"])]
    try:
        first = [follower.stdout.readline() for follower in followers]
        web.human("task.cancel", id=1, reason="two\nlines")
        plain, line = (follower.stdout.readline().decode() for follower in followers)
    finally:
        for follower in followers:
            follower.send_signal(signal.SIGINT)
        ends = [finish(follower) for follower in followers]
    assert b"#1 Before" in first[0] and plain.endswith("#1 Before → cancelled · two lines\n")
    ENVELOPE.validate(json.loads(line))
    resumed = web.human("events", cursor=json.loads(first[1])["data"]["cursor"])["events"]
    assert [entry["seq"] for entry in resumed] == [json.loads(line)["data"]["seq"]]
    assert ends == [(130, "", "")] * 2


@posix_only
@pytest.mark.parametrize("arguments", [["task", "list"], ["task", "list", "--json"], ["events", "-f"], ["--help"]])
def test_a_closed_pipe_is_silent(web, arguments):
    web.add()
    reader, writer = os.pipe()
    os.close(reader)
    process = web.start(*arguments, stdout=writer)
    os.close(writer)
    assert finish(process).err == ""


def test_text_is_utf8_in_any_locale(web):
    ascii_only = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    web.add("🎉 ship")
    assert web.tam("task", "add", "修复登录", env=ascii_only).out.startswith("Added #2 修复登录")
    found = web.tam("task", "list", "--search", "登录", "--json", env=ascii_only)
    assert found.data["count"] == 1 and "修复登录" in found.out


@posix_only
@pytest.mark.parametrize("existing", [False, True])
def test_a_folder_that_cannot_be_written_is_named_with_the_fix(tmp_path, existing):
    # Root may write anywhere, unless it gives up that capability.
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if as_user and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv")
    (locked := tmp_path / "locked").mkdir()
    options = ["--db", str(locked / "tam.db3"), "--json"]
    if existing:
        data("project add web", *options)
    locked.chmod(0o555)
    done = subprocess.run([*as_user, *TAM, "project", "add", "api", *options], capture_output=True, text=True)
    locked.chmod(0o755)
    message = envelope_of(Result(done.returncode, done.stdout, done.stderr))["error"]["message"]
    assert str(locked) in message and "TAM_DB" in message


def imported(board, *arguments):
    result = board.tam(*arguments, env={"PYTHONVERBOSE": "1"})
    assert result.code == 0
    return {line.split("'")[1] for line in result.err.splitlines() if line.startswith("import '")}


@pytest.mark.parametrize(
    "arguments",
    [
        ["task", "next", "--claim", "--agent", "ada", "--json"],
        ["status", "--json"],
        ["task", "add", "修复"],
        ["task", "done", "1"],
    ],
    ids=" ".join,
)
def test_json_calls_and_confirmations_import_nothing_heavy(web, arguments):
    web.add()
    modules = imported(web, *arguments)
    assert "peewee" in modules and not modules & {"rich", "textual", "psycopg", "starlette", "mcp"}
    assert "pydantic" not in modules or Version(typer.__version__) >= Version("0.29")  # the reason for the cap


def test_a_command_that_only_reads_does_not_load_the_code_that_writes(web):
    web.add()
    for arguments in (["task", "list"], ["status"]):
        modules = imported(web, *arguments, "--json")
        assert "tam.engine.loading" in modules and not modules & {"tam.engine.request", "tam.store.index.rows"}


def test_a_file_in_the_working_folder_cannot_stand_in_for_a_module(web):
    Path("peewee.py").write_text("raise SystemExit(9)")
    assert subprocess.run([sys.executable, "-m", "tam", "--version"], capture_output=True).returncode == 0


def test_a_table_loads_only_the_character_widths_of_rich(web):
    web.add("修复")
    modules = imported(web, "task", "list")
    assert "rich.cells" in modules and "rich.console" not in modules


@posix_only
def test_a_working_folder_that_was_removed_is_named_as_the_cause(web):
    os.rmdir(os.getcwd())
    assert "current folder no longer exists" in envelope_of(web.tam("status", "--json"))["error"]["message"]
