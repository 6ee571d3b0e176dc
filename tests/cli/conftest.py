import pytest


@pytest.fixture
def web(sqlite_board, monkeypatch):
    """A board that the variables point at."""
    for name, value in sqlite_board.env.items():
        monkeypatch.setenv(name, value)
    return sqlite_board


@pytest.fixture(autouse=True)
def plain_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
