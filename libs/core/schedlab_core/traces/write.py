"""Nodes, tasks and speeds in schedlab's own format."""

import os
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.files.csv_text import write_csv
from schedlab_core.speed_table import ANY_NODES, SPEED_SCHEMA
from schedlab_core.tables import further_columns, has_work, node_table, task_table
from schedlab_core.task_columns import SLURM_COLUMNS, TASK_COLUMNS
from schedlab_core.traces.doubtful_times import other_reading
from schedlab_core.traces.formats import own
from schedlab_core.traces.raw_table import as_floats
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MICROS, MILLI, NEVER

_DECLARED = {column.stored: column for column in TASK_COLUMNS + SLURM_COLUMNS}


def own_table(table: pa.Table, complete_from_us: int = 0, dated: Trace | None = None) -> pa.Table:
    """A table under our public columns, less optional ones that say nothing.

    A Slurm dump takes its date from `dated`, since its site's reservations go by that.
    """
    if table.schema == SPEED_SCHEMA:
        gpus, nodes = as_floats(table["gpu_milli"]) / MILLI, as_floats(table["nodes"])
        counts = {"gpus": _tidy(gpus), "nodes": _tidy(np.where(nodes == ANY_NODES, np.nan, nodes))}
        kind, model, rate = table.select(["kind", "gpu_model", "rate"]).columns
        return pa.table({"kind": kind, "gpu_model": model, **counts, "rate": rate})
    if "node" in table.column_names:
        form, defaults = own.NODES, node_table(node=table["node"])
    else:
        form, defaults = own.TASKS, task_table(task=table["task"])
    if form is own.TASKS and has_work(table):  # its duration is only derived
        stated = pc.if_else(table["work"].is_valid(), None, table["duration_us"])
        table = table.set_column(table.column_names.index("duration_us"), "duration_us", stated)
    stored = {
        _DECLARED[name].name if name in _DECLARED else name: name for name in defaults.column_names
    }
    further = further_columns(table)
    kept = {
        ours
        for ours, name in stored.items()
        if ours in form.required or not table[name].equals(defaults[name])
    }
    if "work" in kept and table["duration_us"].null_count == len(table):
        kept.remove("duration_s")
    # Beside no `gpus`, a further column `gpu_type` would be refused as its misspelling.
    while meant := {ours for _, ours in own.misspelt(form, [*kept, *further])}:
        kept |= meant
    columns = {ours: _public(name, table[name]) for ours, name in stored.items() if ours in kept}
    if "submit_s" in columns and other_reading(as_floats(columns["submit_s"])):
        columns["submit_s"] = pc.binary_join_element_wise(
            columns["submit_s"].cast(pa.string()), "s", ""
        )
    for column in SLURM_COLUMNS:
        if column.stored in table.column_names:
            columns[column.name] = _public(column.stored, table[column.stored])
    if dated and dated.origin and "slurm_recorded" in columns:
        columns[own.TIME_ZERO] = _time_zero(dated.origin, dated.utc_offsets, table)
    if complete_from_us:
        columns[own.COMPLETE_FROM] = _tidy(np.full(table.num_rows, complete_from_us / MICROS))
    for key, cells in further.items():
        columns[key] = _tidy(as_floats(cells)) if cells.type == pa.float64() else cells
    return pa.table(columns)


def _time_zero(origin: datetime, offsets: Sequence[tuple[float, int]], tasks: pa.Table) -> pa.Array:
    if not offsets:
        spelt = origin.isoformat() if origin.tzinfo is None else f"{origin.timestamp():.6f}"
        return pa.repeat(spelt, tasks.num_rows)
    moments = origin.timestamp() + as_floats(tasks["submit_us"]) / MICROS
    periods = np.searchsorted([since for since, _ in offsets[1:]], moments, side="right")
    zones = (timezone(timedelta(seconds=offset)) for _, offset in offsets)
    return pa.array([origin.astimezone(zone).isoformat() for zone in zones]).take(periods)


def _public(name: str, cells: Any) -> Any:
    if name not in _DECLARED or (column := _DECLARED[name]).scale == 1:
        return cells
    values = as_floats(cells)
    return _tidy(np.where(values >= NEVER, np.inf, values / column.scale))


def _tidy(values: Any) -> pa.Array:
    """Whole numbers as integers, so that a CSV has 8 and not 8.0."""
    array = pa.array(values, mask=np.isnan(values))
    is_whole = not (np.abs(values) >= 2**53).any() and not (np.floor(values) < values).any()
    return array.cast(pa.int64()) if is_whole else array


def write_trace(
    table: pa.Table, path: Path, complete_from_us: int = 0, dated: Trace | None = None
) -> None:
    """CSV or Parquet, by the suffix. The file appears whole or not at all, and replaces none."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{path}: cannot tell which format to write; end it in .csv or .parquet")
    if os.path.lexists(path):
        raise InputError(f"{path}: already exists; remove it, or choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    ours = own_table(table, complete_from_us, dated)
    try:
        if suffix == ".csv":
            write_csv(ours, draft)
        else:
            import pyarrow.parquet as pq

            pq.write_table(ours, draft)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
