import gc

import pytest

from tam.tui import app


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A loaded test machine must not pass for a slow database."""
    monkeypatch.setattr(app, "PATIENCE_SECONDS", 20)
    monkeypatch.setattr(app, "SLOW_SECONDS", 20)
    for name in ("COLORFGBG", "VISUAL"):
        monkeypatch.delenv(name, raising=False)
    yield
    gc.unfreeze()


@pytest.fixture
def web(sqlite_board):
    return sqlite_board
