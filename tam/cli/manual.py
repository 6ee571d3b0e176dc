"""A command's manual, read from its declaration. `--help` and the reference page both print it."""

import inspect
import sys
from typing import Any, NamedTuple

from tam.cli.terminal import Lines, Span, painted, screen_width, section, wrapped

Row = tuple[str, str]

# A command that no panel names is listed under "Other commands".
_PANELS = {
    "": {
        "The board": "init task status plan workflow events project",
        "Agents": "setup run mcp brief guide demo",
        "Data and settings": "import export backup doctor config",
    },
    "task.": {
        "Plan": "add list show update edit depend comment del restore",
        "Work": "next claim ack start heartbeat progress done submit release",
        "Lead": "delegate accept reject cancel reopen",
        "Look back": "history events log",
    },
    "project.": {"Commands": "list add current use edit del review"},
}
_METAVARS = {"int": "N", "integer": "N", "float": "N", "path": "PATH", "file": "FILE"}
_WIDEST = 100
_WIDEST_NAME = 28


class Manual(NamedTuple):
    usage: str
    paragraphs: list[str]
    panels: dict[str, list[Row]]
    examples: list[str]
    global_options: list[Row]


def manual_of(command: Any) -> Manual:
    words, _, examples = inspect.cleandoc(command.help or "").partition("\n\nExamples:")
    shown = [parameter for parameter in command.params if not parameter.hidden]
    own = [parameter for parameter in shown if not parameter.rich_help_panel]
    panels = {title: list(map(_command_row, commands)) for title, commands in subcommands(command).items()}
    panels["Arguments"] = [_row(each) for each in own if each.param_type_name == "argument"]
    panels["Options"] = [_row(each) for each in own if each.param_type_name == "option"]
    return Manual(
        usage=usage_of(command),
        paragraphs=[" ".join(paragraph.split()) for paragraph in words.split("\n\n")],
        panels={title: rows for title, rows in panels.items() if rows},
        examples=[line.strip() for line in examples.splitlines() if line.strip()],
        global_options=[*(_row(each) for each in shown if each.rich_help_panel), ("-h, --help", "Show the help")],
    )


def words_of(command: Any) -> str:
    """As it is typed, with no alias: `tam task add`."""
    return f"tam {command.dotted_name.replace('.', ' ')}".strip()


def usage_of(command: Any) -> str:
    arguments = [_row(each)[0] for each in command.params if each.param_type_name == "argument"]
    return " ".join([words_of(command), "[OPTIONS]", *(["[COMMAND]"] if hasattr(command, "prefix") else arguments)])


def subcommands(command: Any) -> dict[str, list[Any]]:
    """By panel, in the order shown."""
    if not hasattr(command, "prefix"):
        return {}
    names = command.list_commands(None)
    panels = {title: listed.split() for title, listed in _PANELS.get(command.prefix, {}).items()}
    panels["Other commands"] = [name for name in names if not any(name in listed for listed in panels.values())]
    return {
        title: [command.get_command(None, name) for name in listed if name in names] for title, listed in panels.items()
    }


def help_text(command: Any) -> str:
    return painted(_help_lines(manual_of(command)), sys.stdout)


def _help_lines(manual: Manual) -> Lines:
    width = min(screen_width() or _WIDEST, _WIDEST)
    yield [Span("Usage: ", "bold"), manual.usage]
    for paragraph in manual.paragraphs:
        yield from ([], *([line] for line in wrapped(paragraph, width)))
    for title, rows in manual.panels.items():
        yield from section(title, _panel(rows, width))
    yield from section("Global options", _panel(manual.global_options, width))
    yield from section("Examples", (["  ", Span(example, "green")] for example in manual.examples))


def _panel(rows: list[Row], width: int) -> Lines:
    names = min(max(len(name) for name, _ in rows), _WIDEST_NAME)
    for name, words in rows:
        lines = list(wrapped(words, width - names - 4))
        if len(name) > names:
            lines.insert(0, "")
        for index, line in enumerate(lines):
            label = "" if index else name
            yield ["  ", Span(label, "cyan"), line and " " * (names + 2 - len(label)) + line]


def _command_row(command: Any) -> Row:
    summary = " ".join(inspect.cleandoc(command.help or "").partition("\n\n")[0].split())
    return ", ".join(filter(None, (command.name, command.alias))), summary


def _row(parameter: Any) -> Row:
    choices = getattr(parameter.type, "choices", ())
    kind = parameter.opts[0].lstrip("-").upper() if choices else _METAVARS.get(parameter.type.name, "TEXT")
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper()
        name = name if parameter.required else f"[{name}]"
    else:
        name = ", ".join(
            [*sorted(parameter.opts, key=lambda option: option.startswith("--")), *parameter.secondary_opts]
        )
        name += "" if parameter.is_flag else f" {parameter.metavar or kind}"
    sentences = [(parameter.help or "").rstrip(".")]
    if choices and not all(choice in sentences[0] + name for choice in choices):
        sentences.append(f"One of {', '.join(choices)}")
    if parameter.default and parameter.show_default:
        sentences.append(f"Default {parameter.default}")
    if parameter.required and parameter.param_type_name == "option":
        sentences.append("Required")
    return name, ". ".join(filter(None, sentences))
