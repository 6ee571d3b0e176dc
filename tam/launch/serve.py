"""`tam serve`, and the dashboard that it starts for each browser tab."""

import gc
import sys
from typing import Annotated

import typer

from tam.cli.invocation import Invocation
from tam.errors import Invalid, TamError
from tam.text import printable

# -P keeps the working folder, which agents write to, out of the module path.
TAB_COMMAND = (sys.executable, "-P", "-c", "import tam.store, tam.launch.serve as serve; serve.open_tab()")
_SERVER_NEEDS = ("mcp", "starlette", "textual_serve", "uvicorn", "websockets")


def serve(
    invocation: Invocation,
    host: Annotated[
        str, typer.Option(help="Listen here; beyond loopback it needs TLS", metavar="ADDRESS")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="Listen on this port; 0 picks a free one", min=0, max=65535)] = 8260,
    url: Annotated[
        str | None, typer.Option("--url", help="The address that others use to reach it", metavar="URL")
    ] = None,
    tls_cert: Annotated[
        str | None, typer.Option(help="A PEM certificate chain, to serve HTTPS", metavar="FILE")
    ] = None,
    tls_key: Annotated[str | None, typer.Option(help="Its private key, if that is apart", metavar="FILE")] = None,
    behind_proxy: Annotated[bool, typer.Option("--behind-proxy", help="A proxy at --url has the TLS")] = False,
) -> None:
    """Serve the dashboard to browsers, and the MCP tools and JSON over HTTP.

    It prints a link that lets you in. Others need a token from `tam token add`.

    Examples:

        tam serve

        tam serve --host 0.0.0.0 --url https://board.example.com:8260 --tls-cert cert.pem --tls-key key.pem
    """
    from importlib.util import find_spec

    if not all(map(find_spec, _SERVER_NEEDS)):
        raise Invalid('tam serve needs the extra tam-board[serve]; in tam\'s folder, run pip install ".[serve]"')
    from tam.server.address import Address
    from tam.server.app import Server

    server = Server(invocation.session, Address(host, port, url, tls_cert, tls_key, behind_proxy), TAB_COMMAND)
    origin, link = server.address.origin, server.gate.link
    invocation.answer_in_words(
        {"url": str(origin), "link": link, "mcp": f"{origin}/mcp"},
        f"Open {link}\nThat link lets you in for the next hour. Others need a token: tam token add NAME --as ROLE\n"
        f"Agents connect to {origin}/mcp. Ctrl-C stops the server.\n",
    )
    gc.freeze()  # or each full collection would walk the imported libraries, and hold up every call
    server.serve_until_stopped()


def open_tab() -> None:
    """Run the dashboard of one browser tab, in the process that `tam serve` starts for it."""
    from tam.server.tab import received_tab
    from tam.tui import run_dashboard

    settings, caller, _ = received_tab()
    try:
        run_dashboard(settings, caller, read_only=caller.read_only, remote=True)
    except TamError as error:
        sys.exit(printable(f"tam serve: {error.message}"))
