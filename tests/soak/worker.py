"""`python -m tests.soak.worker cli|mcp LEDGER LEASE PAUSE`: one agent's loop.

After its first task's first note it waits for the end of its input, so that it can be killed while it holds a task.
"""

import json
import os
import sys
import time
from itertools import count

from tests.soak.channels import Cli, Mcp, Processes
from tests.soak.ledger import MARK, entry_of


def work(channel, ledger, lease, pause):
    name, numbers = os.environ["TAM_AGENT"], count()

    def call(operation, **arguments):
        told = channel.call(operation, **arguments)
        print(json.dumps(entry_of(name, channel, operation, arguments, told)), file=ledger, flush=True)
        assert told.outcome in ("ok", "conflict"), told
        return told.data if told.outcome == "ok" else None

    def mark():
        return f"{MARK}{name}-{next(numbers)}"

    def take(wait=0):
        return call("task.next", claim=True, lease_seconds=lease, wait=wait)

    reply, first = take(), True
    while reply["task"] or reply["reason"] == "held":
        task = reply["task"]
        held = task and {"id": task["id"], "attempt": task["attempt"]}
        mine = task and call("task.progress", **held, note=mark())
        if first:
            print(flush=True)
            sys.stdin.read()
            first = False
        if mine:
            time.sleep(pause)
            call("task.done", **held, summary=mark())
        reply = take(wait=0 if task else 1)


if __name__ == "__main__":
    kind, path, lease, pause = sys.argv[1:]
    channel = {"cli": Cli, "mcp": Mcp}[kind]({}, Processes())
    with open(path, "w", encoding="utf-8") as ledger:
        work(channel, ledger, int(lease), float(pause))
    channel.close()
