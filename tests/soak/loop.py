"""Four agents work a plan to its end, two on --json and two on MCP. One is killed while it holds a task."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.soak.checker import Stored, faults_in
from tests.soak.ledger import Entry
from tests.soak.run import Report, doctor_faults, new_board, show
from tests.soak.scratch import scratch_home
from tests.support.board import run_tam

PROJECT = "loop"
VICTIM = "mcp-1"
AGENTS = (VICTIM, "cli-1", "cli-2", "mcp-2")


def work_plan(plan, database, *, lease=5, pause=0.0, after_kill=lambda: None):
    began, env = time.monotonic(), new_board(database, PROJECT)
    assert run_tam("--json", "plan", plan, env=env).data
    with TemporaryDirectory() as folder, ExitStack() as stack:
        agents = {}
        for name in AGENTS:
            agents[name] = agent = stack.enter_context(_start(name, f"{folder}/{name}", lease, pause, env))
            stack.callback(agent.kill)
            agent.stdout.readline()  # it has taken its first task, if there was one
        agents.pop(VICTIM).kill()
        after_kill()
        for agent in agents.values():
            agent.stdin.close()
        crashed = [name for name, agent in agents.items() if agent.wait()]
        lines = [line for name in AGENTS for line in Path(folder, name).read_text(encoding="utf-8").splitlines()]
    ledger, stored = [Entry(*json.loads(line)) for line in lines], Stored(database)
    orphan = next(entry.task[0] for entry in ledger if entry.agent == VICTIM and entry.task)
    claims = [event for event in stored.writes[orphan] if event.action == "claim"]
    own = {
        "crashed": crashed,
        "unfinished": [
            f"task {task.id} is {task.state}" for task in stored.tasks.values() if task.state != "completed"
        ],
        "not taken over": [] if any('"lapsed":true' in claim.metadata for claim in claims) else [str(claims)],
    }
    faults = faults_in(stored, ledger) | doctor_faults(env) | {kind: cases for kind, cases in own.items() if cases}
    done = Counter(f"completed by {entry.agent}" for entry in ledger if entry.task and entry.task[2] == "completed")
    figures = {"tasks": len(stored.tasks), "dependencies": sum(map(len, stored.needs.values())), **done}
    figures |= {"the killed agent's task": orphan, "seconds": round(time.monotonic() - began)}
    return Report(figures, faults)


def _start(name, ledger, lease, pause, env):
    command = [sys.executable, "-m", "tests.soak.worker", name[:3], ledger, str(lease), str(pause)]
    own = os.environ | env | {"TAM_AGENT": name, "PYTHONPATH": str(Path(__file__).parents[2])}
    return subprocess.Popen(command, env=own, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.soak.loop", description=__doc__)
    parser.add_argument("plan", help="a file for `tam plan`, with no task under review")
    parser.add_argument("--db", help=f"a new database; watch it with `tam -i --db FILE --project {PROJECT}`")
    parser.add_argument("--pause", type=float, default=0.2, help="seconds of pretended work on each task")
    options = parser.parse_args()
    with scratch_home(options.db) as database:
        sys.exit(show(work_plan(options.plan, database, pause=options.pause)))
