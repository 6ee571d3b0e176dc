"""Finding an operation by its name and calling it, as the command line and MCP must. Other code imports it."""

import os
from collections.abc import Iterator
from importlib import import_module
from typing import Never, cast

import tam
from tam.errors import TamError
from tam.service.core.budget import Room
from tam.service.core.operation import DECLARED, AnyOperation, Arguments
from tam.service.core.session import Session
from tam.text import to_json

_PACKAGES = ("tam.service.operations", "tam.exchange.operations")
# These two only shorten the search, so that an everyday command imports little. Any file is found without them.
_MOST_USED = ("lifecycle", "tasks", "queue", "listing", "status", "timeline", "projects", "review")
_EVERYDAY = {
    "task.add": "tasks",
    "task.show": "tasks",
    "task.next": "queue",
    "task.list": "listing",
    "status": "status",
}


def _modules() -> Iterator[str]:
    yield from (f"{_PACKAGES[0]}.{name}" for name in _MOST_USED)
    yield from (module for _, module in modules_in(*_PACKAGES))


def modules_in(*packages: str) -> Iterator[tuple[str, str]]:
    """The short and the full name of each public module in these packages of tam. Nothing is imported."""
    for package in packages:
        for file in sorted(os.listdir(os.path.join(*tam.__path__, *package.split(".")[1:]))):
            if file.endswith(".py") and not file.startswith(("_", ".")):
                yield file[:-3], f"{package}.{file[:-3]}"


def find_operation(name: str) -> AnyOperation | None:
    if name in _EVERYDAY:
        import_module(f"{_PACKAGES[0]}.{_EVERYDAY[name]}")
    for module in _modules():
        if name in DECLARED:
            break
        import_module(module)
    return DECLARED.get(name)


def all_operations() -> list[AnyOperation]:
    """Every operation, in a fixed order: by file, then as declared."""
    order = {import_module(module).__name__: place for place, module in enumerate(dict.fromkeys(_modules()))}
    return sorted(DECLARED.values(), key=lambda found: order.get(found.function.__module__, len(order)))


def call(session: Session, operation: AnyOperation, arguments: Arguments) -> object:
    """Run an operation. If the engine refuses it, the error's `next` says what the caller can do instead."""
    try:
        return operation.run(session, arguments)
    except TamError as error:
        if "allowed" in error.details:
            from tam.service.advice import next_after_refusal

            error.details["next"] = next_after_refusal(session, error)
        raise


def call_as_tool(
    session: Session, operation: AnyOperation, arguments: Arguments, frame_bytes: int
) -> tuple[object, tuple[str, ...]]:
    """An operation's reply, and the texts to send for it, which are trimmed unless the caller set `limit`.

    `frame_bytes` surround the text.
    """
    trimming = operation.trimming
    if "limit" in arguments:
        data = call(session, operation, arguments)
        return data, (to_json(data),)
    data = call(session, operation, trimming.narrow(arguments) if trimming.narrow else arguments)
    room = Room(trimming.most_bytes - frame_bytes, session, arguments)
    text = to_json(trimming.tidy(cast(Never, data), room) if trimming.tidy else data)
    if room.holds(text):
        return data, (text,)
    fitted = trimming.fit(cast(Never, data), room)
    return data, tuple(map(to_json, fitted if isinstance(fitted, tuple) else (fitted,)))
