"""The chart: a panel for each job, and in it a bar for each tracker. It is drawn from the tables beside it."""

from html import escape
from math import log10

from tests.bench.results import number

_WIDTH, _NAMES, _GAP, _ROW, _MARGIN = 920, 124, 22, 24, 20
_LOWEST, _DECADES = 0.01, 6  # of the scale, in milliseconds
_TICKS = {0.1: "0.1 ms", 10: "10 ms", 1000: "1 s"}
_STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #24292f }
.title { font-size: 17px; font-weight: 600 } .heading, .own { font-weight: 600 }
.quiet { font-size: 11px; fill: #656d76 } line { stroke: #e3e6ea }
"""


def chart(panels, names):
    """`panels` is {board size: {job: {tracker: ms or None}}}; the first of the names is tam's."""
    parts = [_text(_MARGIN, 32, "Milliseconds for one call: shorter is faster, on a log scale", "title")]
    top = 52
    for size, jobs in panels.items():
        parts.append(_text(_MARGIN, top + 16, f"{size:,} tasks", "heading"))
        parts += [_text(_MARGIN, top + 43 + row * _ROW, name, "" if row else "own") for row, name in enumerate(names)]
        width = (_WIDTH - _NAMES - _MARGIN + _GAP) / len(jobs) - _GAP
        for column, (job, ms) in enumerate(jobs.items()):
            parts += _panel(_NAMES + column * (width + _GAP), top, width, job, [ms.get(name) for name in names])
        top += 62 + len(names) * _ROW
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}" viewBox="0 0 {_WIDTH} {top}" '
        f'role="img">\n<title>The time of one call in tam and its peers</title>\n<style>{_STYLE}</style>\n'
        f'<rect width="{_WIDTH}" height="{top}" rx="8" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _panel(left, top, width, job, figures):
    def length(ms):
        return max(1.0, (width - 40) * log10(ms / _LOWEST) / _DECADES)  # the rest is for the bar's figure

    first, bottom = top + 26, top + 26 + len(figures) * _ROW
    yield _text(left, top + 16, job, "heading")
    for ms, words in _TICKS.items():
        x = left + length(ms)
        yield f'<line x1="{x:.1f}" y1="{first}" x2="{x:.1f}" y2="{bottom}"/>'
        yield _text(x, bottom + 14, words, "quiet", anchor="middle")
    for row, ms in enumerate(figures):
        y = first + row * _ROW
        if ms is None:
            yield _text(left, y + 17, "–", "quiet")
            continue
        colour = "#aab3bd" if row else "#0b7a6b"
        yield f'<rect x="{left:.1f}" y="{y + 4}" width="{length(ms):.1f}" height="16" rx="2" fill="{colour}"/>'
        yield _text(left + length(ms) + 5, y + 17, number(ms), "" if row else "own")


def _text(x, y, words, style, anchor="start"):
    return f'<text x="{x:.1f}" y="{y}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'
