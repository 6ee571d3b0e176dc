"""The chart: a panel for each job, and in it a bar for each tracker. It is drawn from the tables beside it."""

from html import escape

from tests.bench.results import number

_WIDTH, _NAMES, _GAP, _ROW, _MARGIN = 920, 140, 22, 24, 20
_FIGURE = 46  # room for the number after the longest bar
_LEGEND = "Shorter is faster. Each panel has its own scale. A dash: the tracker has no such call, or was not measured."
_STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #24292f }
.title { font-size: 17px; font-weight: 600 } .heading { font-weight: 600 } .own { font-weight: 600; fill: #0b7a6b }
.quiet { font-size: 12px; fill: #656d76 } line { stroke: #d0d7de }
"""


def chart(panels, names):
    """`panels` is {board size: {job: {tracker: ms or None}}}; the first of the names is tam's."""
    parts = [_text(_MARGIN, 32, "Milliseconds for one call", "title")]
    parts.append(_text(_MARGIN, 52, _LEGEND, "quiet"))
    top = 68
    for size, jobs in panels.items():
        parts.append(_text(_MARGIN, top + 16, f"{size:,} tasks", "heading"))
        parts += [_text(_MARGIN, top + 43 + row * _ROW, name, "" if row else "own") for row, name in enumerate(names)]
        width = (_WIDTH - _NAMES - _MARGIN + _GAP) / len(jobs) - _GAP
        for column, (job, ms) in enumerate(jobs.items()):
            parts += _panel(_NAMES + column * (width + _GAP), top, width, job, [ms.get(name) for name in names])
        top += 46 + len(names) * _ROW
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}" viewBox="0 0 {_WIDTH} {top}" '
        f'role="img">\n<title>The time of one call in tam and its peers</title>\n<style>{_STYLE}</style>\n'
        f'<rect width="{_WIDTH}" height="{top}" rx="8" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _panel(left, top, width, job, figures):
    scale = (width - _FIGURE) / max(filter(None, figures))
    yield _text(left, top + 16, job, "heading")
    yield f'<line x1="{left:.1f}" y1="{top + 26}" x2="{left:.1f}" y2="{top + 26 + len(figures) * _ROW}"/>'
    for row, ms in enumerate(figures):
        y = top + 26 + row * _ROW
        if ms is None:
            yield _text(left + 6, y + 17, "–", "quiet")
            continue
        length, colour = max(1.0, ms * scale), "#aab3bd" if row else "#0b7a6b"
        yield f'<rect x="{left:.1f}" y="{y + 4}" width="{length:.1f}" height="16" fill="{colour}"/>'
        yield _text(left + length + 5, y + 17, number(ms), "" if row else "own")


def _text(x, y, words, style):
    return f'<text x="{x:.1f}" y="{y}" class="{style}">{escape(words)}</text>'
