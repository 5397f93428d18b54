"""Made-up traces whose recorded waits schedlab itself gave, under rules that a test knows."""

import csv

import numpy as np

import schedlab

CORES = 64


def draw_tasks(count=600, seed=1):
    """Gangs of one-core workers, which ask for about 60% of CORES."""
    random = np.random.default_rng(seed)
    duration = random.exponential(3600, count).round() + 60
    return {
        "task": [f"t{number}" for number in range(count)],
        "submit_s": random.exponential(600, count).cumsum().round(),
        "duration_s": duration,
        "estimate_s": (duration * random.uniform(1, 3, count)).round(),
        "cpu": np.ones(count),
        "memory_mib": np.zeros(count),
        "workers": random.choice([1, 2, 3, 5, 8, 20], count),
        "user": random.choice([f"u{number}" for number in range(10)], count),
    }


def machine(cores=CORES, **more):
    return {
        "cluster": {"pools": [{"name": "machine", "count": 1, "cpu": cores}], **more},
        "scheduling": {"backfill": "easy"},
    }


def record(tasks, experiment):
    """The tasks, with the waits that this experiment gives them."""
    ran = schedlab.run(experiment, tasks=tasks, jobs=1).table("tasks").to_pydict()
    waits = dict(zip(ran["task"], ran["wait_s"], strict=True))
    return tasks | {"recorded_wait_s": np.array([waits[name] for name in tasks["task"]])}


def save(tasks, path, /, **workload):
    """Returns the experiment that replays them on the whole machine."""
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([tasks, *zip(*tasks.values(), strict=True)])
    return machine() | {"workload": {"file": str(path), **workload}}
