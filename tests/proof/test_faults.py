"""Real faults on real files. Each must end in a clear error or a clean recovery, with nothing lost."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from itertools import count, pairwise
from pathlib import Path

import psutil
import pytest

from tam.store import sqlite
from tests.support.board import TAM, Board, finish, run_tam, wait_until

resource = pytest.importorskip("resource", reason="needs POSIX limits, permissions and signals")
OLD_FORMATS = Path(__file__).parents[1] / "data"
BIG = "x" * 200_000


@pytest.fixture
def board(sqlite_board):
    """One task, and no connection left open."""
    sqlite_board.add("Kept")
    sqlite_board.store.close()
    return sqlite_board


def titles(listed):
    return sorted(task["title"] for task in listed["tasks"])


def query(path, text):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(text).fetchall()


def files_up_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def behind(prefix, env):
    """Runs `tam --json` behind a command such as `unshare`."""

    def run(*arguments, stdin=b""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return finish(subprocess.Popen([*prefix, *TAM, "--json", *arguments], env=os.environ | env, **pipes), stdin)

    return run


def require(*command):
    if not shutil.which(command[0]) or subprocess.run(command, capture_output=True).returncode:
        pytest.skip(f"`{' '.join(command[:3])}` does not work here")


def old_file(path, version, tasks):
    with closing(sqlite3.connect(path)) as old:
        old.executescript((OLD_FORMATS / f"tam-v{version}.sql").read_text(encoding="utf-8"))
        rows = ((f"Task {number}", "words " * 40) for number in range(tasks))
        old.executemany("INSERT INTO task (title, content, project_id) VALUES (?, ?, 1)", rows)
        old.commit()
    return old_rows(path)


def old_rows(path):
    return query(path, "SELECT id, title, content, status, created, updated, is_deleted FROM task ORDER BY id")


def test_a_write_past_the_file_size_limit_changes_nothing(board):
    before = board.dump()
    board.store.close()
    added = board.tam(
        "--json", "task", "add", "Big", "--description-file", "-", stdin=BIG, preexec_fn=files_up_to(1 << 17)
    )
    assert "disk full" in added.error["message"]
    assert board.dump() == before
    assert board.add("After") == 2


@pytest.fixture
def small_disk(tmp_path):
    """A 2 MB tmpfs in a namespace of its own: `tam` run there, and the folder as seen from here."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m tam "$0" && echo && exec "$1"', str(folder)]
    require(*mount, "true")
    with subprocess.Popen([*mount, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        keeper.stdout.readline()
        enter = ["nsenter", "-t", str(keeper.pid), "-U", "-m", "--preserve-credentials"]
        require(*enter, "true")
        env = {"TAM_DB": str(folder / "board.db3"), "TAM_PROJECT": "web"}
        yield behind(enter, env), Path(f"/proc/{keeper.pid}/root{folder}")


def test_a_full_disk_keeps_every_acknowledged_task(small_disk):
    tam, folder = small_disk
    (folder / "ballast").write_bytes(bytes(700_000))
    assert tam("project", "add", "web").data
    for kept in count():
        if (added := tam("task", "add", str(kept), "--description-file", "-", stdin=BIG)).code:
            break
    assert kept > 0 and "disk full" in added.error["message"]
    (folder / "ballast").unlink()
    assert tam("task", "add", "After").data["task"]["id"] == kept + 1
    assert [task["description"] for task in tam("task", "list").data["tasks"]] == ["", *[BIG] * kept]


def test_a_read_only_folder_is_named(board):
    prefix = ["unshare", "--user"] if os.geteuid() == 0 else []  # root gives up its right to write anywhere
    require(*prefix, "true")
    folder = Path(board.database).parent
    folder.chmod(0o555)
    try:
        errors = [
            behind(prefix, board.env | {"TAM_DB": str(path)})("project", "add", "new").error
            for path in (board.database, folder / "new.db3")
        ]
    finally:
        folder.chmod(0o755)
    assert all(str(folder) in error["message"] for error in errors), errors
    assert [project["name"] for project in board.human("project.list")] == ["web"]


DAMAGE = {
    "not a database": lambda content: b"a shopping list\n" * 500,
    "cut short": lambda content: content[: len(content) // 2],
    "pages overwritten": lambda content: content[:4096] + b"\xa5" * (len(content) - 4096),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_left_alone(board, damage):
    path = Path(board.database)
    path.write_bytes(content := DAMAGE[damage](path.read_bytes()))
    for message in (board.human.refused("task.list").message, board.tam("task", "add", "New").err):
        assert "damaged" in message and str(path) in message
    board.store.close()
    assert path.read_bytes() == content


def test_a_locked_file_still_reads_and_a_write_may_be_retried(board, monkeypatch):
    monkeypatch.setattr(sqlite, "STALL_SECONDS", 0.1)
    with closing(sqlite3.connect(board.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert titles(board.human("task.list")) == ["Kept"]
        error = board.human.refused("task.add", title="Refused")
        assert "locked" in error.message and error.details == {"retryable": True}
        patient = board.start("--json", "task", "add", "Patient")
        wait_until(lambda: any(file.path.endswith("-shm") for file in psutil.Process(patient.pid).open_files()))
        assert patient.poll() is None
    assert finish(patient).data["task"]["id"] == 2
    assert titles(board.human("task.list")) == ["Kept", "Patient"]


def is_backing_up(path):
    return any(path.parent.glob("*.bak.*"))


def is_rewriting(path):
    return (wal := Path(f"{path}-wal")).exists() and wal.stat().st_size > 500_000


@pytest.mark.parametrize(("version", "moment"), [(0, is_rewriting), (1, is_backing_up), (2, is_rewriting)])
def test_a_kill_in_mid_migration_loses_nothing(tmp_path, version, moment):
    path = tmp_path / "old.db3"
    rows = old_file(path, version, 20_000)
    with subprocess.Popen([*TAM, "--db", path, "project", "list"], stdout=subprocess.DEVNULL) as first:
        while not moment(path):  # no sleep: the moment is brief
            assert first.poll() is None, "the migration ended before the kill"
        first.kill()
    assert query(path, "PRAGMA user_version") == [(version,)], "the migration ended before the kill"
    assert old_rows(path) == rows
    assert run_tam("--json", "--db", path, "--project", "web", "status").data["counts"]["todo"] > 20_000
    assert old_rows(path) == rows and query(path, "PRAGMA integrity_check") == [("ok",)]
    backups = list(tmp_path.glob("old.db3.bak.*"))
    assert backups and all(old_rows(backup) == rows for backup in backups)
    assert not list(tmp_path.glob(".old.db3*")), "a half-written copy was left behind"


def test_a_disk_that_fills_in_mid_migration_loses_nothing(tmp_path):
    path = tmp_path / "old.db3"
    rows = old_file(path, 2, 2_000)
    for room in (path.stat().st_size // 2, path.stat().st_size):  # too little for the backup, then for the rest
        error = run_tam("--json", "--db", path, "project", "list", preexec_fn=files_up_to(room)).error
        assert "disk full" in error["message"]
        assert query(path, "PRAGMA user_version") == [(2,)] and old_rows(path) == rows
    with Board(str(path)) as board:
        assert board.human("status")["counts"]["todo"] > 2_000
    assert old_rows(path) == rows


def test_a_clock_that_steps_back_loses_no_entry_and_frees_no_lease(database):
    with Board(database) as board:
        task, ada, bob = board.add(), board.agent("ada"), board.agent("bob")
        ada("task.claim", id=task, lease_seconds=60)
        cursor = board.human("events")["next_cursor"]
        board.advance(-3600)
        assert bob.refused("task.claim", id=task).code == "conflict"
        ada("task.progress", id=task, note="Still here")
        assert bob("task.next", claim=True) == {"task": None, "reason": "held"}
        ada("task.done", id=task)
        assert [entry["action"] for entry in board.human("events", cursor=cursor)["events"]] == ["progress", "done"]
        assert all(one["ts"] <= other["ts"] for one, other in pairwise(board.history(task)))


@pytest.mark.parametrize("command", ["--json task add New", "task add New", "--json events --follow", "task list"])
def test_a_closed_pipe_ends_the_command_without_a_traceback(board, command):
    reader, writer = os.pipe()
    os.close(reader)
    result = finish(board.start(*command.split(), stdout=writer), timeout=60)
    os.close(writer)
    assert result.err == ""
    assert titles(board.human("task.list")) == ["Kept", "New"][: 1 + ("add" in command)]


@pytest.mark.parametrize("suffixes", [("",), ("", "-wal", "-shm")], ids=["the file", "all three files"])
def test_a_running_client_notices_that_its_file_was_deleted(board, suffixes):
    board.add("Deleted with the file")
    for suffix in suffixes:
        os.unlink(board.database + suffix)
    assert board.human.refused("task.add", title="Into the void").code == "not_found"
    assert board.tam("--json", "project", "add", "web").data
    board.add("New")
    assert titles(board.tam("--json", "task", "list").data) == ["New"]


@pytest.mark.parametrize("how", ["by tam", "by hand", "by hand, and a new process opens it first"])
def test_a_running_client_follows_a_restored_backup(board, tmp_path, how):
    backup = shutil.copy(board.database, tmp_path / "backup.db3")
    for number in range(5):
        board.human("task.add", title=f"Given up {number}", description=BIG)
    if how == "by tam":
        assert board.tam("--json", "--role", "leader", "backup", "--restore", backup).data
    else:
        for suffix in ("-wal", "-shm"):  # or SQLite would replay them over the backup
            os.unlink(board.database + suffix)
        os.replace(backup, board.database)
    if how.endswith("first"):
        assert titles(board.tam("--json", "task", "list").data) == ["Kept"]
    board.add("New")
    assert titles(board.tam("--json", "task", "list").data) == ["Kept", "New"]
    assert query(board.database, "PRAGMA integrity_check") == [("ok",)]
