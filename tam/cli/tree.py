"""The tree of commands. Only the one that is invoked gets built, which keeps every call quick."""

import inspect
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from tam import __version__
from tam.cli.derive import command_of, option_of, with_ids_joined
from tam.cli.dispatch import given_options, global_options, invoke, plain_app
from tam.cli.invocation import Invocation, is_terminal
from tam.service import all_operations, find_operation
from tam.settings import Settings

OpenDashboard = Callable[[Settings, str | None, bool], None]
Command = Any  # typer does not export its base classes

# Commands with code of their own. Every other command is an operation.
_WRITTEN = {
    "plan": "tam.cli.commands.plan:plan",
    "setup": "tam.cli.commands.setup:setup",
    "guide": "tam.cli.commands.setup:guide",
    "run": "tam.cli.commands.run:run",
    "task.log": "tam.cli.commands.run:log",
    "import": "tam.cli.commands.exchange:import_",
    "export": "tam.cli.commands.exchange:export",
    "backup": "tam.cli.commands.upkeep:backup",
    "doctor": "tam.cli.commands.upkeep:doctor",
}
_GROUPS = {
    "task": """Add, list, claim and finish tasks. Alone, it lists them.

    Examples:

        tam task add "Fix login" --priority 1 --tag bug

        tam task next --claim --agent ada

        tam task done 12 --agent ada
    """,
    "project": """Add, list and choose projects. Alone, it lists them.

    Examples:

        tam project add web

        tam project use web
    """,
}
_GROUP_ALIASES = {"t": "task", "p": "project"}
_HELP = """The terminal task board that people and coding agents share.

On a terminal, plain `tam` opens the dashboard.

Examples:

    tam demo

    tam init && tam task add "Fix login"

    tam task next --claim --agent ada --json
"""
# `in_progress` is a state and `in-progress` a status; either spelling serves for both.
_SETTINGS = {"help_option_names": ["--help", "-h"], "token_normalize_func": lambda word: word.replace("_", "-")}


def run(arguments: Sequence[str], launchers: Mapping[str, str], open_dashboard: OpenDashboard) -> int:
    """Run one command line, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        status = root_command(launchers, open_dashboard).main(list(arguments), "tam", standalone_mode=False) or 0
    except typer.Abort:
        status = 1
    except typer.TyperException as error:
        from tam.cli.usage import report_misuse

        status = report_misuse(error)
    except OSError as error:  # the help or the version could not be written
        status = 1
        print(f"error: {error.strerror}", file=sys.stderr)
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):  # closed by the reader, or never open
            stream.flush()
    return status


def root_command(launchers: Mapping[str, str], open_dashboard: OpenDashboard) -> Command:
    def root(
        context: typer.Context,
        interactive: bool = typer.Option(False, "--interactive", "-i", help="Open the dashboard"),
        view: str = typer.Option(None, help="Its first view: board, agents, activity, plan or stats", metavar="NAME"),
        read_only: bool = typer.Option(False, "--read-only", help="Open the dashboard for watching only"),
        version: bool = typer.Option(False, "--version", "-V", help="Show the version"),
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

    app = plain_app(completion=True)
    app.callback(cls=_LazyGroup, help=_HELP, invoke_without_command=True, context_settings=_SETTINGS)(root)
    return _group(app, "", _WRITTEN | dict(launchers))


class _WithManual:
    dotted_name: str
    alias: str | None = None

    def get_help(self, ctx: Any) -> str:
        from tam.cli.manual import help_text

        return help_text(self)


class _Leaf(_WithManual, TyperCommand):
    id_list_options: Sequence[str] = ()

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined = with_ids_joined(args, self.id_list_options)
        if joined == args:
            return super().parse_args(ctx, args)
        try:  # as typed first, because the last number may be the command's own ID
            return super().parse_args(ctx, args)
        except typer.TyperException:
            ctx.params.clear()
            return super().parse_args(ctx, joined)


class _LazyGroup(_WithManual, TyperGroup):
    prefix: str
    written: Mapping[str, str]

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args == ["help"]:
            typer.echo(self.get_help(ctx))
            raise typer.Exit
        return super().resolve_command(ctx, [*args[1:], "--help"] if args[0] == "help" else args)

    def list_commands(self, ctx: Any) -> list[str]:
        names = [*_GROUPS, *(operation.name for operation in all_operations()), *self.written]
        own = (name.removeprefix(self.prefix) for name in names if name.startswith(self.prefix))
        return list(dict.fromkeys(name for name in own if "." not in name))

    def get_command(self, ctx: Any, cmd_name: str) -> Command:
        name = self.prefix + cmd_name
        name = _GROUP_ALIASES.get(name, name)
        if "." in cmd_name:
            return None
        if name in _GROUPS:
            return _subgroup(name, self.written)
        if name in self.written:
            module, _, function = self.written[name].partition(":")
            return _leaf(name, getattr(import_module(module), function))
        operation = find_operation(name) or next(
            (each for each in all_operations() if each.alias == cmd_name and each.name.startswith(self.prefix or " ")),
            None,
        )
        if operation is None:
            self.commands = dict.fromkeys(self.list_commands(ctx), self)  # for typer's "Did you mean"
            if not (self.prefix or ctx.resilient_parsing) and find_operation(f"task.{cmd_name}"):
                self.commands = {}
                ctx.fail(f"No such command {cmd_name!r}. Did you mean 'task {cmd_name}'?")
            return None
        command = _leaf(operation.name, command_of(operation))
        command.alias = operation.alias
        command.id_list_options = [option_of(p) for p in operation.parameters.values() if p.many and p.kind is int]
        return command


def _group(app: typer.Typer, prefix: str, written: Mapping[str, str]) -> Command:
    group: Command = typer.main.get_command(app)
    group.prefix, group.dotted_name, group.written = prefix, prefix.removesuffix("."), written
    group.params += global_options()
    return group


def _subgroup(name: str, written: Mapping[str, str]) -> Command:
    def default_to_list(context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            invoke(context, f"{name}.list", lambda call: call.answer(call.session.call(call.command)), {})

    app = plain_app()
    app.callback(cls=_LazyGroup, help=_GROUPS[name], invoke_without_command=True)(default_to_list)
    group = _group(app, f"{name}.", written)
    group.name, group.alias = name, next(alias for alias, full in _GROUP_ALIASES.items() if full == name)
    return group


def _leaf(name: str, function: Callable[..., None]) -> Command:
    """Give typer the function's parameters, with its context in the place of the invocation."""

    def callback(context: typer.Context, **given: Any) -> None:
        invoke(context, name, function, given)

    first, *rest = inspect.signature(function, eval_str=True).parameters.values()
    context = inspect.Parameter("context", first.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
    callback.__signature__ = inspect.Signature([context, *rest])  # type: ignore[attr-defined]
    operation = None if function.__doc__ else find_operation(name)
    app = plain_app()
    app.command(
        name.rpartition(".")[2],
        cls=_Leaf,
        help=command_of(operation).__doc__ if operation else function.__doc__,
        context_settings=getattr(function, "context_settings", None),
    )(callback)
    command: Command = typer.main.get_command(app)
    command.dotted_name = name
    command.params += global_options()
    return command
