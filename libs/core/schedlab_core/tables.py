"""Nodes and tasks as every reader and generator hands them over: Arrow tables of integers.

Text is never null; a list is its items joined by `|`. GPU models are compared exactly, so
whoever makes a table spells them through `canonical_gpu_model`.
"""

import re
from functools import cache
from typing import Any

import pyarrow as pa

from schedlab_core.task_columns import TASK_COLUMNS, TaskColumn, Unit

MAX_GPUS_PER_NODE = 63
"""A worker's devices are the bits of one int64."""
DEFAULT_WEIGHT = 1
"""Slurm's, for a node that is given none."""
MAX_WEIGHT = 2**32 - 1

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
    "weight": (pa.int64(), None),  # Slurm's; null: DEFAULT_WEIGHT
    "features": (pa.string(), ""),  # Slurm's, which --constraint names
    "hourly_cost": (pa.float64(), None),  # null: cluster.hourly_cost, or else nothing
}


def _stored(column: TaskColumn) -> tuple[Any, object]:
    if not column.is_number:
        return (pa.string(), "") if column.is_text else (pa.bool_(), False)
    if column.unit is Unit.NUMBER:
        return pa.float64(), column.default
    return pa.int64(), None if column.default is None else round(column.default * column.scale)


_TASK_COLUMNS = {column.stored: _stored(column) for column in TASK_COLUMNS}
FURTHER = "further:"
"""Starts the name of a file's further column, which a table of tasks may have after TASK_SCHEMA's.
It holds float64 with NaN for a blank, or dictionary-encoded text."""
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


def further_columns(tasks: pa.Table) -> dict[str, pa.ChunkedArray]:
    """The file's further columns, by `column_key`."""
    named = zip(tasks.column_names, tasks.columns, strict=True)
    return {name.removeprefix(FURTHER): cells for name, cells in named if name.startswith(FURTHER)}


def has_work(tasks: pa.Table) -> bool:
    return bool(tasks["work"].null_count < len(tasks))


def column_key(header: str) -> str:
    """One spelling for headers that differ by letter case or by what parts their words."""
    return re.sub(r"[\s_/-]+", "_", header.strip(" \t\xa0\ufeff\u200b\"'").lower())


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
