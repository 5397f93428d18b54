"""What the opening says of Slurm's jobs: their columns, their totals, and which start together."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.engine.plugin_columns import as_objects
from schedlab_core.protocol.slurm_jobs import JOB_COLUMNS
from schedlab_core.records import NONE, Ints, Records
from schedlab_core.tables import DEFAULT_QUEUE
from schedlab_core.task_columns import RESOLVED
from schedlab_core.units import MILLI

_AS_STATED = (
    *("slurm_qos", "slurm_reservation", "slurm_throttle", "slurm_nice", "slurm_exclusive"),
    *("slurm_no_requeue", "slurm_recorded", "slurm_running", "user"),
)
_TOTALS = {
    "total_cpu": ("slurm_total_cpu_milli", "cpu_milli", 1),
    "total_memory": ("slurm_total_memory_mib", "memory_mib", 1),
    "total_gpus": ("slurm_total_gpus", "gpu_milli", MILLI),
}


def job_columns(tasks: pa.Table) -> dict[str, NDArray[Any]]:
    """Those of JOB_COLUMNS in which some task differs from the default."""
    has = set(tasks.column_names)
    found = {name: tasks[name] for name in _AS_STATED if name in has}
    found |= {name.removeprefix(RESOLVED): tasks[name] for name in has if name.startswith(RESOLVED)}
    found["slurm_account"] = _or_else(tasks["queue"], DEFAULT_QUEUE)
    found["slurm_partition"] = tasks["slurm_partition"]
    if "slurm_age_us" in has:
        found["slurm_age"] = tasks["slurm_age_us"]
    if "slurm_unlimited" in has:
        found["slurm_limited"] = pc.invert(tasks["slurm_unlimited"])
    if "slurm_cpus_per_task" in has:
        found["slurm_cpus_per_task"] = pc.multiply(tasks["slurm_cpus_per_task"], MILLI)
    columns = {}
    for name, default in JOB_COLUMNS.items():
        if name in found:
            cells = as_objects(found[name]) if isinstance(default, str) else np.array(found[name])
            if (cells != default).any():
                cells.flags.writeable = False
                columns[name] = cells
    return columns


def carried_in(tasks: pa.Table, downtime: Records) -> dict[str, NDArray[Any]]:
    """The one of them that other schedulers need, and only around downtime."""
    if not len(downtime) or "slurm_running" not in tasks.column_names:
        return {}
    running = np.array(tasks["slurm_running"])
    running.flags.writeable = False
    return {"slurm_running": running}


def _or_else(cells: pa.ChunkedArray, blank: str) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(cells, ""), blank, cells)


def totals(tasks: pa.Table, is_slurm: bool) -> dict[str, Ints]:
    """REQUEST's columns for uneven tasks.

    For another scheduler, any job that Slurm ran on several nodes has them. The engine drops
    them wherever the even shares fit.
    """
    has = set(tasks.column_names)
    stated = {name: np.asarray(tasks[own]) for name, (own, *_) in _TOTALS.items() if own in has}
    if is_slurm or not (stated or "slurm_recorded" in has):
        return stated
    workers = np.asarray(tasks["workers"])
    is_uneven = np.asarray(tasks["slurm_recorded"]) if "slurm_recorded" in has else False
    is_uneven = (workers > 1) & (is_uneven | (sum(stated.values()) > 0))
    found = {}
    for name, (_, column, unit) in _TOTALS.items():
        each = np.asarray(tasks[column])
        even = np.where(each % unit, 0, each // unit * workers)
        found[name] = np.where(stated.get(name, 0) > 0, stated.get(name, 0), even) * is_uneven
    return found


def leaders(tasks: pa.Table) -> Ints:
    """As `Opening.leaders`. The tasks are in the engine's order."""
    if "slurm_het_job" not in tasks.column_names or len(tasks) < 2:
        return np.zeros(0, np.int64)
    jobs, submit = tasks["slurm_het_job"], np.asarray(tasks["submit_us"])
    is_same = np.asarray(pc.and_(pc.equal(jobs[1:], jobs[:-1]), pc.not_equal(jobs[1:], "")))
    follows = np.append(False, is_same & (submit[1:] == submit[:-1]))
    if not follows.any():
        return np.zeros(0, np.int64)
    first = np.maximum.accumulate(np.where(follows, 0, np.arange(len(tasks))))
    return np.where(follows | np.append(follows[1:], False), first, NONE)
