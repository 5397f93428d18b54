"""The work that tasks ask for, and the part of it in those that completed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.engine import state
from schedlab_core.protocol.features import AMOUNTS
from schedlab_core.records import Floats
from schedlab_core.results.measures.base import Column, Measures, Tasks, Values
from schedlab_core.units import MILLI


def _of_tasks(tasks: Tasks) -> Values:
    ledger, rows = tasks.ledger, tasks.rows
    workers = ledger.asked["workers"][rows]
    cores, gpus = ledger.asked_cores[rows] * workers, ledger.asked_gpus[rows] * workers
    if AMOUNTS in ledger.opening.features:  # an uneven task's share of a total is rounded up
        total_cpu, total_gpus = ledger.asked["total_cpu"][rows], ledger.asked["total_gpus"][rows]
        cores = np.where(total_cpu, total_cpu / MILLI, cores)
        gpus = np.where(total_gpus, total_gpus, gpus)
    return _work(cores, gpus, ledger.duration_s[rows], tasks.states == state.COMPLETED)


def _of_stored(tasks: pa.Table) -> Values:
    workers = tasks["workers"].to_numpy()
    return _work(
        tasks["cpu"].to_numpy() * workers,
        tasks["gpus"].to_numpy() * workers,
        tasks["duration_s"].to_numpy(),
        pc.equal(tasks["state"], "completed").to_numpy(),
    )


def _work(cores: Floats, gpus: Floats, duration_s: Floats, completed: NDArray[np.bool_]) -> Values:
    """`cores` and `gpus` are of all a task's workers. A task that never ends counts as no work."""
    seconds = np.where(np.isfinite(duration_s), duration_s, 0)
    found = {}
    for name, amount in (("core", cores), ("gpu", gpus)):
        work = amount * seconds
        found[f"offered_{name}_hours"] = float(work.sum()) / 3600
        found[f"completed_{name}_hours"] = float(work[completed].sum()) / 3600
    return found


MEASURES = Measures(
    [
        Column("offered_core_hours", "number"),
        Column("completed_core_hours", "number"),
        Column("offered_gpu_hours", "number"),
        Column("completed_gpu_hours", "number"),
    ],
    of_tasks=_of_tasks,
    of_stored=_of_stored,
    stored_columns=("state", "workers", "cpu", "gpus", "duration_s"),
)
