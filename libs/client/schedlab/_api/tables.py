"""Tables in memory as input files, so that a run has one way to read, upload and keep them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from schedlab._run.source import Source, open_experiment
from schedlab_core.errors import InputError


def open_with_tables(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None,
    nodes: object,
    tasks: object,
    speeds: object,
    scratch: Path,
) -> Source:
    """Open an experiment as the Python API takes it. Its tables are written into `scratch`."""
    return open_experiment(
        experiment,
        overrides or {},
        as_file(nodes, scratch / "nodes.parquet"),
        as_file(tasks, scratch / "tasks.parquet"),
        as_file(speeds, scratch / "speeds.parquet"),
    )


def plugin_paths(plugins: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> list[Path]:
    return [Path(plugins)] if isinstance(plugins, str | os.PathLike) else list(map(Path, plugins))


def as_file(table: object, scratch_file: Path) -> Path | None:
    """A path as it is; anything that Arrow takes for a table, written to `scratch_file`."""
    if table is None:
        return None
    if isinstance(table, str | os.PathLike):
        return Path(table)
    try:
        if isinstance(table, list):  # Table.from_pylist would keep the first row's keys alone
            arrow = pa.Table.from_struct_array(pa.array(table, from_pandas=True))
        else:
            arrow = pa.table(table)
        # pandas adds its index as a column when it is not 0, 1, 2…
        kept = [name for name in arrow.column_names if not name.startswith("__index_level_")]
        pq.write_table(arrow.select(kept).replace_schema_metadata(), scratch_file)
    except (TypeError, ValueError, AttributeError, KeyError, pa.ArrowException) as error:
        raise InputError(
            f"{scratch_file.stem}: cannot be read as a table ({error}); give an Arrow, pandas or "
            "Polars table, a dict of columns or a list of rows"
        ) from None
    return scratch_file
