"""Laying text out in cells. A line is a tuple of spans, so no text is ever read as markup."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import cast

from rich.cells import cell_len, chop_cells, set_cell_size

from tam.text import clip, one_line, printable

Span = tuple[str, str] | tuple[str, str, str]  # text, tone, and perhaps the Textual action that a click runs
Line = tuple[Span, ...]
BLANK: Line = ()
GAP: Span = (" ", "")
WIDE_GAP: Span = ("  ", "")

_MOST_WRAPPED = 20_000  # characters


def said(text: str | None, tone: str = "") -> Line:
    """Make a line of one text. With no text it is empty, so that `joined` and `flowed` leave it out."""
    return ((text, tone),) if text else BLANK


def width_of(spans: Iterable[Span]) -> int:
    return sum(_shown(span[0])[1] for span in spans)


def _shown(text: str) -> tuple[str, int]:
    """Give the text as it is shown on a line, and its width."""
    if not text.isprintable():
        text = one_line(text)
    return text, len(text) if text.isascii() else cell_len(text)


def fit(spans: Iterable[Span], width: int, under: str = "", *, pad: bool = True) -> Line:
    """Cut or pad to `width` cells, with nothing that a terminal obeys. Every line is shown by way of this.

    `under` is a tone beneath each span's own.
    """
    line: list[Span] = []
    for text, tone, *action in spans:
        if width <= 0:
            break
        text, size = _shown(text[: width * 12])  # one cell may take many code points
        if size > width:
            text, size = (set_cell_size(text, width - 1) + "…" if text.strip() else " " * width), width
        tone = f"{under} {tone}" if under else tone
        line.append((text, tone, action[0]) if action else (text, tone))
        width -= size
    return (*line, (" " * width, under)) if pad and width > 0 else tuple(line)


def spread(left: Iterable[Span], right: Iterable[Span], width: int, fill: Span = GAP) -> Line:
    """Put `left` and `right` at the two ends of a line. The left is cut first."""
    end = fit(right, width, pad=False)
    start = fit(left, width - width_of(end), pad=False)
    return (*start, (fill[0] * (width - width_of(start) - width_of(end)), fill[1]), *end)


def joined(parts: Iterable[Sequence[Span]], separator: Span = GAP) -> Line:
    return tuple(chain.from_iterable((separator, *part) for part in parts if part))[1:]


def merged(cells: Iterable[Span]) -> Line:
    """Join neighbouring cells that differ only in their text."""
    runs = groupby(cells, lambda cell: cell[1:])
    return tuple(cast(Span, ("".join(cell[0] for cell in run), *look)) for look, run in runs)


def flowed(parts: Iterable[Line], width: int, separator: Span) -> list[Line]:
    """Join parts into as few lines as they fit in, never breaking one."""
    lines: list[Line] = []
    for part in filter(None, parts):
        if lines and width_of(longer := (*lines[-1], separator, *part)) <= width:
            lines[-1] = longer
        else:
            lines.append(part)
    return lines


def first_that_fits(width: int, *choices: Line) -> Line:
    return next((choice for choice in choices if width_of(choice) <= width), choices[-1])


def hint(key: str, words: str, action: str) -> Line:
    """Show a key and what it does, which a click does too."""
    return ((key, "bold accent", action), (f" {words}", "muted", action))


def hints_that_fit(hints: Iterable[Line], width: int) -> Line:
    kept, gap = [], len(WIDE_GAP[0])
    for each in filter(None, hints):
        if (size := width_of(each)) <= width:
            kept.append(each)
            width -= size + gap
    return joined(kept, WIDE_GAP)


def wrap(text: str, width: int, tone: str = "", most: int = _MOST_WRAPPED) -> list[Line]:
    """Break text between words into at most `most` lines."""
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


def inset(margin: Span, text: str, width: int, tone: str = "", most: int = _MOST_WRAPPED) -> list[Line]:
    """Wrap text behind a margin."""
    return indented(wrap(text, width - len(margin[0]), tone, most), margin)


def meter(share: float, width: int, tone: str) -> Line:
    """Draw a bar, heavy for the share and light for the rest, so that it reads without colour."""
    filled = min(width, max(round(share * width), int(share > 0)))
    return (("━" * filled, tone), ("─" * (width - filled), "line"))


def rule(left: Line, width: int, right: Line = BLANK) -> Line:
    """Draw a horizontal line with a label at either end. The right one goes if there is no room for it."""
    left, right = (*left, GAP) if left else left, (GAP, *right) if right else right
    return spread(left, right if width_of(left) + width_of(right) <= width else BLANK, width, ("─", "line"))


def framed(
    body: Iterable[Line], width: int, top: Line = BLANK, aside: str = "", *, legend: Line = BLANK, arrows: Line = BLANK
) -> list[Line]:
    """Draw a box with labels in its four corners. Its body is `inside(width)` cells wide."""
    margin = " " * ((width - inside(width)) // 2 - 1)

    def edge(first: str, left: Line, right: Line, last: str) -> Line:
        return ((first, "line"), *rule(left and (GAP, *left), width - 2, right and (*right, GAP)), (last, "line"))

    rows = [((f"│{margin}", "line"), *fit(line, inside(width)), (f"{margin}│", "line")) for line in body]
    return [edge("╭", top, said(aside, "muted"), "╮"), *rows, edge("╰", legend, arrows, "╯")]


def inside(width: int) -> int:
    return width - (4 if width >= 23 else 2)


def sized(lines: Sequence[Line], height: int, blank: Line = BLANK) -> list[Line]:
    return [*lines[: max(0, height)], *[blank] * (height - len(lines))]


def beside(*blocks: Sequence[Line]) -> list[Line]:
    """Join blocks side by side. They have one height, and each line fills its block's width."""
    return [tuple(chain.from_iterable(row)) for row in zip(*blocks, strict=True)]


def shares(total: int, parts: int) -> list[int]:
    return [total // parts + (place < total % parts) for place in range(parts)]


def centred(lines: Sequence[Line], width: int, height: int) -> list[Line]:
    margin = " " * max(0, (width - max(map(width_of, lines), default=0)) // 2)
    return [BLANK] * max(0, (height - len(lines)) * 2 // 5) + indented(lines, (margin, ""))
