"""What surrounds every command: the global options, and turning any failure into a message and an exit code."""

import gc
from collections.abc import Callable, Mapping
from functools import cache, partial

import typer
from typer.core import TyperCommand

from tam.cli.invocation import GlobalOptions, Invocation
from tam.errors import TamError
from tam.rules import Role

_OPTIONS = "tam.options"
_OBJECTS_A_COLLECTION = 10_000  # most commands end before they have made so many


def plain_app(name: str | None = None, *, completion: bool = False) -> typer.Typer:
    return typer.Typer(name=name, add_completion=completion, pretty_exceptions_enable=False, rich_markup_mode=None)


def _remember(context: typer.Context, parameter: typer.CallbackParam, value: object) -> None:
    if value is not None and value is not False:
        context.meta.setdefault(_OPTIONS, {})[parameter.name] = value


_option = partial(typer.Option, callback=_remember, expose_value=False, case_sensitive=False)


def global_options(
    json: bool = _option(False, "--json", help="One line of JSON, for programs"),
    project: str = _option(
        None, "--project", help="The project; else TAM_PROJECT, .tam.toml or the config", metavar="NAME"
    ),
    agent: str = _option(None, "--agent", help="Act as this agent; else TAM_AGENT", metavar="NAME"),
    role: Role = _option(None, "--role", help="Act in this role; else TAM_ROLE", metavar="ROLE"),  # noqa: B008
    db: str = _option(
        None, "--db", help="A SQLite file or a postgresql:// URL; else TAM_DB or the config", metavar="DB"
    ),
    attempt: int = _option(None, help="Refuse the write if this attempt is over", metavar="N", min=0),
) -> None:
    """Declares the options that go before or after any subcommand."""


@cache
def global_command() -> TyperCommand:
    app = plain_app()
    app.command()(global_options)
    command = typer.main.get_command(app)
    assert isinstance(command, TyperCommand)
    return command


def given_options(context: typer.Context) -> GlobalOptions:
    """The global options that were typed, at any level."""
    options: GlobalOptions = context.meta.get(_OPTIONS, {})
    return options


def invoke(context: typer.Context, name: str, function: Callable[..., None], given: Mapping[str, object]) -> None:
    """Run a command's function, and report however it fails."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    gc.enable()
    invocation = Invocation(name, given_options(context))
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
        from tam.service.core.faults import as_internal_error

        raise typer.Exit(invocation.refuse(as_internal_error(fault, vars(invocation).get("settings")))) from None
