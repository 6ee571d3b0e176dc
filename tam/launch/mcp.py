"""`tam mcp`."""

from tam.cli.invocation import Invocation


def mcp(invocation: Invocation) -> None:
    """Serve the board to an agent over MCP, on standard input and output.

    Examples:

        tam mcp --project web

        tam mcp --role leader --agent lead
    """
    from tam.mcp import serve

    serve(invocation.load_agents_settings)
