"""Declaring an operation: a typed function from which a command, a tool and their reference all derive."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Concatenate, Generic, Literal, Never, ParamSpec, TypedDict, TypeVar, Unpack, cast

from tam.errors import Invalid
from tam.service.core.arguments import TaskId
from tam.service.core.budget import REPLY_BYTES, Room, cut_evenly
from tam.service.core.parameter import Parameter, parameter_of
from tam.service.core.session import Session
from tam.settings import is_postgres
from tam.text import to_json

Arguments = Mapping[str, object]
Given = ParamSpec("Given")
Reply_co = TypeVar("Reply_co", covariant=True)
Reply = TypeVar("Reply")


class Trimming:
    """How a tool's reply is kept within an agent's budget. `Never` stands for the operation's own reply."""

    def __init__(
        self,
        fit: Callable[[Never, Room], object] = cut_evenly,  # for a reply that is too long; a tuple is several texts
        tidy: Callable[[Never, Room], object] | None = None,  # for every reply, before it is measured
        narrow: Callable[[Arguments], Arguments] | None = None,  # the arguments that read little more than is sent
        most_bytes: int = REPLY_BYTES,
    ) -> None:
        self.fit, self.tidy, self.narrow, self.most_bytes = fit, tidy, narrow, most_bytes


class Facts(TypedDict, total=False):
    """What an operation may declare beside its name and effect. `Operation` says what each means."""

    examples: tuple[str, ...]
    alias: str
    says: str
    many: bool
    stream: Callable[..., Iterator[object]]
    tool: str
    leader_tool: bool
    explains: tuple[str, ...]
    context: tuple[Literal["project", "agent", "attempt"], ...]
    lease: Literal["takes", "renews", "ignores"]
    found: Callable[[Never], object]
    trimming: Trimming


class Operation(Generic[Given, Reply_co]):
    """A function that checks its arguments when called, and describes itself to the front ends.

    `name` is the command, with dots. The docstring's first paragraph is the summary, and a tool's description.
    """

    def __init__(
        self,
        function: Callable[Concatenate[Session, Given], Reply_co],
        name: str,
        effect: Literal["read", "write", "destroy"],
        facts: Facts,
    ) -> None:
        self.function: Callable[..., Reply_co] = function
        self.name = name
        self.effect = effect
        self.examples = facts.get("examples", ())
        self.alias = facts.get("alias")
        self.says = facts.get("says")  # how a person is told that it was done: "Claimed"
        self.many = facts.get("many", False)  # the command takes several task ids, all or none
        self.stream = facts.get("stream")  # the same arguments, as an endless feed, for `--follow`
        self.tool = facts.get("tool")
        self.leader_tool = facts.get("leader_tool", False)  # listed over MCP only for a leader
        # Every agent pays for the tool list in every conversation, so a schema says little unless asked to.
        self.explains = facts.get("explains", ())  # the parameters whose help it carries
        self.context = facts.get("context", ("project",) if self.leader_tool else ("project", "agent"))
        self.lease = facts.get("lease")  # by default, a write is fenced by the caller's claim, and may end it
        self.trimming = facts.get("trimming", Trimming())
        self._found = facts.get("found")

    def __call__(self, session: Session, /, *values: Given.args, **named: Given.kwargs) -> Reply_co:
        return self.run(session, self._by_name(values, named))

    def run(self, session: Session, arguments: Arguments) -> Reply_co:
        """Call it with arguments from outside the program."""
        return self.function(session, **self.checked(arguments))

    @property
    def help(self) -> str:
        return inspect.cleandoc(self.function.__doc__ or "")

    @property
    def summary(self) -> str:
        return self.help.partition("\n\n")[0].replace("\n", " ")

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        _session, *declared = inspect.signature(self.function).parameters.values()
        return {parameter.name: parameter_of(parameter) for parameter in declared}

    @cached_property
    def task_parameter(self) -> str | None:
        """The parameter that names the task which it acts on, if it acts on one."""
        return next((name for name, hint in self.function.__annotations__.items() if hint is TaskId), None)

    def checked(self, arguments: Arguments) -> dict[str, object]:
        """The arguments with their declared types and limits. None means absent."""
        for name in arguments.keys() - self.parameters.keys():
            raise Invalid(f"unknown argument '{name[:100]}'; {self.name} takes: {', '.join(self.parameters)}")
        values = {}
        for name, parameter in self.parameters.items():
            if arguments.get(name) is not None:
                values[name] = parameter.checked(arguments[name])
            elif parameter.required:
                raise Invalid(
                    f"{name} cannot be empty; it is required" if parameter.kind is str else f"{name} is required"
                )
        return values

    def found(self, reply: object) -> bool:
        """Whether this reply has what its `wait` argument would wait for."""
        return self._found is None or bool(self._found(cast(Never, reply)))

    def as_advice(self, session: Session, /, *values: Given.args, **named: Given.kwargs) -> str:
        """This call, worded for the caller to run as it stands: a tool call over MCP, else a command."""
        import shlex

        arguments, settings, caller = self._by_name(values, named), session.settings, session.caller
        context = {"agent": caller.agent} if caller.agent else {}
        if session.project_name and (
            settings.sources["project"] == "--project" or session.project_name != settings.project
        ):
            context["project"] = session.project_name
        if session.over_mcp:
            return f"{self.tool} {to_json({**arguments, **context})}"
        words = ["tam", *self.name.split(".")]
        for key, value in arguments.items():
            arg = self.parameters[key].arg
            words += [] if arg.positional else [arg.option or f"--{key}"]
            words += [] if value is True else [str(value)]
        if settings.sources["role"] == "--role":
            context["role"] = caller.role
        if settings.sources["db"] == "--db" and not is_postgres(settings.database):
            context["db"] = settings.database
        return shlex.join(words + [word for key, value in context.items() for word in (f"--{key}", value)])

    def _by_name(self, values: tuple[object, ...], named: Arguments) -> Arguments:
        return {**dict(zip(self.parameters, values, strict=False)), **named}


AnyOperation = Operation[..., object]
DECLARED: dict[str, AnyOperation] = {}


def operation(
    name: str, *, effect: Literal["read", "write", "destroy"], **facts: Unpack[Facts]
) -> Callable[[Callable[Concatenate[Session, Given], Reply]], Operation[Given, Reply]]:
    """Declare a function as an operation. Each parameter after the session is `Annotated` with an `Arg`."""

    def declare(function: Callable[Concatenate[Session, Given], Reply]) -> Operation[Given, Reply]:
        DECLARED[name] = declared = Operation(function, name, effect, facts)
        return declared

    return declare
