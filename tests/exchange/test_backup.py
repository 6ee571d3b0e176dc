import os
import threading
from pathlib import Path

import pytest

from tam.errors import Conflict, Invalid
from tam.exchange.backup import back_up
from tests.exchange.moving import exported, faults, imported
from tests.support.board import Board, run_tam, wait_until


def restored(path, folder):
    """As docs/backup.md says: a database file is used as it is, and an export is imported."""
    if path.read_bytes().startswith(b"SQLite"):
        return Board(str(path))
    board = Board(str(folder / f"{path.name}.db3"))
    imported(board, path)
    return board


def test_a_backup_holds_everything_and_is_private(board, tmp_path):
    board.add("Kept")
    board.human("project.add", name="second")
    path = Path(board.tam("backup", "--json").data["path"])
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0
    with restored(path, tmp_path) as copy:
        assert exported(copy, all_projects=True) == exported(board, all_projects=True)


def test_a_backup_is_consistent_while_agents_write(board, tmp_path):
    stop, made = threading.Event(), [board.add()]

    def write():
        while not stop.is_set():
            made.append(board.add(depends_on=made[-1:], tags=["x"]))
            board.agent("a")("task.done", id=made[-2])
        board.store.close()

    writer = threading.Thread(target=write)
    writer.start()
    copies = []
    try:
        for _ in range(3):
            seen = len(made)
            wait_until(lambda seen=seen: len(made) > seen)
            copies.append((seen, Path(back_up(board.human.session, tmp_path)["path"])))
    finally:
        stop.set()
        writer.join()
    assert len({path for _, path in copies}) == 3
    for seen, path in copies:
        with restored(path, tmp_path) as copy:
            assert copy.human("task.list")["total"] > seen and faults(copy) == []


def test_a_backup_never_overwrites(board, tmp_path):
    taken = tmp_path / "taken"
    taken.write_text("precious")
    with pytest.raises(Conflict, match="never overwrites"):
        back_up(board.human.session, taken)
    assert taken.read_text() == "precious"
    with pytest.raises(Invalid, match="does not exist"):
        back_up(board.human.session, tmp_path / "no" / "folder")


def test_with_no_database_nothing_is_made(home):
    assert run_tam("backup", "--json").error["code"] == "not_found"
    assert "no database" in run_tam("doctor", "--json").data["warnings"][0]["message"]
    assert list(home.iterdir()) == []
