"""Laying text out in cells. A line is spans of (text, tone), so no text is ever read as markup."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from rich.cells import cell_len, chop_cells, set_cell_size

from tam.text import clip, one_line, printable

Span = tuple[str, str]
Line = tuple[Span, ...]
BLANK: Line = ()
GAP: Span = (" ", "")

_MOST_WRAPPED = 20_000  # characters


def width_of(spans: Iterable[Span]) -> int:
    return sum(cell_len(one_line(text)) for text, _ in spans)


def fit(spans: Iterable[Span], width: int, under: str = "", *, pad: bool = True) -> Line:
    """Exactly `width` cells, with nothing that a terminal obeys. `under` is a tone beneath each span's own."""
    line: list[Span] = []
    for text, tone in spans:
        if width <= 0:
            break
        text = one_line(text[: width * 12])  # one cell may take many code points
        size = cell_len(text)
        if size > width:
            text, size = (set_cell_size(text, width - 1) + "…" if text.strip() else " " * width), width
        line.append((text, f"{under} {tone}" if under else tone))
        width -= size
    return (*line, (" " * width, under)) if pad and width > 0 else tuple(line)


def spread(left: Iterable[Span], right: Iterable[Span], width: int, fill: Span = GAP) -> Line:
    """`left`, then `right` against the far edge. The left is cut first."""
    end = fit(right, width, pad=False)
    start = fit(left, width - width_of(end), pad=False)
    return (*start, (fill[0] * (width - width_of(start) - width_of(end)), fill[1]), *end)


def joined(parts: Iterable[Sequence[Span]], separator: Span = GAP) -> Line:
    return tuple(chain.from_iterable((separator, *part) for part in parts if part))[1:]


def first_that_fits(width: int, *choices: Line) -> Line:
    return next((choice for choice in choices if width_of(choice) <= width), choices[-1])


def wrap(text: str, width: int, tone: str = "", most: int = _MOST_WRAPPED) -> list[Line]:
    """At most `most` lines, broken between words."""
    width = max(2, width)
    rows = _wrapped(clip(text, min(_MOST_WRAPPED, (most + 1) * width * 4)), width)
    if len(rows) > most:
        rows = (*rows[: most - 1], set_cell_size(f"{rows[most - 1]} {rows[most]}", width - 1).rstrip() + "…")
    return [((row, tone),) for row in rows]


@lru_cache(maxsize=256)
def _wrapped(text: str, width: int) -> tuple[str, ...]:
    rows = []
    for paragraph in printable(text).expandtabs(4).split("\n"):
        row: str | None = None
        for word in paragraph.split(" "):
            if row is not None and cell_len(longer := f"{row} {word}") <= width:
                row = longer
                continue
            rows += [row] if row else []
            *whole, row = chop_cells(word, width) or [""]
            rows += whole
        rows.append(row or "")
    return tuple(rows)


def indented(lines: Iterable[Line], *prefix: Span) -> list[Line]:
    return [(*prefix, *line) for line in lines]


def meter(share: float, width: int, tone: str) -> Line:
    """Heavy for the share and light for the rest, so that it reads without colour."""
    filled = min(width, max(round(share * width), int(share > 0)))
    return (("━" * filled, tone), ("─" * (width - filled), "line"))


def rule(left: Line, width: int, right: Line = BLANK, fill: Span = ("─", "line")) -> Line:
    """A horizontal line with a label at either end. The right one goes if there is no room for it."""
    left, right = (*left, GAP) if left else left, (GAP, *right) if right else right
    return spread(left, right if width_of(left) + width_of(right) <= width else BLANK, width, fill)


def framed(
    body: Iterable[Line],
    width: int,
    tone: str = "line",
    *,
    top: tuple[Line, Line] = (BLANK, BLANK),
    bottom: tuple[Line, Line] = (BLANK, BLANK),
    heavy: bool = False,
) -> list[Line]:
    """A box with labels in its corners. Its body is `inside(width)` cells wide."""
    across, side, *corners = list("━┃┏┓┗┛" if heavy else "─│╭╮╰╯")
    margin = " " * ((width - inside(width)) // 2 - 1)

    def edge(labels: tuple[Line, Line], first: str, last: str) -> Line:
        left, right = labels
        middle = rule((GAP, *left) if left else left, width - 2, (*right, GAP) if right else right, (across, tone))
        return ((first, tone), *middle, (last, tone))

    rows = [((side + margin, tone), *fit(line, inside(width)), (margin + side, tone)) for line in body]
    return [edge(top, *corners[:2]), *rows, edge(bottom, *corners[2:])]


def inside(width: int) -> int:
    return width - (4 if width >= 23 else 2)


def sized(lines: Sequence[Line], height: int, blank: Line = BLANK) -> list[Line]:
    return [*lines[: max(0, height)], *[blank] * (height - len(lines))]


def beside(*blocks: Sequence[Line]) -> list[Line]:
    """Blocks of one height, whose lines each fill their block's width."""
    return [tuple(chain.from_iterable(row)) for row in zip(*blocks, strict=True)]


def shares(total: int, parts: int) -> list[int]:
    return [total // parts + (place < total % parts) for place in range(parts)]


def centred(lines: Sequence[Line], width: int, height: int) -> list[Line]:
    margin = " " * max(0, (width - max(map(width_of, lines), default=0)) // 2)
    return [BLANK] * max(0, (height - len(lines)) * 2 // 5) + indented(lines, (margin, ""))
