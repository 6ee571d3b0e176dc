"""Which commands there are. Finding one imports as little as it can; only help and completion list them all."""

import inspect
from collections.abc import Callable
from importlib import import_module
from keyword import iskeyword

from tam.cli.derive import function_of, help_of, id_list_options
from tam.service import all_operations, find_operation
from tam.service.core.operation import AnyOperation
from tam.service.registry import modules_in

Function = Callable[..., None]

# Any other group is described by its commands.
_GROUPS = {
    "task": ("t", "Add, list, claim and finish tasks. Alone, it lists them."),
    "project": ("p", "Add, list and choose projects. Alone, it lists them."),
}


class Command:
    """A command or a group of them, as declared. The parser, the help and the reference are all built from this."""

    def __init__(
        self,
        name: str,  # with dots, such as `task.add`; empty for `tam` itself
        help: str,
        function: Function | None = None,  # its first parameter is the invocation, and the rest are typer's
        is_group: bool = False,
        aliases: tuple[str, ...] = (),
        id_list_options: tuple[str, ...] = (),
    ) -> None:
        self.name, self.help, self.function, self.is_group = name, help, function, is_group
        self.aliases, self.id_list_options = aliases, id_list_options

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def typed(self) -> str:
        """As it is typed, with no alias: `tam task add`."""
        return f"tam {self.name.replace('.', ' ')}".strip()


class Catalog:
    """The operations, and the commands that have a file of their own."""

    def __init__(self) -> None:
        self._files = dict(modules_in("tam.cli.commands", "tam.launch"))

    def find(self, group: str, word: str) -> Command | None:
        """The command of a group that this word or alias names."""
        if "." in word:
            return None
        name = f"{group}.{word}".lstrip(".")
        name = next((full for full, (alias, _) in _GROUPS.items() if alias == name), name)
        found = (name not in _GROUPS and self._leaf(name)) or self._group(name)
        return found or next((each for each in self.members(group) if word in each.aliases), None)

    def members(self, group: str) -> list[Command]:
        leaves = self._leaves(f"{group}.".lstrip("."))
        groups = filter(None, map(self._group, dict.fromkeys(leaf.name.rpartition(".")[0] for leaf in leaves)))
        return [each for each in (*leaves, *groups) if each.name.rpartition(".")[0] == group]

    def _leaves(self, prefix: str) -> list[Command]:
        written = (file.strip("_").replace("_", ".") for file in self._files)
        names = dict.fromkeys([*(each.name for each in all_operations()), *written])
        return [leaf for name in names if name.startswith(prefix) and (leaf := self._leaf(name))]

    def _group(self, name: str) -> Command | None:
        if name in _GROUPS:
            alias, summary = _GROUPS[name]
            return Command(name, summary, is_group=True, aliases=(alias,))
        if not (own := {leaf.word: leaf for leaf in self._leaves(f"{name}.")}):
            return None
        listing = own.pop("list", None)
        summary = listing.help.partition("\n\n")[0] if listing else ""
        others = f" {'Also' if listing else 'Commands'}: {', '.join(own)}." if own else ""
        return Command(name, (summary + others).strip(), is_group=True)

    def _leaf(self, name: str) -> Command | None:
        written = self._written(name)
        if written and written.__doc__:
            return Command(name, inspect.cleandoc(written.__doc__), written)
        if (operation := find_operation(name)) is None:
            return None
        function = written or function_of(operation)
        return Command(name, help_of(operation), function, False, _aliases(operation), id_list_options(operation))

    def _written(self, name: str) -> Function | None:
        file = name.replace(".", "_") + "_" * iskeyword(name)
        if "_" in name or file not in self._files:
            return None
        function: Function | None = getattr(import_module(self._files[file]), file, None)
        return function


def _aliases(operation: AnyOperation) -> tuple[str, ...]:
    """Its short form, and its tool's word, which an agent that knows the tool will try."""
    own = operation.name.rpartition(".")[2]
    words = (operation.alias, (operation.tool or "").rpartition("_")[2])
    return tuple(word for word in words if word and word != own)
