"""Timing whole processes, and taking turns so that a slow moment of the machine hits everyone alike."""

import json
import os
import shlex
import subprocess
import threading
import time
from statistics import median
from typing import NamedTuple


class Failed(Exception):
    """Something that was timed did not do its work."""


def require(condition, problem):
    if not condition:
        raise Failed(str(problem)[:1000])


class Finished(NamedTuple):
    ms: float  # wall time, or under --cpu the same as `cpu_ms`
    cpu_ms: float
    out: str

    @property
    def data(self):
        return json.loads(self.out)["data"]


def timed(command, *, env, cwd, stdin="", cpu=False, timeout=300):
    """Run a process to its end. It must exit 0."""
    command = list(map(str, command))
    cpu_before, began = _children_cpu(), time.perf_counter()
    with subprocess.Popen(
        command, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        # With a timeout, `communicate` polls for the exit, which would add to a short run.
        watchdog = _kill_after(timeout, process)
        out, err = process.communicate(stdin.encode())
        wall_ms = (time.perf_counter() - began) * 1000
        watchdog.cancel()
    cpu_ms = (_children_cpu() - cpu_before) * 1000
    require(process.returncode == 0, f"{shlex.join(command)} exited {process.returncode}: {(err or out)[-600:]!r}")
    return Finished(cpu_ms if cpu else wall_ms, cpu_ms, out.decode())


def _kill_after(seconds, process):
    timer = threading.Timer(seconds, process.kill)
    timer.daemon = True
    timer.start()
    return timer


def _children_cpu():
    if os.name == "nt":
        return 0.0  # Windows does not count it
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def stopwatch(action):
    """(milliseconds, what the action returned)."""
    began = time.perf_counter()
    result = action()
    return (time.perf_counter() - began) * 1000, result


def in_turn(contenders, rounds, *, seconds_each=float("inf")):
    """The median of each contender, a function that returns milliseconds. One that has used its time sits out."""
    samples = {name: [] for name in contenders}
    for number in range(rounds):
        order = list(contenders)
        for name in reversed(order) if number % 2 else order:
            if sum(samples[name]) < seconds_each * 1000:
                samples[name].append(contenders[name]())
    return {name: median(values) for name, values in samples.items()}


def percentile(values, percent):
    return sorted(values)[min(len(values) - 1, len(values) * percent // 100)]
