import sys
import threading

import pytest

from tam.store import turns
from tam.store.turns import turn_to_write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no queue")


def test_a_second_writer_waits_for_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_WAIT_SECONDS", 60)
    database, order = str(tmp_path / "board.db3"), []

    def second():
        with turn_to_write(database):
            order.append("second")

    with turn_to_write(database):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.1)
        order.append("first")
    thread.join(60)
    assert order == ["first", "second"]


def test_a_stopped_process_that_has_the_turn_does_not_stop_the_board(sqlite_board, monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_WAIT_SECONDS", 0.01)
    with turn_to_write(sqlite_board.database):
        assert sqlite_board.add() == 1
    monkeypatch.setattr(turns, "_LONGEST_WAIT_SECONDS", 600)  # the abandoned wait must not keep the turn
    assert sqlite_board.add() == 2
