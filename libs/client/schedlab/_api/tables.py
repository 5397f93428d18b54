"""Tables in memory as input files, so that a run has one way to read, upload and keep them."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from schedlab_core.errors import InputError


def as_file(table: object, scratch_file: Path) -> Path | None:
    """A path as it is; anything that Arrow takes for a table, written to `scratch_file`."""
    if table is None:
        return None
    if isinstance(table, str | os.PathLike):
        return Path(table)
    try:
        if isinstance(table, list):  # Table.from_pylist would keep the first row's keys alone
            arrow = pa.Table.from_struct_array(pa.array(table))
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
