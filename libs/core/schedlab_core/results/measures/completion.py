"""How long completed tasks took, from their submission."""

import numpy as np

from schedlab_core.results.measures.base import (
    Column,
    Measures,
    Tasks,
    Values,
    latency,
    mean,
    percentiles,
)
from schedlab_core.units import MICROS

SHORTEST_SLOWDOWN_BASE = 10 * MICROS


def _completion(tasks: Tasks) -> Values:
    done = tasks.completed
    taken = done["finish"] - done["submit"]
    seconds = taken / MICROS
    slowdown = taken / np.maximum(done["duration"], SHORTEST_SLOWDOWN_BASE)
    p95, p99 = percentiles(seconds, 95, 99)
    return {
        "mean_jct_s": mean(seconds),
        "p95_jct_s": p95,
        "p99_jct_s": p99,
        "mean_run_s": mean(tasks.ledger.run_times[done.rows] / MICROS),
        "mean_bounded_slowdown": mean(np.maximum(slowdown, 1)),
    }


MEASURES = Measures(
    [
        latency("mean_jct_s", "mean completion time"),
        latency("p95_jct_s", "95th-percentile completion time"),
        latency("p99_jct_s", "99th-percentile completion time"),
        latency("mean_run_s", "mean run time"),
        Column("mean_bounded_slowdown", "number", "mean bounded slowdown", of_completed=True),
    ],
    of_tasks=_completion,
)
