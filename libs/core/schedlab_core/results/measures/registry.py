"""Every measure, and the columns of the summary and of the queues that they make."""

import importlib
from collections.abc import Iterable

import pyarrow as pa

from schedlab_core.results.measures.base import Column, Measures

# Each names the file that holds its MEASURES. A new one goes last, and so do its columns.
_FILES = (
    "completion",
    "waits",
    "resources",
    "counts",
    "goodput",
    "facts",
    "queues",
    "work",
    "segments",
    "costs",
    "suspended",
    "fairness",
)
ALL: list[Measures] = [importlib.import_module(f"{__package__}.{name}").MEASURES for name in _FILES]

_OF_TASKS = (
    "tasks completed rejected failed running pending mean_wait_s p95_wait_s max_wait_s mean_run_s"
    " mean_jct_s p95_jct_s p99_jct_s mean_bounded_slowdown"
)
_RELEASED_SUMMARY = (
    f"{_OF_TASKS} makespan_s cpu_util memory_util gpu_util final_gpu_allocation gpu_fragmentation"
    " load_cv slowed preemptions interruptions goodput lost_gpu_hours energy_kwh gpu_energy_kwh"
    " cost decision_us nodes gpus faults reproducible digest"
).split()
_RELEASED_QUEUES = (
    f"queue {_OF_TASKS} preemptions interruptions gpu_hours recorded_mean_wait_s"
    " recorded_p95_wait_s"
).split()
LAST_RELEASED = (_RELEASED_SUMMARY[-1], _RELEASED_QUEUES[-1])
_TYPES = {"count": pa.int64(), "flag": pa.bool_(), "text": pa.string()}

COLUMNS: dict[str, Column] = {column.key: column for each in ALL for column in each.columns}


def _schema(released: list[str], declared: Iterable[Measures]) -> pa.Schema:
    """The columns of 0.1.0 keep their places, since a program may read them by number."""
    keys = dict.fromkeys([*released, *(column.key for each in declared for column in each.columns)])
    return pa.schema([(key, _TYPES.get(COLUMNS[key].kind, pa.float64())) for key in keys])


SUMMARY = _schema(_RELEASED_SUMMARY, (each for each in ALL if not each.of_queues))
"""A trial's measures."""
QUEUES = _schema(_RELEASED_QUEUES, (each for each in ALL if not each.of_trial))
"""A queue's measures."""
