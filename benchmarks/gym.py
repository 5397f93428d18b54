"""A step of the Gymnasium environment beside one of CartPole, and what resets cost and leave."""

import json
import sys
import time
from typing import Any

import gymnasium
import numpy as np
import psutil
import pyarrow as pa

from benchmarks import trials
from benchmarks.commands import call
from benchmarks.harness import Options, require_same
from benchmarks.sequence import write_trace
from schedlab_core.memory import MIB

ID = "schedlab:Scheduling-v0"
RESETS = 10_000


def _busy(tasks: int, nodes: int = 16, load: float = 0.9) -> dict[str, Any]:
    experiment = trials.example("quickstart")
    experiment["policies"] = ["best-fit"]
    pool = experiment["cluster"]["pools"][0]
    experiment["cluster"] = {"pools": [pool | {"count": nodes}]}
    experiment["workload"] |= {"tasks": tasks, "offered_load": load}
    return experiment


def _large(tasks: int, nodes: int) -> dict[str, Any]:
    experiment = _busy(tasks, nodes, load=3)
    mix = experiment["workload"]["mix"]
    mix.append(mix[-1] | {"name": "gang", "weight": 2, "workers": 4})
    return experiment | {"faults": {"preset": "rsc-1"}}


def _distinct(tasks: int, nodes: int) -> dict[str, Any]:
    """The arguments for twice the load, from tasks that all ask for different amounts."""
    random = np.random.default_rng(0)
    columns = {
        "task": [f"job{number}" for number in range(tasks)],
        "submit_s": np.sort(random.uniform(0, tasks * 900 / nodes, tasks)),
        "duration_s": random.uniform(60, 7200, tasks),
        "cpu": random.integers(1, 16, tasks),
        "memory_mib": random.integers(1000, 200_000, tasks),
        "gpus": np.full(tasks, 4),
    }
    return {"experiment": _busy(tasks, nodes) | {"workload": {}}, "tasks": columns}


def _step_us(env: gymnasium.Env[Any, Any], least_steps: int) -> float:
    """Over whole episodes, their resets and last steps included."""
    times = []
    for _ in range(3):
        steps, began = 0, time.process_time()
        while steps < least_steps:
            env.reset(seed=steps)
            is_over = False
            while not is_over:
                _, _, terminated, truncated, _ = env.step(0)
                steps, is_over = steps + 1, terminated or truncated
        times.append((time.process_time() - began) / steps * 1e6)
    return min(times)


def run(options: Options) -> None:
    _steps(options)
    _resets(options)


def _steps(options: Options) -> None:
    steps = options.scaled(10_000)
    cart_pole = _step_us(gymnasium.make("CartPole-v1"), steps)
    options.show("a step of CartPole, with its share of a reset", cart_pole, "µs")
    few, many = options.scaled(10_000, 100), options.scaled(100_000, 1000)
    nodes = options.scaled(10_000, 100)
    for what, arguments in {
        "200 tasks on 16 nodes": {"experiment": _busy(200)},
        f"{few:,} tasks at 150% load": {"experiment": _busy(few, load=1.5)},
        f"{many:,} tasks at 150% load": {"experiment": _busy(many, load=1.5)},
        f"{many:,} on {nodes:,} nodes, gangs, faults": {"experiment": _large(many, nodes)},
        f"{many // 2:,} that all differ, on those": _distinct(many // 2, nodes),
    }.items():
        ours = _step_us(gymnasium.make(ID, **arguments), steps)
        options.show(f"  ours ÷ that: {what}", ours / cart_pole, "×", at_most=10)


def _resets(options: Options) -> None:
    count, rows = options.scaled(RESETS), options.scaled(500_000, least=2000)
    # In a new interpreter, since what the allocators keep after large trials comes and goes.
    each_ms, before, after = json.loads(call(sys.executable, "-m", "benchmarks.gym", count))
    options.show("a reset to a new seed of 200 tasks", each_ms, "ms")
    gained = (after[0] - before[0]) / MIB
    options.show(f"memory gained in {count:,} resets", gained, "MiB", at_most=2)
    require_same("threads and descriptors before and after", before[1:], after[1:])

    experiment, trace = _busy(200), write_trace(options.scratch / "tasks.csv", rows)
    del experiment["workload"]["mix"]
    env = gymnasium.make(ID, experiment=experiment, tasks=trace)
    options.show(f"a reset that draws them from {rows:,} rows", _reset_ms(env, range(100)), "ms")


def _reset_ms(env: gymnasium.Env[Any, Any], seeds: range) -> float:
    began = time.process_time()
    for seed in seeds:
        env.reset(seed=seed)
        env.step(0)
    return (time.process_time() - began) / len(seeds) * 1000


def _in_use() -> tuple[int, int, int]:
    time.sleep(0.3)  # the timer of the kernels' check-ins is a thread that lasts 0.1 s
    pa.default_memory_pool().release_unused()  # it keeps some MiB, more or fewer
    process = psutil.Process()
    return process.memory_info().rss, process.num_threads(), process.num_fds()


def _many_resets(count: int) -> object:
    env = gymnasium.make(ID, experiment=_busy(200))
    _reset_ms(env, range(count, count + count // 10 + 1))  # until the allocators have settled
    before = _in_use()
    return _reset_ms(env, range(count)), before, _in_use()


if __name__ == "__main__":
    print(json.dumps(_many_resets(int(sys.argv[1]))))
