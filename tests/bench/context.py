"""The bytes that an agent's model has to read and write."""

import json
from contextlib import ExitStack

from tests.bench.commands import loaded
from tests.bench.peers import AGENT_TRACKERS
from tests.bench.results import Row, Table, under, worst
from tests.bench.trackers import Tam

TITLE = "Context"
ABOUT = (
    "A task cycle finds the next task, reads it, takes it and finishes it, in the fewest calls that the tracker "
    "allows; its bytes are those of the calls and of the replies' text."
)
_NAMES = (Tam.name, *AGENT_TRACKERS)
_BUDGET = under(10_000)
# One task's own description comes whole, so the long log is on a board of short texts.
_REPLIES = {
    "real_text": {"tam_status": {}, "tam_task_list": {}, "tam_events": {}, "tam_workflow": {"include_tasks": True}},
    "long_log": {"tam_task_get": {"id": 1}, "tam_task_events": {"id": 1}, "tam_task_claim": {"id": 1}},
    "many_projects": {"tam_project_list": {}},
    "untidy": {"tam_status": {}, "tam_brief": {}},
    "wide": {"tam_task_get": {"id": 1}, "tam_workflow": {}},
}


def run(bench):
    with ExitStack() as stack:
        figures = {name: _figures(board) for name, board in loaded(bench, stack, 100, _NAMES).items()}
    yield Row("A worker's `tools/list`", figures[Tam.name]["`tools/list`"], "bytes", _BUDGET)
    replies = {}
    for shape, tools in _REPLIES.items():
        size = bench.medium if shape in ("real_text", "wide") else bench.large
        with bench.board(size, shape) as board, board.mcp("--role", "leader", "--agent", "lead") as client:
            for tool, arguments in tools.items():
                replies[f"{tool}, {shape.replace('_', ' ')}"] = _bytes(client.call(tool, **arguments).text)
    yield worst("The largest reply on a large board", replies, "bytes", _BUDGET)
    with bench.board(bench.large) as board:
        brief = board.tam("brief", "--agent", "ada", "--json")
    held = f"{brief.data['tasks_total']:,} tasks held"
    yield Row("`tam brief --json`", _bytes(brief.out), "bytes", under(4000), held)
    rows = [[what, *(figures.get(name, {}).get(what) for name in _NAMES)] for what in figures[Tam.name]]
    yield Table("Bytes over MCP, on 100 tasks:", ("What", *_NAMES), rows)


def _figures(board):
    with board.mcp() as client:
        tools = json.dumps(client.request("tools/list").result, ensure_ascii=False, separators=(",", ":"))
        listing, cycle = board.listing(client), board.cycle(client)
    return {
        "`tools/list`": _bytes(tools),
        "The default list": _bytes(listing.text),
        "One task cycle": sum(reply.sent_bytes + _bytes(reply.text) for reply in cycle),
        "Calls in that cycle": len(cycle),
    }


def _bytes(text):
    return len(text.encode())
