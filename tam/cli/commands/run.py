"""`tam run`: reading its options, and running here or in the background."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from tam.cli.inputs import read_text
from tam.cli.invocation import Invocation
from tam.errors import Invalid, TamError
from tam.text import TEXT_BYTES

if TYPE_CHECKING:
    from tam.runs.options import RunOptions

Words = list[str] | None


def run(
    invocation: Invocation,
    command: Annotated[
        Words, typer.Argument(help="The agent and its arguments, or more for a --with client", metavar="COMMAND...")
    ] = None,
    client: Annotated[
        str | None, typer.Option("--with", help="Use claude, codex or gemini, with no set-up", metavar="CLIENT")
    ] = None,
    allow: Annotated[
        Words, typer.Option("--allow", help="A command that the client may run (repeatable)", metavar="CMD")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="How many work at once; 1 by default", metavar="N")] = None,
    tags: Annotated[Words, typer.Option("--tag", help="Only tasks with this tag (repeatable)", metavar="TAG")] = None,
    check: Annotated[
        str | None, typer.Option(help="A shell command; work on which it passes needs no review", metavar="CMD")
    ] = None,
    worktree: Annotated[
        bool | None, typer.Option("--worktree", help="Work in git worktrees, and land on tam/YOUR-BRANCH")
    ] = None,
    into: Annotated[str | None, typer.Option(help="Work in worktrees, and land here", metavar="BRANCH")] = None,
    remote: Annotated[str | None, typer.Option(help="Land on this git remote", metavar="NAME")] = None,
    copy: Annotated[
        Words, typer.Option("--copy", help="An ignored path that worktrees need (repeatable)", metavar="PATH")
    ] = None,
    setup: Annotated[str | None, typer.Option(help="A shell command that prepares a worktree", metavar="CMD")] = None,
    no_hooks: Annotated[bool, typer.Option("--no-hooks", help="Skip your git hooks in tam's commits")] = False,
    timeout: Annotated[float | None, typer.Option(help="Fail an agent or check that runs longer", metavar="S")] = None,
    idle_timeout: Annotated[float | None, typer.Option(help="End an agent that is silent so long", metavar="S")] = None,
    budget: Annotated[float | None, typer.Option(help="Start nothing more after this cost", metavar="USD")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="Start nothing more after so many tokens", metavar="N")] = None,
    max_attempts: Annotated[int | None, typer.Option(help="Start at most so many attempts", metavar="N")] = None,
    until: Annotated[str | None, typer.Option(help="Start nothing after this: 07:00, 8h", metavar="TIME")] = None,
    notify: Annotated[str | None, typer.Option(help="Where to tell what needs you", metavar="CMD|URL")] = None,
    prompt: Annotated[str | None, typer.Option(help="Your own template for standard input", metavar="FILE")] = None,
    lease: Annotated[int | None, typer.Option(help="Seconds, 300 by default; the run renews it", metavar="S")] = None,
    watch: Annotated[bool | None, typer.Option("--watch/--no-watch", help="Keep waiting for more work")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Go on in the background")] = False,
) -> None:
    """Work the board with agents.

    Each worker claims the next task, and starts the agent with it. Work on which --check passes is completed, and
    other work goes to review. Limits are waited out, and failures are retried. With no agent named, it repeats this
    repository's last run, with any options that you add.

    Examples:

        tam run --with claude --workers 4 --into main --check "pytest -q"

        tam run --with codex --worktree --until 07:00 --detach

        tam run --check "make test" -- ./agent.sh
    """
    given = locals() | {"hooks": False if no_hooks else None, "name": invocation.settings.agent}
    options = _options(invocation, given)
    if not detach:
        _run_here(invocation, options)
        return
    from tam.runs.detached import detach as start_detached

    started = start_detached(invocation.settings, options)
    words = "\n".join([*started.get("warnings", ()), f"Run {started['run']} goes on in the background."])
    invocation.answer_in_words(started, f"{words} `tam runs` shows it, and `tam runs stop {started['run']}` ends it.\n")


# From the agent's name on, every word is the agent's, even --json.
run.context_settings = {"allow_interspersed_args": False}  # type: ignore[attr-defined]


def _options(invocation: Invocation, given: dict[str, object]) -> "RunOptions":
    """The options that were typed, over those of the last run if no agent was named."""
    import shlex
    from dataclasses import fields, replace

    from tam.runs.last_run import last_run
    from tam.runs.options import RunOptions

    values = {each.name: given[each.name] for each in fields(RunOptions) if given.get(each.name) not in (None, [])}
    if isinstance(prompt := values.get("prompt"), str):
        values["template"] = read_text(prompt, "the prompt", TEXT_BYTES)
        values["prompt"] = None if prompt == "-" else os.path.abspath(prompt)
    if "command" in values or "client" in values:
        return RunOptions.from_data(values)
    last = last_run(invocation.settings)
    if last is None:
        raise Invalid("no run to repeat here; name an agent, as in `tam run --with claude` or `tam run -- ./agent.sh`")
    if last.options.prompt and "template" not in values:
        values["template"] = read_text(last.options.prompt, "the prompt", TEXT_BYTES)
    options = RunOptions.from_data(last.options.as_data() | values)
    invocation.settings = invocation.settings._replace(folder=last.folder)
    os.chdir(last.folder)
    if not invocation.json:
        shown = invocation.settings.without_password(
            shlex.join(replace(options, notify=options.notify and "...").arguments())
        )
        invocation.answer_in_words(None, f"Repeating: tam run {shown}\n")
    return options


def _run_here(invocation: Invocation, options: "RunOptions") -> None:
    from tam.processes import on_stop_signals
    from tam.runs.last_run import remember_run
    from tam.runs.pacing import FAULTS
    from tam.runs.runner import Runner
    from tam.service.operations.status import status

    runner = Runner(invocation.session, options)

    def on_start(_: int) -> None:
        remember_run(invocation.settings, options)

    with on_stop_signals(lambda _: runner.interrupt()) as received:
        if invocation.json:
            end = runner.run(invocation.envelope, on_start)
            invocation.envelope(end)
        else:
            from tam.cli.commands.run_view import RunView

            with RunView(runner) as view:
                end = runner.run(view.show, on_start)
            view.show_end(end)
            invocation.answer(status(invocation.session), operation=status)
    if received:
        raise typer.Exit(128 + received[0])
    if end["reason"] in FAULTS:
        raise TamError(f"the run stopped, and no task was blamed: {end['cause']}", reason=end["reason"])
    if end["failed"] or end["reason"] == "missing_work":
        raise typer.Exit(1)
