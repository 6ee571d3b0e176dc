"""The tree of commands. Only the one that is invoked gets built, which keeps every call quick."""

import gc
import inspect
import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, Literal

import typer
from typer.core import TyperGroup

from tam import __version__
from tam.cli.derive import command_of
from tam.cli.invocation import Invocation
from tam.errors import TamError
from tam.service import all_operations, find_operation
from tam.settings import Settings
from tam.table import RIGHTS_OF_ROLE

OpenDashboard = Callable[[Settings, str | None, bool], None]
Command = Any  # typer does not export its base classes

# Commands with code of their own. Every other command is an operation.
_WRITTEN = {
    "plan": "tam.cli.commands.plan:plan",
    "setup": "tam.cli.commands.agents:setup",
    "guide": "tam.cli.commands.agents:guide",
    "run": "tam.cli.commands.agents:run",
    "task.log": "tam.cli.commands.agents:log",
    "import": "tam.cli.commands.exchange:import_",
    "export": "tam.cli.commands.exchange:export",
    "backup": "tam.cli.commands.exchange:backup",
    "doctor": "tam.cli.commands.exchange:doctor",
}
_GROUPS = {
    "task": "Add, list, claim and finish tasks. Alone, it lists them.",
    "project": "Add, list and choose projects. Alone, it lists them.",
}
_GROUP_ALIASES = {"t": "task", "p": "project"}
_HELP = """The terminal task board that people and coding agents share.

On a terminal, plain `tam` opens the dashboard.

Examples:

    tam demo

    tam init && tam task add "Fix login"

    tam task next --claim --agent ada --json
"""
_SETTINGS = {"help_option_names": ["--help", "-h"]}
_OPTIONS = "tam.options"


def run(arguments: Sequence[str], launchers: Mapping[str, str], open_dashboard: OpenDashboard) -> int:
    """Run one command line, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    status = 0
    try:
        root_command(launchers, open_dashboard).main(list(arguments), prog_name="tam", windows_expand_args=False)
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

        if version:
            print(f"tam {__version__}")
            raise typer.Exit
        if context.invoked_subcommand is None:
            if interactive or view or read_only or (os.isatty(0) and os.isatty(1)):
                _invoke(context, "dashboard", dashboard, {})
            else:
                typer.echo(context.get_help())

    app = _app(completion=True)
    app.callback(cls=_LazyGroup, help=_HELP, invoke_without_command=True, context_settings=_SETTINGS)(root)
    return _group(app, "", _WRITTEN | dict(launchers))


class _LazyGroup(TyperGroup):
    prefix: str
    written: Mapping[str, str]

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
            return None
        return _leaf(operation.name, command_of(operation))


def _app(*, completion: bool = False) -> typer.Typer:
    return typer.Typer(add_completion=completion, pretty_exceptions_enable=False, rich_markup_mode="markdown")


def _group(app: typer.Typer, prefix: str, written: Mapping[str, str]) -> Command:
    group: Command = typer.main.get_command(app)
    group.prefix, group.written = prefix, written
    group.params += _global_options()
    return group


def _subgroup(name: str, written: Mapping[str, str]) -> Command:
    def default_to_list(context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            _invoke(context, f"{name}.list", lambda call: call.answer(call.session.call(call.command)), {})

    app = _app()
    app.callback(cls=_LazyGroup, help=_GROUPS[name], invoke_without_command=True)(default_to_list)
    group = _group(app, f"{name}.", written)
    group.name = name
    return group


def _leaf(name: str, function: Callable[..., None]) -> Command:
    """Give typer the function's parameters, with its context in the place of the invocation."""

    def callback(context: typer.Context, **given: Any) -> None:
        _invoke(context, name, function, given)

    first, *rest = inspect.signature(function, eval_str=True).parameters.values()
    context = inspect.Parameter("context", first.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
    callback.__signature__ = inspect.Signature([context, *rest])  # type: ignore[attr-defined]
    operation = None if function.__doc__ else find_operation(name)
    app = _app()
    app.command(
        name.rpartition(".")[2],
        help=command_of(operation).__doc__ if operation else function.__doc__,
        context_settings=getattr(function, "context_settings", None),
    )(callback)
    command: Command = typer.main.get_command(app)
    command.params += _global_options()
    return command


@cache
def _global_options() -> list[Any]:
    """Built once and shared by every level, so that they go before or after any subcommand."""

    def option(name: str, words: str, metavar: str | None = None, **more: Any) -> Any:
        return typer.Option(None, name, help=words, metavar=metavar, rich_help_panel="Global options", **more)

    def options(
        json: bool = option("--json", "One line of JSON, for programs"),
        project: str = option("--project", "The project; else TAM_PROJECT, .tam.toml or the config", "NAME"),
        agent: str = option("--agent", "Act as this agent; else TAM_AGENT", "NAME"),
        role: Literal[tuple(RIGHTS_OF_ROLE)] = option("--role", "Else TAM_ROLE", case_sensitive=False),  # type: ignore[valid-type]
        db: str = option("--db", "A SQLite file or a postgresql:// URL; else TAM_DB or the config", "DB"),
        attempt: int = option("--attempt", "Refuse the write if this attempt is over", "N", min=0),
    ) -> None: ...

    def remember(context: typer.Context, parameter: Any, value: Any) -> None:
        if value is not None:
            context.meta.setdefault(_OPTIONS, {})[parameter.name] = value

    app = _app()
    app.command()(options)
    parameters: list[Any] = typer.main.get_command(app).params
    for parameter in parameters:
        parameter.expose_value, parameter.callback = False, remember
    return parameters


def _invoke(context: typer.Context, name: str, function: Callable[..., None], given: dict[str, Any]) -> None:
    gc.freeze()
    gc.enable()
    invocation = Invocation(name, context.meta.get(_OPTIONS, {}))
    try:
        try:
            function(invocation, **given)
        finally:
            invocation.close()
    except BrokenPipeError:
        return  # the reader has had enough, as `head` does
    except (typer.Exit, typer.Abort, typer.BadParameter):
        raise
    except TamError as error:
        raise typer.Exit(invocation.refuse(error)) from None
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise typer.Exit(invocation.refuse(TamError(f"{where}{error.strerror or error}"))) from None
    except Exception as fault:  # noqa: BLE001 - no input may produce a traceback
        from tam.service.faults import as_internal_error

        raise typer.Exit(invocation.refuse(as_internal_error(fault, vars(invocation).get("settings")))) from None
