"""The MCP server on standard input and output."""

import os
import sys
from collections.abc import Callable

from tam.errors import TamError
from tam.mcp.context import Context
from tam.mcp.protocol import Server
from tam.mcp.transport import Transport
from tam.settings import Settings
from tam.text import printable


def serve(load_settings: Callable[[], Settings]) -> None:
    """Answer on standard input and output until the input ends."""
    # Neither is closed here: closing would wait for any thread that is blocked on it.
    transport = Transport(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # whatever a library prints goes to stderr, and cannot break the stream
    if os.isatty(0):
        print("tam mcp is for an agent's client to start; `tam setup` registers it. Ctrl-C ends it.", file=sys.stderr)
    context = Context(load_settings)
    try:
        context.current()
    except TamError as error:
        print(printable(f"tam mcp: every call fails until this is fixed: {error.message}"), file=sys.stderr)
    Server(transport, context).run()
    context.close()
