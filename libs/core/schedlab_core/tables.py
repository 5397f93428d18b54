"""Nodes and tasks as every reader and generator hands them over: Arrow tables of integers.

Text is never null; a list is its items joined by `|`. GPU models are compared exactly, so
whoever makes a table spells them through `canonical_gpu_model`.
"""

from functools import cache
from typing import Any

import pyarrow as pa

MAX_GPUS_PER_NODE = 63
"""A worker's devices are the bits of one int64."""

# Column: (type, value where the source has none).
_NODE_COLUMNS: dict[str, tuple[Any, object]] = {
    "node": (pa.string(), ""),
    "cpu_milli": (pa.int64(), 0),
    "memory_mib": (pa.int64(), None),  # null: unlimited
    "gpus": (pa.int64(), 0),
    "gpu_model": (pa.string(), ""),
    "disk_mib": (pa.int64(), None),  # null: unlimited
    "bandwidth_mbps": (pa.float64(), 1000.0),
    "zone": (pa.string(), ""),
    "labels": (pa.string(), ""),
    "price": (pa.float64(), 0.0),  # per allocated core-hour
    "gres_shard": (pa.int64(), None),  # of all its GPUs; null: as on the other nodes
    "gres_mps": (pa.int64(), None),
}
_TASK_COLUMNS: dict[str, tuple[Any, object]] = {
    "task": (pa.string(), ""),
    "submit_us": (pa.int64(), None),  # null: the source has no times
    "duration_us": (pa.int64(), None),  # null: it never ran; NEVER: it never ends
    "cpu_milli": (pa.int64(), 0),  # requests are per worker
    "memory_mib": (pa.int64(), 0),
    "gpu_milli": (pa.int64(), 0),  # under 1,000 a share of one device; else whole devices
    "gpu_models": (pa.string(), ""),
    "workers": (pa.int64(), 1),
    "min_workers": (pa.int64(), 0),  # 0: as many as `workers`
    "max_workers": (pa.int64(), 0),
    "spread": (pa.bool_(), False),
    "disk_mib": (pa.int64(), 0),
    "transmit_us": (pa.int64(), 0),
    "estimate_us": (pa.int64(), None),  # null: schedulers see the duration
    "queue": (pa.string(), ""),  # blank: the queue `default`
    "user": (pa.string(), ""),
    "priority": (pa.int64(), 0),
    "labels": (pa.string(), ""),
    "image": (pa.string(), ""),
    "image_mib": (pa.int64(), 0),
    "data_zone": (pa.string(), ""),
    "data_mib": (pa.int64(), 0),
    "recorded_wait_us": (pa.int64(), None),  # the wait that the trace itself recorded
    "still_running": (pa.bool_(), False),  # its duration is its time so far
    # What only a cluster gives a meaning to. `traces.matching` makes labels and shares of them.
    "slurm_partition": (pa.string(), ""),
    "gres_shard": (pa.int64(), 0),
    "gres_mps": (pa.int64(), 0),
}
SHARED_GRES = ("gres_shard", "gres_mps")
"""The parts into which Slurm may divide a GPU."""

NODE_SCHEMA = pa.schema([(name, kind) for name, (kind, _) in _NODE_COLUMNS.items()])
TASK_SCHEMA = pa.schema([(name, kind) for name, (kind, _) in _TASK_COLUMNS.items()])
DEFAULT_QUEUE = "default"


def node_table(**columns: Any) -> pa.Table:
    """A table of NODE_SCHEMA from the columns given; the rest take their defaults."""
    return _table(_NODE_COLUMNS, columns, len(columns["node"]))


def task_table(**columns: Any) -> pa.Table:
    """A table of TASK_SCHEMA from the columns given; the rest take their defaults."""
    return _table(_TASK_COLUMNS, columns, len(columns["task"]))


def canonical_gpu_model(name: str) -> str:
    """One spelling for names that differ by letter case or stray spaces alone."""
    return name.strip().upper()


def split_list(text: str) -> tuple[str, ...]:
    return tuple(sorted({item.strip() for item in text.split("|")} - {""}))


def _table(known: dict[str, tuple[Any, object]], given: dict[str, Any], rows: int) -> pa.Table:
    if unknown := given.keys() - known.keys():
        raise TypeError(f"unknown columns: {sorted(unknown)}")
    columns = {}
    # Columns with one default share their memory, which is quicker than filling each.
    filled = cache(lambda kind, default: pa.repeat(pa.scalar(default, kind), rows))
    for name, (kind, default) in known.items():
        if name not in given:
            columns[name] = filled(kind, default)
        elif isinstance(given[name], pa.Array | pa.ChunkedArray):
            columns[name] = given[name].cast(kind)
        else:
            columns[name] = pa.array(given[name], kind)
    return pa.table(columns)
