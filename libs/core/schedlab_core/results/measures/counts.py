"""What became of the tasks, and how often they were stopped."""

import numpy as np

from schedlab_core.engine import state
from schedlab_core.results.measures.base import Column, Measures, Tasks, Values
from schedlab_core.results.tables import STATES

_FATES = ("completed", "rejected", "failed", "running", "pending")


def _count(tasks: Tasks) -> Values:
    fates = dict.fromkeys(_FATES, 0)
    for code, count in enumerate(np.bincount(tasks.states).tolist()):
        fates[STATES[code]] += count
    return fates | {
        "tasks": len(tasks.rows),
        "preemptions": tasks.ledger.stops(state.PREEMPTED, tasks.rows),
        "interruptions": int(tasks["interruptions"].sum()),
    }


MEASURES = Measures(
    [
        *(Column(key, "count") for key in ("tasks", *_FATES)),
        Column("preemptions", "count", "preemptions"),
        Column("interruptions", "count", "interruptions"),
    ],
    of_tasks=_count,
)
