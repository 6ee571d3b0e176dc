from contextlib import ExitStack

import pytest

from tests.support.mcp import McpClient


@pytest.fixture
def connect():
    """Starts servers, and checks that each ends cleanly."""
    clients = []
    with ExitStack() as stack:

        def start(*arguments, **options):
            clients.append(stack.enter_context(McpClient(*arguments, **options)))
            return clients[-1]

        yield start
    for client in clients:
        assert "Traceback" not in client.stderr


@pytest.fixture
def ada(sqlite_board, connect):
    """A worker's server."""
    return connect("--agent", "ada", env=sqlite_board.env)


@pytest.fixture
def lead(sqlite_board, connect):
    return connect("--agent", "lead", "--role", "leader", env=sqlite_board.env)
