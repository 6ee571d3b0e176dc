"""MCP servers, beside the peers'."""

import os
from contextlib import ExitStack
from functools import partial

from tests.bench.commands import lead, loaded
from tests.bench.peers import AGENT_TRACKERS
from tests.bench.results import Row, Table, at_least, under
from tests.bench.timing import in_turn, stopwatch
from tests.bench.trackers import Backlog, Tam, TaskMaster

TITLE = "MCP beside the peers"
ABOUT = "Every update changes a task, and tam syncs it to disk before it answers. Taskwarrior has no MCP server."
_NAMES = (Tam.name, *AGENT_TRACKERS)
_LISTED = "start and list the tools"
_BURST = 10  # a lone call would mostly time the CPU's cache refilling after a peer's turn


def run(bench):
    sizes, ms, megabytes = (100, bench.medium), {}, {}
    seconds = 0.5 if bench.quick else 2.0
    for size in sizes:
        with ExitStack() as stack:
            boards = loaded(bench, stack, size, _NAMES)
            if size == 100:
                starts = {("start", size, name): partial(_start, board) for name, board in boards.items()}
                starts |= {(_LISTED, size, name): partial(_list_tools, board) for name, board in boards.items()}
                ms |= in_turn(starts, bench.rounds(11), seconds_each=2 * seconds)
            clients = {name: stack.enter_context(board.mcp()) for name, board in boards.items()}
            calls = {}
            for name, board in boards.items():
                jobs = ("get", "update") if board.can_get else ("update",)
                getattr(board, jobs[0])(clients[name])  # a server may load its board on the first call
                calls |= {(job, size, name): partial(_burst, getattr(board, job), clients[name]) for job in jobs}
            if size == 100:
                calls["fsync"] = partial(_burst, _sync_a_page, bench.folder() / "page")
            ms |= in_turn(calls, bench.rounds(9), seconds_each=seconds / 2)
            megabytes |= {(size, name): client.megabytes() for name, client in clients.items()}

    def leads(job, size, peers):
        timed = [peer for peer in peers if (job, size, peer) in ms]
        return {peer: ms[job, size, peer] / ms[job, size, Tam.name] for peer in timed}

    for job in ("get", "update"):
        for peer, times in ((TaskMaster.name, 5), (Backlog.name, 10)):
            label = f"{job.title()} at 100 tasks, lead over {peer}"
            row = lead(bench, label, leads(job, 100, [peer]), peer, at_least(times))
            yield row._replace(note="") if row.figure else row
        label = f"{job.title()} at {bench.medium:,} tasks, lead over the best peer"
        yield lead(bench, label, leads(job, bench.medium, AGENT_TRACKERS), None, at_least(30))
    yield lead(
        bench, "Start to first answer, lead over the best peer", leads("start", 100, AGENT_TRACKERS), None, at_least(2)
    )
    yield Row("tam's memory after these calls", max(megabytes[size, Tam.name] for size in sizes), "MB", under(40))
    yield Row("Appending 4 kB to a file on this disk, with fsync", ms["fsync"], "ms")
    keys = [("start", 100), (_LISTED, 100), *((job, size) for size in sizes for job in ("get", "update"))]
    rows = [[f"{job}, ms", size, *(ms.get((job, size, name)) for name in _NAMES)] for job, size in keys]
    rows += [["memory, MB", size, *(megabytes.get((size, name)) for name in _NAMES)] for size in sizes]
    yield Table("As the client sees them:", ("What", "Tasks", *_NAMES), rows)


def _start(board):
    with board.mcp() as client:
        return client.start_ms


def _list_tools(board):
    with board.mcp() as client:
        return client.start_ms + client.request("tools/list").ms


def _sync_a_page(path):
    with path.open("ab", buffering=0) as file:
        return stopwatch(lambda: (file.write(bytes(4096)), os.fsync(file.fileno())))[0]


def _burst(job, target):
    return in_turn({job: partial(job, target)}, _BURST, seconds_each=0.2)[job]
