"""The parser: typer's tree of commands. Only the command that is typed gets built, which keeps every call quick."""

import inspect
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tam import __version__
from tam.cli.catalog import Catalog, Command, Function
from tam.cli.derive import with_ids_joined
from tam.cli.dispatch import given_options, global_command, invoke, plain_app
from tam.cli.inputs import is_terminal
from tam.cli.invocation import Invocation
from tam.settings import Settings

OpenDashboard = Callable[[Settings, str | None, bool], None]
_Context = Any  # the overridden methods take a base class that typer does not export

_HELP = """The terminal task board that people and coding agents share.

On a terminal, plain `tam` opens the dashboard.

Examples:

    tam demo

    tam init && tam task add "Fix login"

    tam task next --claim --agent ada --json
"""
# `in_progress` is a state and `in-progress` a status; either spelling serves for both.
_SETTINGS = {"help_option_names": ["--help", "-h"], "token_normalize_func": lambda word: word.replace("_", "-")}


def run(arguments: Sequence[str], open_dashboard: OpenDashboard) -> int:
    """Run one command line, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    catalog, command, words = Catalog(), root_command(open_dashboard), list(arguments)
    try:
        while command.is_group and words and words[0].isalpha() and (below := catalog.find(command.name, words[0])):
            command, words = below, words[1:]  # a group that is given no option needs no parser
        status = _built(command, catalog).main(words, command.typed, standalone_mode=False) or 0
    except typer.Abort:
        status = 1
    except typer.TyperException as error:
        from tam.cli.usage import report_misuse

        context = getattr(error, "ctx", None)
        status = report_misuse(error, context.command.declared if context else command)
    except OSError as error:  # the help or the version could not be written
        status = 1
        print(f"error: {error.strerror}", file=sys.stderr)
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    _flush()
    return status


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # the reader has gone; without this, Python would complain of it at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def root_command(open_dashboard: OpenDashboard) -> Command:
    def root(
        context: typer.Context,
        interactive: Annotated[bool, typer.Option("--interactive", "-i", help="Open the dashboard")] = False,
        view: Annotated[str | None, typer.Option(help="Its first view, such as agents or plan", metavar="NAME")] = None,
        read_only: Annotated[bool, typer.Option("--read-only", help="Open the dashboard for watching only")] = False,
        version: Annotated[bool, typer.Option("--version", "-V", help="Show the version")] = False,
    ) -> None:
        def dashboard(invocation: Invocation) -> None:
            invocation.require_terminal("the dashboard")
            open_dashboard(invocation.settings, view, read_only)

        json = given_options(context).get("json")
        if version:
            if json:
                invoke(context, "version", lambda call: call.envelope({"version": __version__}), {})
            else:
                typer.echo(f"tam {__version__}")
            raise typer.Exit
        if context.invoked_subcommand is None:
            if interactive or view or read_only or json or (is_terminal(sys.stdin) and is_terminal(sys.stdout)):
                invoke(context, "dashboard", dashboard, {})
            else:
                typer.echo(context.get_help())

    return Command("", _HELP, root, is_group=True)


class _WithManual:
    """One of typer's commands, with what it was built from."""

    declared: Command
    catalog: Catalog

    def get_help(self, ctx: _Context) -> str:
        from tam.cli.manual import help_text

        return help_text(self.declared, self.catalog)


class _Leaf(_WithManual, TyperCommand):
    def parse_args(self, ctx: _Context, args: list[str]) -> list[str]:
        joined = with_ids_joined(args, self.declared.id_list_options)
        if joined == args:
            return super().parse_args(ctx, args)
        try:  # as typed first, because the last number may be the command's own ID
            return super().parse_args(ctx, args)
        except typer.TyperException:
            ctx.params.clear()
            return super().parse_args(ctx, joined)


class _LazyGroup(_WithManual, TyperGroup):
    def parse_args(self, ctx: _Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [*args[1:], "--help"] if args[:1] == ["help"] else args)

    def list_commands(self, ctx: _Context) -> list[str]:
        return [member.word for member in self.catalog.members(self.declared.name)]

    def get_command(self, ctx: _Context, cmd_name: str) -> TyperCommand | TyperGroup | None:
        if found := self.catalog.find(self.declared.name, cmd_name):
            return _built(found, self.catalog)
        if not ctx.resilient_parsing:
            from tam.cli.usage import no_such_command

            ctx.fail(no_such_command(cmd_name, self.declared, self.catalog))
        return None


def _built(command: Command, catalog: Catalog) -> _Leaf | _LazyGroup:
    app = plain_app(command.word, completion=not command.name)
    settings = _SETTINGS | getattr(command.function, "context_settings", {})
    if command.is_group:
        declare = app.callback(
            cls=_LazyGroup, help=command.help, invoke_without_command=True, context_settings=settings
        )
        declare(command.function or _listing_if_alone(command, catalog))
    else:
        app.command(command.word, cls=_Leaf, help=command.help, context_settings=settings)(_callback_of(command))
    built = typer.main.get_command(app)
    assert isinstance(built, _Leaf | _LazyGroup)
    built.declared, built.catalog = command, catalog
    built.params += global_command().params
    return built


def _listing_if_alone(group: Command, catalog: Catalog) -> Function:
    def callback(context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            listing = catalog.find(group.name, "list")
            if listing and listing.function:
                invoke(context, listing.name, listing.function, {})
            else:
                typer.echo(context.get_help())

    return callback


def _callback_of(command: Command) -> Function:
    """The command's function as typer wants it, with typer's context in the place of the invocation."""
    function = command.function
    assert function is not None

    def callback(context: typer.Context, **given: object) -> None:
        invoke(context, command.name, function, given)

    first, *rest = inspect.signature(function, eval_str=True).parameters.values()
    context = inspect.Parameter("context", first.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
    callback.__signature__ = inspect.Signature([context, *rest])  # type: ignore[attr-defined]
    return callback
