"""`tam setup`, `tam guide`, `tam run` and `tam task log`."""

import os
import sys
from typing import Annotated, Literal

import typer

from tam.cli.inputs import read_text
from tam.cli.invocation import Invocation
from tam.errors import Invalid, TamError
from tam.service import Data
from tam.text import TEXT_BYTES, one_line, printable

ClientName = Literal["claude", "codex", "cursor", "gemini", "vscode"]


def setup(
    invocation: Invocation,
    client: Annotated[ClientName, typer.Argument(help="The agent client", case_sensitive=False)],
    print_only: Annotated[bool, typer.Option("--print", help="Print the client's config; write nothing")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take out what setup added")] = False,
) -> None:
    """Connect an agent client to this repository's board.

    Runs `tam init` if need be, registers the MCP server in the client's project config, and installs a short
    skill and instructions. All else in those files is kept, and it is safe to repeat.

    Examples:

        tam setup claude

        tam setup codex --role leader
    """
    from tam.agents.clients import CLIENTS
    from tam.agents.setup import connect, disconnect, server_command

    chosen = CLIENTS[client]
    if print_only and remove:
        raise Invalid("give --print or --remove, not both")
    if print_only:
        server = server_command(invocation.settings, chosen)
        config = chosen.register("", server)
        _answer(invocation, {"client": chosen.title, "server": server, "path": chosen.config, "config": config}, config)
        return
    data = disconnect(invocation.settings, chosen) if remove else connect(invocation.session, chosen)
    lines = [f"{file['action']:<9}  {os.path.relpath(file['path'])}  ({file['what']})" for file in data["files"]]
    if remove:
        lines.append(f"{chosen.title} is disconnected." if lines else f"{chosen.title} was not connected here.")
    else:
        lines += ["", *data["notes"]]
    _answer(invocation, data, "".join(f"{one_line(line)}\n" for line in lines))


def guide(invocation: Invocation) -> None:
    """Print the instructions for an agent: a worker's, or with --role leader a leader's.

    Examples:

        tam guide

        tam guide --role leader
    """
    from tam.agents.guide import guide as instructions

    role = invocation.settings.role or "worker"
    text = instructions(leader=role == "leader")
    _answer(invocation, {"role": role, "text": text}, text)


def run(
    invocation: Invocation,
    command: Annotated[list[str], typer.Argument(help="The agent and its arguments", metavar="COMMAND...")],
    workers: Annotated[int, typer.Option(help="How many work at once", metavar="N")] = 1,
    tag: Annotated[
        list[str] | None, typer.Option("--tag", help="Only tasks with this tag (repeatable)", metavar="TAG")
    ] = None,
    # Short, since the runner renews it, and the tasks of a killed run wait this long.
    lease: Annotated[int, typer.Option(help="Seconds; renewed while the child runs", metavar="S")] = 300,
    timeout: Annotated[float | None, typer.Option(help="Fail a command or check that runs longer", metavar="S")] = None,
    check: Annotated[
        str | None, typer.Option(help="A shell command; if it passes, the task is completed", metavar="CMD")
    ] = None,
    prompt: Annotated[str | None, typer.Option(help="Your own template for standard input", metavar="FILE")] = None,
    worktree: Annotated[bool, typer.Option("--worktree", help="Give each task a git worktree and branch")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep waiting for more work")] = False,
) -> None:
    """Work the board with any agent program.

    Each worker claims the next task and starts COMMAND with the task on standard input. Exit 0 submits the
    task for review, or with a passing --check completes it. Anything else is a failed attempt.

    Examples:

        tam run -- claude -p --permission-mode acceptEdits

        tam run --workers 4 --worktree --check "make test" -- codex exec --sandbox workspace-write -
    """
    from tam.agents.processes import on_stop_signals
    from tam.agents.run.options import RunOptions
    from tam.agents.run.runner import Runner

    template = None if prompt is None else read_text(prompt, "the prompt", TEXT_BYTES)
    options = RunOptions(tuple(command), workers, tuple(tag or ()), lease, timeout, check, template, worktree, watch)
    runner = Runner(invocation.session, options)
    received: list[int] = []

    def interrupt(number: int) -> None:
        received.append(number)
        runner.interrupt()

    with on_stop_signals(interrupt):
        if invocation.json:
            end = runner.run(invocation.envelope)
            invocation.envelope(end)
        else:
            from tam.cli.commands.run_view import RunView
            from tam.cli.views import Reply, show

            with RunView(runner) as view:
                end = runner.run(view.show)
            view.show_end(end)
            show(Reply("status", {}, invocation.session.call("status"), invocation.session))
    if received:
        raise typer.Exit(128 + received[0])
    if end["cause"]:
        raise TamError(f"the run stopped, and no task was blamed: {end['cause']}", reason=end["reason"])
    if end["failed"]:
        raise typer.Exit(1)


# From the agent's name on, every word is the agent's, even --json.
run.context_settings = {"allow_interspersed_args": False}  # type: ignore[attr-defined]


def log(
    invocation: Invocation,
    id: Annotated[int, typer.Argument(help="Task id", metavar="ID", min=1)],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the task is settled")] = False,
) -> None:
    """Show what the agent printed while `tam run` worked on a task.

    It shows the latest attempt, or the one named with --attempt.

    Examples:

        tam task log 12 --follow
    """
    from tam.agents.follow import follow_log, read_log, read_log_end

    session = invocation.session
    session.call("task.show", id=id)  # the usual refusals of an id
    if invocation.json and not follow:
        invocation.envelope(read_log_end(session, id))
        return
    for piece in follow_log(session, id) if follow else read_log(session, id):
        _answer(invocation, piece, piece["text"])


def _answer(invocation: Invocation, data: Data, text: str) -> None:
    if invocation.json:
        invocation.envelope(data)
    else:
        sys.stdout.write(printable(text))
        sys.stdout.flush()
