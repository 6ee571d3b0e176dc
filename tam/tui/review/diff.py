"""A diff as a paged list of rows. Files are read, and rows are highlighted, only when they come near the screen."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from tam.git.diffs import Change
from tam.service.queries.dashboard.window import Edge, Window, around
from tam.tui.lines import Line

RowKey = tuple[int, int]  # the file's number, and the row's within it
Kind = Literal["file", "hunk", "note", "+", "-", " "]

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_NOTES = ("old mode", "new mode", "rename from", "similarity", "Binary files", "\\", "[The patch")
_BINARY = "A binary file, or one too large to show"
_KINDS: dict[str, Kind] = {"+": "+", "-": "-", " ": " "}
_BLOCK = 80  # rows that are highlighted together
_FILES_KEPT = 64


class Row(NamedTuple):
    file: int  # its number in the diff
    kind: Kind
    text: str
    old: int = 0  # its line's number on each side; 0 on a side that lacks it
    new: int = 0
    spans: Line = ()  # the text, once it is highlighted


def _parse(number: int, path: str, patch: str) -> list[Row]:
    """Turn one file's unified diff into rows: a heading, the hunks, and a gap."""
    rows, in_hunk, old, new = [Row(number, "file", path)], False, 0, 0
    for line in patch.split("\n"):
        if in_hunk and (kind := _KINDS.get(line[:1])):
            rows.append(Row(number, kind, line[1:], 0 if kind == "+" else old, 0 if kind == "-" else new))
            old, new = old + (kind != "+"), new + (kind != "-")
        elif hunk := _HUNK.match(line):
            in_hunk, old, new = True, int(hunk[1]), int(hunk[2])
            rows.append(Row(number, "hunk", line, old, new))
        elif line.startswith(_NOTES):
            rows.append(Row(number, "note", _BINARY if line.startswith("Binary") else line))
        elif line.startswith("diff "):
            in_hunk = False
    return [*rows, Row(number, "note", "")]


class Diff:
    """Reads a change for one reader's thread."""

    def __init__(self, change: Change, since_review: bool = False) -> None:
        self.change, self.files, self.since_review = change, change.files(), since_review
        self._rows = lru_cache(_FILES_KEPT)(self._parsed)
        self._block = lru_cache(_FILES_KEPT)(self._highlighted)

    def read(self, anchor: RowKey | Edge, reach: int, *, highlight: bool) -> Window[RowKey, Row]:
        def load(keys: list[RowKey]) -> list[Row]:
            if highlight:
                return [self._block(file, row // _BLOCK)[row % _BLOCK] for file, row in keys]
            return [self._rows(file)[row] for file, row in keys]

        return around(lambda key, forward, limit: list(islice(self._walk(key, forward), limit)), anchor, reach, load)

    def next_hunk(self, key: RowKey, forward: bool) -> RowKey:
        """Find the hunk after or before a row, or give the row if there is none."""
        hunks = ((file, row) for file, row in self._walk(key, forward) if self._rows(file)[row].kind == "hunk")
        return next((each for each in hunks if each != key), key)

    def _walk(self, key: RowKey | None, forward: bool) -> Iterator[RowKey]:
        first = key[0] if key else 0 if forward else len(self.files) - 1
        for file in range(first, len(self.files)) if forward else range(first, -1, -1):
            start = key[1] if key and file == first else None
            if forward:
                yield from ((file, row) for row in range(start or 0, len(self._rows(file))))
            else:
                yield from ((file, row) for row in reversed(range(len(self._rows(file)) if start is None else start)))

    def _parsed(self, number: int) -> list[Row]:
        return _parse(number, self.files[number].path, self.change.patch(self.files[number]))

    def _highlighted(self, file: int, block: int) -> Sequence[Row]:
        from tam.tui.review.syntax import highlighted

        rows = self._rows(file)[block * _BLOCK : (block + 1) * _BLOCK]
        hunks: list[list[int]] = [[]]
        for number, row in enumerate(rows):
            hunks[-1].append(number) if row.kind in _KINDS else hunks.append([])
        for hunk in hunks:
            for own, other in (("-", "+"), ("+", "-")):  # each side is a text of its own
                side = [number for number in hunk if rows[number].kind != other]
                if own == "+" or any(rows[number].kind == own for number in side):
                    lines = highlighted(self.files[file].path, [rows[number].text for number in side])
                    for number, spans in zip(side, lines, strict=True):
                        rows[number] = rows[number]._replace(spans=spans)
        return rows
