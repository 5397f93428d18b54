"""Small trials for the tests of the scheduler protocol and service."""

import numpy as np

from schedlab_core.inputs import TrialInputs
from schedlab_core.settings.trial import Policy, Settings
from schedlab_core.tables import node_table, task_table


def busy_cluster(policy="lrp", *, nodes=6, tasks=200, span_s=None, seed=1, gangs=False, **settings):
    """Inputs on which tasks wait, tie, share GPUs, and some can never fit."""
    draw = np.random.default_rng(seed)
    node_rows = node_table(
        node=[f"node-{number}" for number in range(nodes)],
        cpu_milli=draw.choice([8000, 16000], nodes),
        memory_mib=draw.choice([16384, 65536], nodes),
        gpus=np.resize([4, 2, 0], nodes),
        gpu_model=np.resize(["A100", "T4", ""], nodes).tolist(),
        disk_mib=[1000] * nodes,
        labels=np.resize(["ssd", "", "", ""], nodes).tolist(),
    )

    def mostly(usual, rare):
        return np.where(draw.random(tasks) < 0.02, rare, draw.choice(usual, tasks))

    task_rows = task_table(
        task=[f"task-{number}" for number in range(tasks)],
        submit_us=draw.integers(0, span_s or tasks // 2, tasks) * 1_000_000,
        duration_us=draw.integers(1, 30, tasks) * 1_000_000,
        cpu_milli=mostly([500, 1000, 4000], 64000),
        memory_mib=mostly([512, 4096], 10**6),
        gpu_milli=mostly([0, 0, 250, 500, 1000, 2000], 8000),
        gpu_models=mostly(["", "", "A100", "A100|T4"], "H100").tolist(),
        disk_mib=mostly([0, 300], 5000),
        labels=mostly(["", "", "", "ssd"], "tape").tolist(),
        workers=draw.choice([1, 1, 2] if gangs else [1], tasks),
        priority=draw.integers(0, 3, tasks),
    )
    policy = policy if isinstance(policy, Policy) else Policy(name=policy)
    return TrialInputs(node_rows, task_rows, policy, seed, Settings(**settings))
