"""The columns of a trial's tables: a public contract, so columns are only ever added,
and at the end. `upgrade.py` gives them to stored results, and `measures/` has the summary's.

Times are seconds, CPU is cores, shares run from 0 to 1. A measure with no value (the mean wait
when nothing completed) is null.
"""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

_INT, _REAL, _TEXT = pa.int64(), pa.float64(), pa.string()


def _columns(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


TASKS = pa.schema(
    [
        ("trial", _INT),
        *_columns(_TEXT, "task queue user state reason"),
        ("reason_code", _INT),
        *_columns(_REAL, "submit_s start_s last_start_s finish_s"),  # start_s is the first start
        ("node", _TEXT),  # the first worker's, in the last segment
        *_columns(_REAL, "duration_s cpu"),
        *_columns(_INT, "memory_mib disk_mib"),
        ("gpus", _REAL),
        ("gpu_models", _TEXT),
        *_columns(_INT, "workers priority attempts"),
        ("slowed", pa.bool_()),
        ("measured", pa.bool_()),  # submitted within the span of `measure`
        ("recorded_wait_s", _REAL),
        ("wait_s", _REAL),  # all its time in the queue; null if it never started and does not wait
        ("kind", _TEXT),
        ("work", _REAL),  # null without a speed table
        ("suspended_s", _REAL),  # a part of wait_s
        *_columns(_INT, "suspensions moves resizes"),
        ("finish_time_fairness", _REAL),  # null unless it completed
    ]
)
"""A row a task, in order of submission. `submit_s` is later for one that was not eligible then."""

PLACEMENTS = pa.schema(
    [
        ("trial", _INT),
        ("task", _TEXT),
        *_columns(_INT, "task_row attempt worker"),  # from 0; task_row is its row among the tasks
        ("node", _TEXT),
        ("node_row", _INT),
        ("gpu_indexes", pa.list_(pa.int8())),
        *_columns(_REAL, "gpu_share cpu"),  # gpu_share is of each device held
        ("memory_mib", _INT),
        *_columns(_REAL, "start_s end_s"),  # what still runs ends with the trial
        ("startup_s", _REAL),  # decision delay, resume, transmit, restart, pull and transfer
        ("outcome", _TEXT),  # one of `tables.OUTCOMES`
        ("cause", _TEXT),  # the kind of fault that interrupted it
        ("segment", _INT),  # from 0 in each attempt
        ("ineligible_s", _REAL),  # of the time since the task's last segment; no part of its wait
        ("worker_count", _INT),
    ]
)
"""A row a worker and segment, in order of start. Consecutive workers on one node share a row if
they hold the same and no GPU. Then `worker` is the first, and `cpu` and `memory_mib` are sums."""

TIMELINE = pa.schema(
    [
        ("trial", _INT),
        ("time_s", _REAL),  # the interval's end
        # Exact means over the interval.
        *_columns(_REAL, "cpu_util memory_util gpu_util running waiting power_w"),
        ("load_cv", _REAL),  # null when nothing started in it
        # At its end, as shares of GPU capacity; gpu_offered is all demand submitted so far.
        *_columns(_REAL, "gpu_offered gpu_allocation gpu_fragmentation"),
    ]
)
"""A row an interval, from the first submission to the trial's end."""

NODES = pa.schema(
    [
        ("trial", _INT),
        ("node", _TEXT),
        ("cpu", _REAL),
        *_columns(_INT, "memory_mib gpus"),  # memory and disk are null when unlimited
        ("gpu_model", _TEXT),
        ("disk_mib", _INT),
        ("bandwidth_mbps", _REAL),
        *_columns(_TEXT, "zone labels"),
        *_columns(_REAL, "price reserved_cpu"),
        ("reserved_memory_mib", _INT),
        ("hourly_cost", _REAL),
    ]
)
"""A row a node, in the cluster's order."""

FAULTS = pa.schema(
    [
        ("trial", _INT),
        ("time_s", _REAL),
        ("kind", _TEXT),
        ("xid", _INT),
        ("node", _TEXT),
        *_columns(_INT, "node_row gpu"),  # gpu is null unless the fault is an XID
        ("repaired_s", _REAL),  # time_s when it took nothing out of service
        ("tasks_hit", pa.list_(_TEXT)),
    ]
)
"""A row a fault, in order of time."""

TABLES = {
    "tasks": TASKS,
    "placements": PLACEMENTS,
    "timeline": TIMELINE,
    "nodes": NODES,
    "faults": FAULTS,
}


@dataclass(frozen=True)
class TrialResult:
    summary: dict[str, Any]
    """The columns of the measures' SUMMARY, as plain Python values."""
    queues: list[dict[str, Any]]
    """Rows of QUEUES."""
    tables: dict[str, pa.Table]
    """One of each of TABLES, unless fewer were asked for."""
