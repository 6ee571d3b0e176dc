"""One soak: start the agents, kill their processes, then check."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from random import Random
from typing import NamedTuple

from tam.settings import is_postgres
from tests.soak.channels import Cli, Mcp, Processes
from tests.soak.checker import Stored, faults_in
from tests.soak.watch import Dashboard, Peaks, lock_holder
from tests.soak.workload import CLI_SHARE, Agent, Gossip
from tests.support.board import run_tam

MOST_MB = {"wal": 64, "agent": 100, "dashboard": 250}


class Report(NamedTuple):
    figures: dict
    faults: dict


def new_board(database, project):
    env = {"TAM_DB": database, "TAM_PROJECT": project}
    assert run_tam("--json", "project", "add", project, env=env).data
    if run_tam("--json", "project", "list", env=env).data[1:]:
        raise SystemExit("the database has other projects; give an empty one")
    return env


def doctor_faults(env):
    result = run_tam("--json", "doctor", env=env)
    return {"doctor": [result.err]} if result.code else {}


class Killer:
    """On SQLite, a third of its kills are aimed into a write transaction, and a third at the moment after one."""

    def __init__(self, database, processes):
        self.database, self.processes, self.kills = database, processes, []

    def strike(self, random):
        aim = "anywhere" if is_postgres(self.database) else random.choice(("in a write", "after a write", "anywhere"))
        if aim != "anywhere" and self.processes.kill(self._writer(until_it_ends=aim == "after a write")):
            self.kills.append(aim)
            return
        pids = self.processes.pids()
        if any(map(self.processes.kill, random.sample(pids, len(pids)))):
            self.kills.append("anywhere")

    def _writer(self, until_it_ends):
        deadline = time.monotonic() + 0.2
        while not (pid := lock_holder(self.database)) and time.monotonic() < deadline:
            time.sleep(0.001)
        while pid and until_it_ends and lock_holder(self.database) == pid and time.monotonic() < deadline:
            pass
        return pid


def soak(database, *, processes, operations, kills, seed, cli_share=CLI_SHARE, progress=lambda calls: None):
    """The seed fixes each agent's choices and when the kills come. The interleaving is the system's."""
    began, env = time.monotonic(), new_board(database, "soak")
    assert run_tam("--json", "task", "add", "Opening", env=env).data["task"]["id"] == 1
    running, gossip, peaks, tickets = Processes(), Gossip(), Peaks(), count()
    killer = Killer(database, running)
    moments = set(Random(seed).sample(range(processes, operations), kills))

    def work(number):
        name, leads, random = f"a{number}", number % 16 == 1, Random(f"{seed} {number}")
        own = env | {"TAM_AGENT": name, "TAM_ROLE": "leader" if leads else "worker"}
        agent = Agent(name, leads, random, gossip, Cli(own, running), Mcp(own, running), cli_share)
        try:
            while (ticket := next(tickets)) < operations:
                if ticket in moments:
                    killer.strike(Random(f"{seed} kill {ticket}"))
                agent.step()
                if ticket and not ticket % 10_000:
                    progress(ticket)
        finally:
            agent.mcp.close()
        return agent.ledger

    dashboard = Dashboard(env, "Opening")
    try:
        with ThreadPoolExecutor(processes) as pool:
            agents = [pool.submit(work, number) for number in range(processes)]
            while wait(agents, 0.2).not_done:
                dashboard.tour()
                peaks.sample(database, running.pids(), dashboard)
    finally:
        dashboard_faults = dashboard.quit()
    ledger, stored = [entry for agent in agents for entry in agent.result()], Stored(database)
    faults = faults_in(stored, ledger) | doctor_faults(env)
    if dashboard_faults:
        faults["dashboard"] = dashboard_faults
    if too_large := [f"{name}: {size} MB" for name, size in peaks.items() if size > MOST_MB[name]]:
        faults["unbounded"] = too_large
    figures = _figures(stored, ledger, killer.kills) | {f"peak MB, {name}": size for name, size in peaks.items()}
    times = {"seconds": round(time.monotonic() - began), "seconds of CPU": round(sum(os.times()[:4]))}
    return Report(figures | times, faults)


def _figures(stored, ledger, kills):
    outcomes = Counter(entry.outcome for entry in ledger)
    cut_off = [entry for entry in ledger if entry.outcome == "killed" and entry.mark]
    answered = {entry.mark for entry in ledger if entry.outcome == "ok"}
    return {
        "operations": len(ledger),
        "on the command line": sum(entry.channel == "cli" for entry in ledger),
        "kills": len(kills),
        "kills aimed into a write": kills.count("in a write"),
        "kills aimed just after a write": kills.count("after a write"),
        "acknowledged writes": sum(entry.outcome == "ok" and bool(entry.task or entry.mark) for entry in ledger),
        "refused as conflicts": outcomes["conflict"],
        "calls cut off": outcomes["killed"],
        "stored but never acknowledged": sum(e.mark not in answered and bool(stored.traces(e)) for e in cut_off),
        "tasks": len(stored.tasks),
        "tasks completed": sum(task.state == "completed" for task in stored.tasks.values()),
        "lapsed leases taken over": sum('"lapsed":true' in event.metadata for event in stored.events),
        "events": len(stored.events),
    }


def show(report):
    """Print a report, and return the exit code."""
    for name, figure in report.figures.items():
        print(f"{name:36}{figure:>10,}")
    for kind, cases in report.faults.items():
        print(f"FAULT {kind}: {len(cases)}", *cases[:5], sep="\n  ")
    print("no fault found" if not report.faults else "FAILED")
    return int(bool(report.faults))
