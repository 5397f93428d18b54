"""Tasks of 1 to 8 whole GPUs, first come first served, on 512 GPUs at 80% load, beside hpcsim.

hpcsim takes a task's GPUs from any nodes, so ours are gangs of one-GPU workers. Its waits differ,
so the same work means the same tasks completed, with the same GPU-hours.
"""

import json

import numpy as np

from benchmarks import trials
from benchmarks.commands import call_peer
from benchmarks.harness import Options, note, require_same
from schedlab_core.inputs import TrialInputs
from schedlab_core.settings.trial import Policy
from schedlab_core.tables import node_table, task_table
from schedlab_core.units import MICROS

NODES, LOAD = 64, 0.8


def run(options: Options) -> None:
    count, random = options.scaled(20_000), np.random.default_rng(1)
    gpus = random.choice([1, 2, 4, 8], count, p=[0.6, 0.2, 0.12, 0.08])
    duration_s = 1 + random.exponential(1800, count).astype(int)
    gap_s = np.mean(gpus * duration_s) / (LOAD * NODES * 8)
    submit_us = np.cumsum(random.exponential(gap_s * MICROS, count)).astype(int)
    nodes = node_table(
        node=[f"n{n}" for n in range(NODES)], cpu_milli=[64_000] * NODES, gpus=[8] * NODES
    )
    tasks = task_table(
        task=[f"t{n}" for n in range(count)],
        submit_us=submit_us,
        duration_us=duration_s * MICROS,
        gpu_milli=[1000] * count,
        workers=gpus,
    )
    ours, result = trials.timed_trial(TrialInputs(nodes, tasks, Policy(name="best-fit")))
    options.show(f"ours, {count:,} tasks, with measures and tables", ours, "CPU s")

    if not options.hpcsim_python:
        note("for its ratio, name --hpcsim-python")
        return
    given = {
        "nodes": NODES,
        # It samples its metrics up to a set time, done or not, so that time is kept close.
        "until_s": 1.05 * (submit_us[0] / MICROS + result.summary["makespan_s"]),
        "tasks": list(
            zip((submit_us / MICROS).tolist(), duration_s.tolist(), gpus.tolist(), strict=True)
        ),
    }
    (options.scratch / "given.json").write_text(json.dumps(given))
    peer = call_peer(options.hpcsim_python, "time_hpcsim", options, "given.json")
    require_same("the tasks completed", result.summary["completed"], peer["completed"])
    require_same("GPU-hours", round(result.queues[0]["gpu_hours"], 2), round(peer["gpu_hours"], 2))
    options.show("hpcsim", peer["cpu_s"], "CPU s")
    note(f"mean wait: {result.summary['mean_wait_s']:,.1f} s, its {peer['mean_wait_s']:,.1f} s")
    options.show("hpcsim ÷ ours", peer["cpu_s"] / ours, "×", at_least=50)
