import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from tam.errors import Conflict, Forbidden, Invalid
from tam.exchange import restore
from tam.exchange.backup import back_up
from tam.exchange.restore import restore_backup
from tests.exchange.moving import by_title, exported, faults
from tests.support.board import Board, run_tam, wait_until


def restored(path, folder):
    board = Board(str(folder / f"restored-{path.name}.db3"))
    restore_backup(board.human.session, path)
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


def test_a_restore_is_safe_under_a_client_that_has_the_board_open(sqlite_board, tmp_path):
    board = sqlite_board
    board.add("Kept")
    back_up(board.human.session, tmp_path / "b")
    board.add("A mistake")
    previous = board.tam("backup", "--restore", tmp_path / "b", "--role", "leader", "--json").data["previous"]
    board.add("Afterwards")
    assert (sorted(by_title(board)), faults(board)) == (["Afterwards", "Kept"], [])
    with Board(previous) as replaced:
        assert "A mistake" in by_title(replaced)


@pytest.mark.parametrize("kept_bytes", [0, 10, 5000, 30_000])
def test_a_restore_replaces_a_ruined_file_and_keeps_it(sqlite_board, tmp_path, kept_bytes):
    board, live = sqlite_board, Path(sqlite_board.database)
    board.add("Kept")
    back_up(board.human.session, tmp_path / "b")
    board.store.close()
    live.write_bytes(live.read_bytes()[:kept_bytes].ljust(live.stat().st_size, b"\xff"))
    assert Path(restore_backup(board.human.session, tmp_path / "b")["previous"]).is_file()
    assert (list(by_title(board)), faults(board)) == (["Kept"], [])


def test_a_restore_refuses_a_worker_and_a_bad_backup(sqlite_board, tmp_path):
    board, file = sqlite_board, tmp_path / "b"
    back_up(board.human.session, file)
    board.add("Kept")
    for actor in (board.agent("a"), board.actor(at_terminal=False)):
        with pytest.raises(Forbidden):
            restore_backup(actor.session, file)
    file.write_bytes(file.read_bytes()[:9000])
    with pytest.raises(Invalid, match="damaged"):
        restore_backup(board.human.session, file)
    file.write_text(exported(board))
    with pytest.raises(Conflict, match="no tasks"):
        restore_backup(board.human.session, file)
    assert list(by_title(board)) == ["Kept"]


@pytest.mark.parametrize("command", [["backup"], ["export", "--output"]])
def test_a_missing_folder_is_not_taken_for_a_file(sqlite_board, tmp_path, command):
    done = run_tam("--db", sqlite_board.store.location, "--project", "web", *command, f"{tmp_path}/missing/")
    assert "does not exist" in done.err and not (tmp_path / "missing").exists()


def test_a_write_during_a_restore_is_in_the_kept_copy_or_the_restored_board(sqlite_board, tmp_path, monkeypatch):
    back_up(sqlite_board.human.session, tmp_path / "b")

    def add():
        with sqlite_board:
            sqlite_board.add("Meanwhile")

    def and_then_write(session):
        kept = back_up(session)
        wait([pool.submit(add)], 0.2)
        return kept

    monkeypatch.setattr(restore, "back_up", and_then_write)
    with ThreadPoolExecutor() as pool:
        previous = restore.restore_backup(sqlite_board.human.session, tmp_path / "b")["previous"]
    with Board(previous) as kept:
        assert sum(board.human("task.list")["total"] for board in (kept, sqlite_board)) == 1
