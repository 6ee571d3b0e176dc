"""Aligned columns. rich measures the characters; its Table would take longer than the rest of a command."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from tam.cli.terminal import Line, Lines, Span, screen_width, spans

_GAP = 2


class Column(NamedTuple):
    heading: str = ""
    right: bool = False
    least: int | None = None  # how narrow a small screen may cut it; None is never cut


def table(columns: Sequence[Column], rows: Iterable[Sequence[Line]], indent: int = 0) -> Lines:
    """A line for each row. A column that is empty in every row is left out."""
    cells = [[spans(cell) for cell in row] for row in rows]
    used = [index for index in range(len(columns)) if any(text for row in cells for text, _ in row[index])]
    if used and any(column.heading for column in columns):
        cells.insert(0, [[Span(column.heading, "dim")] for column in columns])
    columns, cells = [columns[index] for index in used], [[row[index] for index in used] for row in cells]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    if room := screen_width():
        _narrow(widths, columns, room - indent - _GAP * (len(columns) - 1))
    for row in cells:
        line, owed = [], indent  # spaces are written only once something follows them
        for cell, column, width in zip(row, columns, widths, strict=True):
            cell = cut(cell, width)
            spare = width - width_of(cell)
            if spare < width:
                line += [Span(" " * (owed + spare * column.right)), *cell]
                owed = _GAP + spare * (not column.right)
            else:
                owed += width + _GAP
        yield line


def pairs(rows: Iterable[tuple[str, Line | None]], indent: int = 0) -> Lines:
    """Labels and their values. A row with no value is left out."""
    return table((Column(), Column()), ((Span(label, "dim"), value) for label, value in rows if value), indent)


def cut(cell: list[Span], width: int) -> list[Span]:
    if width_of(cell) <= width:
        return cell
    kept: list[Span] = []
    for text, style in cell:
        if cell_len(text) >= width:
            return [*kept, Span(set_cell_size(text, max(0, width - 1)).rstrip() + "…", style)]
        kept.append(Span(text, style))
        width -= cell_len(text)
    return kept


def width_of(cell: list[Span]) -> int:
    return sum(cell_len(text) for text, _ in cell)


def _narrow(widths: list[int], columns: Sequence[Column], room: int) -> None:
    """Take each cell from the column that is the furthest above its least, in proportion."""
    leasts = {index: column.least for index, column in enumerate(columns) if column.least}
    for index, least in leasts.items():
        widths[index] = min(widths[index], max(room, least))
    while leasts and sum(widths) > room:
        widest = max(leasts, key=lambda index: widths[index] / leasts[index])
        if widths[widest] <= leasts[widest]:
            return
        widths[widest] -= 1
