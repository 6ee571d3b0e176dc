"""A command line that could not be parsed. The message quotes what was typed, which may be anything."""

import re
from contextlib import suppress
from typing import Any

from tam.cli.manual import usage_of, words_of
from tam.cli.terminal import Line, Span, say
from tam.settings import redacted

_LONGEST = 400


def report_misuse(error: Any) -> int:
    """Explain on stderr, with no envelope. Returns the exit code."""
    message = re.sub(r"(?is)(password\s*=).*", r"\1***", redacted(error.format_message()))
    if len(message) > _LONGEST:
        message = f"{message[: _LONGEST // 2]}…{message[-_LONGEST // 2 :]}"
    lines: list[Line] = [[Span("error: ", "bold red"), " ".join(message.split())]]
    if "No such option" in message:
        lines.append([Span("hint: ", "bold"), "text that starts with a dash goes after --"])
    if context := getattr(error, "ctx", None):
        lines.append([Span("usage: ", "bold"), usage_of(context.command)])
        lines.append([Span("help: ", "bold"), f"{words_of(context.command)} --help"])
    with suppress(OSError):
        say(lines, error=True)
    return int(error.exit_code)
