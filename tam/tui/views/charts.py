"""Charts over time, drawn in eighths of a cell."""

import time
from collections.abc import Sequence

from tam.tui.lines import Line, merged

_RISING = " ▁▂▃▄▅▆▇█"


def bars(values: Sequence[int], start: int, end: int, width: int, height: int) -> tuple[list[Line], int]:
    """Bars of one width, and the seconds that each covers. Neighbours are added up where there is little room."""
    cells = max(1, width - len(f"{_ceiling(sum(values)):,}") - 1)
    sizes = [size for size in range(1, len(values) + 1) if len(values) % size == 0]
    size = next((size for size in sizes if cells * size // len(values) >= 3), len(values))
    sums = [sum(values[first : first + size]) for first in range(0, len(values), size)]
    each = max(1, cells // len(sums))
    columns = [total if cell or each == 1 else 0 for total in sums for cell in range(each)]
    return _chart(columns, start, end, height, "green", "green"), (end - start) // len(sums)


def area(values: Sequence[int], start: int, end: int, width: int, height: int) -> list[Line]:
    cells = max(1, width - len(f"{_ceiling(max(values)):,}") - 1)
    columns = [values[((cell + 1) * len(values) - 1) // cells] for cell in range(cells)]
    return _chart(columns, start, end, height, "accent", "shade")


def _ceiling(highest: int) -> int:
    """A round and even number, so that the middle of the axis is whole."""
    step = max(2, 10 ** (len(str(highest)) - 1) // 5 * 2)
    return max(4, -(-highest // step) * step)


def _chart(columns: Sequence[int], start: int, end: int, height: int, edge: str, fill: str) -> list[Line]:
    top, rows = _ceiling(max(columns)), height - 1
    margin = len(f"{top:,}")
    eighths = [max(round(value * rows * 8 / top), value > 0) for value in columns]
    labels = {0: "0", rows - 1: f"{top:,}"} | ({(rows - 1) // 2: f"{top // 2:,}"} if rows >= 7 else {})
    lines: list[Line] = []
    for row in range(rows - 1, -1, -1):
        levels = (level - row * 8 for level in eighths)
        cells = merged((_RISING[max(0, min(8, level))], fill if level > 11 else edge) for level in levels)
        lines.append(((labels.get(row, "").rjust(margin), "muted"), ("┤" if row in labels else "│", "line"), *cells))
    return [*lines, ((" " * (margin + 1), ""), *axis(start, end, len(columns)))]


def axis(start: float, end: float, width: int) -> Line:
    """Times along the bottom of a chart that ends now."""
    seconds = end - start
    pattern = "%H:%M:%S" if seconds < 600 else "%H:%M" if seconds < 2 * 86_400 else "%b %d"
    parts = max(1, min(6, width // 16))
    text = ""
    for part in range(parts):
        moment = time.localtime(start + seconds * part / parts)
        text = text.ljust(part * width // parts) + time.strftime(f"╵{pattern}", moment)
    return ((text.ljust(width - 4) + "now╵", "muted"),)
