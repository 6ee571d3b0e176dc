"""Lines for people. Text and style travel apart, so no text is ever read as markup or as an escape code."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TextIO

import typer

from tam.cli.inputs import is_terminal
from tam.text import one_line, printable

_PROSE_WIDTH = 100


class Span(NamedTuple):
    text: str
    style: str = ""  # any of `bold`, `dim` and one colour, with spaces between


Line = Sequence[Span | str]
Lines = Iterator[Line]


def spans(line: Line) -> list[Span]:
    """The line's parts, made harmless."""
    parts = [line] if isinstance(line, Span | str) else line
    return [Span(one_line(p)) if isinstance(p, str) else Span(one_line(p.text), p.style) for p in parts]


def screen_width() -> int | None:
    """None in a pipe, where nothing is cut or wrapped."""
    return shutil.get_terminal_size().columns if is_terminal(sys.stdout) else None


def painted(lines: Iterable[Line], stream: TextIO | None) -> str:
    colour = _wants_colour(stream)
    return "\n".join(
        "".join(_paint(style) % text if colour and style and text else text for text, style in spans(line))
        for line in lines
    )


def say(lines: Iterable[Line], *, error: bool = False) -> None:
    if text := painted(lines, sys.stderr if error else sys.stdout):
        typer.echo(text, err=error, color=True)


def wrapped(text: str, width: int | None) -> Iterator[str]:
    """Each line of the text, broken at spaces if it is wider than `width`."""
    for line in printable(text).expandtabs(4).split("\n"):
        if width is None or len(line) <= width:
            yield line
        else:
            import textwrap

            indent = " " * min(len(line) - len(line.lstrip(" -*")), width // 2)  # under a list item's text
            yield from textwrap.wrap(
                line, max(width, 20), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )


def prose(text: str, indent: int = 0) -> Lines:
    """Long text, whole."""
    width = screen_width()
    for line in wrapped(text.strip("\r\n"), width and min(width, _PROSE_WIDTH) - indent):
        yield [" " * indent + line if line else ""]


def section(title: str, lines: Iterable[Line]) -> Lines:
    """A heading and its lines, or nothing if there are none."""
    if body := list(lines):
        yield from ([], [Span(title, "bold")], *body)


def _wants_colour(stream: TextIO | None) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (is_terminal(stream) and os.environ.get("TERM") != "dumb")


@cache
def _paint(style: str) -> str:
    words = set(style.split())
    colour = next(iter(words - {"bold", "dim"}), None)
    return typer.style("%s", fg=colour, bold="bold" in words or None, dim="dim" in words or None)
