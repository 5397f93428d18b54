"""Overloaded trials whose tasks all differ, as those of a real dump do."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from schedlab_core.inputs import TrialInputs
from schedlab_core.settings.trial import Policy, Settings
from schedlab_core.tables import node_table, task_table

LOAD = 1.5
CORES, MEMORY_MIB, GPUS = 64, 1 << 20, 8
MEAN_DURATION_US = 3.6e9


@dataclass(frozen=True)
class Workload:
    """Amounts are the most that a worker asks for, as shares of a node. The largest runs out."""

    cpu: float = 0.25
    memory: float = 0.25
    gpus: tuple[float, ...] = (0.5, 1, 1, 1, 2, 4, 8)
    workers: tuple[int, ...] = (1,)
    distinct: tuple[str, ...] = ("memory", "priority")
    large_first: bool = False
    """Whether priority grows with memory."""
    nodes: int = 16
    queues: int = 4
    policy: str = "best-fit"


def trial(
    workload: Workload, count: int, scheduling: dict[str, str], limit: float = 0, seed: int = 1
) -> TrialInputs:
    """With a `limit`, each queue's `max` is that many times its equal share of the cluster."""
    rng = np.random.default_rng(seed)

    def amounts(name: str, most: float) -> Any:
        if name in workload.distinct:
            return 1 + (rng.permutation(count) * most / count).astype(np.int64)
        return (most / rng.choice([1, 2, 4, 8], count)).astype(np.int64)

    asked = {
        "cpu_milli": amounts("cpu", workload.cpu * CORES * 1000),
        "memory_mib": amounts("memory", workload.memory * MEMORY_MIB),
        "gpu_milli": (rng.choice(workload.gpus, count) * 1000).astype(np.int64),
    }
    priority = rng.permutation(count) if "priority" in workload.distinct else rng.choice(3, count)
    if workload.large_first:
        priority = asked["memory_mib"].argsort(kind="stable").argsort()
    workers = rng.choice(workload.workers, count)
    durations = 1e6 + rng.exponential(MEAN_DURATION_US, count)
    capacities = np.array([CORES * 1000, MEMORY_MIB, GPUS * 1000]) * workload.nodes
    demands = np.array([(each * workers).mean() for each in asked.values()]) / capacities
    gaps = rng.exponential(demands.max() * durations.mean() / LOAD, count)
    names = np.array([f"q{number}" for number in range(workload.queues)])
    tasks = task_table(
        task=np.arange(count).astype(str),
        submit_us=gaps.cumsum().astype(np.int64),
        duration_us=durations.astype(np.int64),
        estimate_us=(durations * rng.uniform(1, 3, count)).astype(np.int64),
        workers=workers,
        priority=priority,
        queue=rng.choice(names, count),
        **asked,
    )
    gpus = GPUS * any(workload.gpus)
    nodes = node_table(
        node=[f"n{number}" for number in range(workload.nodes)],
        cpu_milli=[CORES * 1000] * workload.nodes,
        memory_mib=[MEMORY_MIB] * workload.nodes,
        gpus=[gpus] * workload.nodes,
        gpu_model=["A100" if gpus else ""] * workload.nodes,
    )

    def shares(times: float, resources: Any) -> dict[str, int]:
        sizes = [("cpu", CORES), ("memory_mib", MEMORY_MIB), ("gpus", GPUS)]
        scale = times * workload.nodes / workload.queues
        return {sizes[at][0]: round(sizes[at][1] * scale) for at in resources}

    scarcest_first, queues = np.argsort(-demands), {}
    for number, name in enumerate(names):
        queue = queues[str(name)] = {"max": shares(limit, scarcest_first[:2])} if limit else {}
        if scheduling.get("preemption") == "reclaim":  # unequal, and of one resource or two
            queue["min"] = shares((1, 0.5)[number % 2], scarcest_first[: 1 + number // 2 % 2])
    settings = Settings.model_validate({"scheduling": scheduling, "queues": queues})
    return TrialInputs(nodes, tasks, Policy(name=workload.policy), seed, settings)
