"""Putting results into docs/performance.md. Only what stands between a pair of markers is rewritten."""

import os
import platform
import re
import sqlite3
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil

from tests.bench import SECTIONS
from tests.bench.chart import chart
from tests.bench.commands import NAMES
from tests.bench.harness import ROOT
from tests.bench.results import Row, Table, markdown

PAGE = ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
_CHARTED = {
    "commands": {"add": "Add (command)", "next": "Next (command)"},
    "calls": {"get, ms": "Get (MCP)", "update, ms": "Update (MCP)"},
}
_LAST_HEADING = "## Running the benchmark"


def write_page(bench, found):
    """`found` is {section: its results}. The blocks of sections that did not run stay as they are."""
    text = PAGE.read_text(encoding="utf-8")
    for name, results in found.items():
        section = import_module(f"tests.bench.{name}")
        blocks = (f"## {section.TITLE}", getattr(section, "ABOUT", ""), markdown(results))
        text = _with_block(text, name, "\n\n".join(filter(None, blocks)))
    if _CHARTED.keys() <= found.keys():
        CHART.write_text(chart(_panels(found), NAMES), encoding="utf-8")
        text = _with_block(text, "hardware", _hardware(bench))
    PAGE.write_text(_with_block(text, "summary", _summary(text)), encoding="utf-8")


def _block(name):
    return re.compile(rf"<!-- {name} -->\n(.*?)<!-- /{name} -->", re.DOTALL)


def _with_block(text, name, content):
    block = f"<!-- {name} -->\n{content}\n\n<!-- /{name} -->"
    text, replaced = _block(name).subn(lambda _: block, text)
    return text if replaced else text.replace(_LAST_HEADING, f"{block}\n\n{_LAST_HEADING}")


def _summary(text):
    """Counted from the page itself, so that it holds after a run of only some sections."""
    rows = []
    for name in SECTIONS:
        if (block := _block(name).search(text)) and block[1].strip():
            title = block[1].partition("\n")[0].removeprefix("## ")
            anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            counts = [block[1].count(f"| {verdict} |") for verdict in ("met", "**missed**", "not measured")]
            rows.append([f"[{title}](#{anchor})", *(count or "" for count in counts)])
    return markdown([Table("Targets in each section:", ("Section", "Met", "Missed", "Not measured"), rows)])


def _panels(found):
    panels = {}
    for section, jobs in _CHARTED.items():
        table = next(result for result in found[section] if not isinstance(result, Row))
        for job, size, *figures in table.rows:
            if job in jobs:
                panels.setdefault(size, {})[jobs[job]] = dict(zip(table.header[2:], figures, strict=True))
    return panels


def _hardware(bench):
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    programs = {"Python": platform.python_version(), "SQLite": sqlite3.sqlite_version}
    if bench.postgres:
        programs["PostgreSQL"] = bench.postgres.sql("SHOW server_version")[0].split()[0]
    programs |= {name: version(name) for name in ("typer", "peewee")}
    programs |= {name: peer.version for name, peer in bench.peers.items()}
    sentences = [
        f"Measured on {time.strftime('%Y-%m-%d')}: {os.cpu_count()} cores of {processor}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}.",
        f"{', '.join(' '.join(program) for program in programs.items())}.",
    ]
    if bench.quick:
        sentences.append("This was a `--quick` run, on smaller boards than the targets are meant for.")
    if bench.cpu:
        sentences.append("The machine was busy, so whole processes were timed by their CPU time.")
    return "\n".join(sentences)
