"""A step of the Gymnasium environment beside one of CartPole, and what resets cost and leave."""

import gc
import time
from typing import Any

import gymnasium
import psutil

from benchmarks import trials
from benchmarks.harness import Options, least_time, require_same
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
    for what, experiment in {
        "200 tasks on 16 nodes": _busy(200),
        f"{few:,} tasks at 150% load": _busy(few, load=1.5),
        f"{many:,} tasks at 150% load": _busy(many, load=1.5),
        f"{many:,} on {nodes:,} nodes, gangs, faults": _large(many, nodes),
    }.items():
        ours = _step_us(gymnasium.make(ID, experiment=experiment), steps)
        options.show(f"  ours ÷ that: {what}", ours / cart_pole, "×", at_most=10)


def _resets(options: Options) -> None:
    def reset_ms(env: gymnasium.Env[Any, Any], seeds: range) -> float:
        def resets() -> None:
            for seed in seeds:
                env.reset(seed=seed)
                env.step(0)

        return least_time(resets, repeats=1)[0] / len(seeds) * 1000

    def in_use() -> tuple[int, int, int]:
        gc.collect()
        time.sleep(0.3)  # the timer of the kernels' check-ins is a thread that lasts 0.1 s
        process = psutil.Process()
        return process.memory_info().rss, process.num_threads(), process.num_fds()

    env, count = gymnasium.make(ID, experiment=_busy(200)), options.scaled(RESETS)
    reset_ms(env, range(count, count + count // 10 + 1))  # until the allocators have settled
    before = in_use()
    options.show("a reset to a new seed of 200 tasks", reset_ms(env, range(count)), "ms")
    after = in_use()
    options.show(
        f"memory gained in {count:,} resets", (after[0] - before[0]) / MIB, "MiB", at_most=2
    )
    require_same("threads and descriptors before and after", before[1:], after[1:])

    rows = options.scaled(500_000, least=2000)
    experiment = _busy(200)
    del experiment["workload"]["mix"]
    env = gymnasium.make(
        ID, experiment=experiment, tasks=write_trace(options.scratch / "t.csv", rows)
    )
    options.show(f"a reset that draws them from {rows:,} rows", reset_ms(env, range(100)), "ms")
