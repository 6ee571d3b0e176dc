"""One soak: start the agents, kill their processes, then check."""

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
    ledger: list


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
    """Half of its kills go to the process that is inside a write transaction, and the rest to any."""

    def __init__(self, database, processes):
        self.database, self.processes, self.kills = database, processes, []

    def strike(self, random):
        aiming = random.random() < 0.5 and not is_postgres(self.database)
        for _ in range(200 * aiming):
            if self.processes.kill(lock_holder(self.database)):
                return self.kills.append("in a write")
            time.sleep(0.001)
        pids = self.processes.pids()
        if any(map(self.processes.kill, random.sample(pids, len(pids)))):
            self.kills.append("anywhere")
        return None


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
    return Report(figures | {"seconds": round(time.monotonic() - began)}, faults, ledger)


def _figures(stored, ledger, kills):
    outcomes = Counter(entry.outcome for entry in ledger)
    cut_off = [entry for entry in ledger if entry.outcome == "killed" and entry.mark]
    answered = {entry.mark for entry in ledger if entry.outcome == "ok"}
    return {
        "operations": len(ledger),
        "on the command line": sum(entry.channel == "cli" for entry in ledger),
        "kills": len(kills),
        "kills of the write lock's holder": kills.count("in a write"),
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
