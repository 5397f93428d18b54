"""Runs that would hurt their neighbours, for tests and for the benchmark."""

import time
from pathlib import Path

import psutil

from tests.support.servers import wait_until

SLEEPY_PLUGIN = Path(__file__).with_name("sleepy_policy.py")


def one_long_pass(waiting=30_000):
    """An experiment and its tasks. After some quick windows, one pass scores all nodes for each."""
    rows = ["task,submit_s,duration_s,cpu,memory_mib"]
    rows += [f"early-{row},{10 * row},1,1,1" for row in range(50)]
    rows += [f"late-{row},2000,10,1,{1 + row}" for row in range(waiting)]
    experiment = {
        "cluster": {"pools": [{"count": 10_000, "cpu": 64, "memory_mib": 65536}]},
        "workload": {"file": "tasks.csv"},
        "policies": ["kcss"],
    }
    return experiment, "\n".join([*rows, ""])


def huge_gangs(seeds=4):
    """kcss scores every node for each worker, so that one window takes many minutes."""
    gang = {"cpu": 1, "workers": 400_000, "duration_s": 100}
    return {
        "cluster": {"pools": [{"count": 60_000, "cpu": 64, "memory_mib": 65536}]},
        "workload": {"arrivals": "poisson", "offered_load": 0.5, "tasks": 2, "mix": [gang]},
        "policies": ["kcss"],
        "seeds": seeds,
    }


def many_requests():
    """An experiment and its tasks. A simulator tries each on every node, before it asks anyone."""
    rows = "".join(f"t{row},0,1,1,{70_000 + row}\n" for row in range(200_000))
    experiment = huge_gangs(seeds=1) | {"workload": {"file": "tasks.csv"}}
    return experiment, f"task,submit_s,duration_s,cpu,memory_mib\n{rows}"


def too_many_workers():
    experiment = huge_gangs(seeds=1)
    experiment["workload"]["tasks"] = 1000
    experiment["workload"]["mix"][0]["workers"] = 500_000
    return experiment


def cpu_seconds(pid):
    """Of a process and all below it."""
    top, total = psutil.Process(pid), 0
    for process in (top, *top.children(recursive=True)):
        try:
            total += sum(process.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return total


def wait_until_computing(pid, cpu_s=1.5):
    before = cpu_seconds(pid)
    wait_until(lambda: cpu_seconds(pid) > before + cpu_s, "it to compute", 120)


def wait_until_at_rest(pid):
    """Left alone, the work would go on for minutes."""

    def rests():
        before = cpu_seconds(pid)
        time.sleep(1)
        return cpu_seconds(pid) - before < 0.05

    wait_until(rests, "it to stop computing", 15)
