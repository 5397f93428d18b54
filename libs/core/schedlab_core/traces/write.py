"""Nodes and tasks in schedlab's own format."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.files.csv_text import write_csv
from schedlab_core.tables import node_table, task_table
from schedlab_core.traces.doubtful_times import other_reading
from schedlab_core.traces.formats import own
from schedlab_core.traces.sheet import as_floats
from schedlab_core.units import MICROS, MILLI, NEVER

_THOUSANDTHS = {"cpu_milli": "cpu", "gpu_milli": "gpus"}


def own_table(table: pa.Table, complete_from_us: int = 0) -> pa.Table:
    """NODE_SCHEMA or TASK_SCHEMA under our public columns, less optional ones that say nothing."""
    if "node" in table.column_names:
        required, defaults = own.NODES.required, node_table(node=table["node"])
    else:
        required, defaults = own.TASKS.required, task_table(task=table["task"])
    columns = {}
    for name in table.column_names:
        ours, values = _public(name, table[name])
        if ours in required or not table[name].equals(defaults[name]):
            columns[ours] = values
    if "submit_s" in columns and other_reading(as_floats(columns["submit_s"])):
        columns["submit_s"] = pc.binary_join_element_wise(
            columns["submit_s"].cast(pa.string()), "s", ""
        )
    if complete_from_us:
        columns[own.COMPLETE_FROM] = _tidy(np.full(table.num_rows, complete_from_us / MICROS))
    return pa.table(columns)


def _public(name: str, column: Any) -> tuple[str, Any]:
    if name in _THOUSANDTHS:
        return _THOUSANDTHS[name], _tidy(as_floats(column) / MILLI)
    if name.endswith("_us"):
        micros = as_floats(column)
        return f"{name[:-3]}_s", _tidy(np.where(micros >= NEVER, np.inf, micros / MICROS))
    return name, column


def _tidy(values: Any) -> pa.Array:
    """Whole numbers as integers, so that a CSV has 8 and not 8.0."""
    array = pa.array(values, mask=np.isnan(values))
    is_whole = not np.isinf(values).any() and not (np.floor(values) < values).any()
    return array.cast(pa.int64()) if is_whole else array


def write_trace(table: pa.Table, path: Path, complete_from_us: int = 0) -> None:
    """CSV or Parquet, by the suffix. The file appears whole or not at all, and replaces none."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{path}: cannot tell which format to write; end it in .csv or .parquet")
    if os.path.lexists(path):
        raise InputError(f"{path}: already exists; remove it, or choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    ours = own_table(table, complete_from_us)
    try:
        if suffix == ".csv":
            write_csv(ours, draft)
        else:
            import pyarrow.parquet as pq

            pq.write_table(ours, draft)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
