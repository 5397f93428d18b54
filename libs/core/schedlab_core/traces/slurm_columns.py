"""Reading and setting the optional columns of a table of tasks: see `SLURM_COLUMNS`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.records import NONE
from schedlab_core.task_columns import SLURM_COLUMNS, Unit

DECLARED = {column.stored: column for column in SLURM_COLUMNS}


def default_of(name: str) -> pa.Scalar:
    column = DECLARED[name]
    if not column.is_number:
        return pa.scalar("" if column.is_text else False)
    if column.unit is Unit.NUMBER:
        return pa.scalar(column.default, pa.float64())
    return pa.scalar(column.default and round(column.default * column.scale), pa.int64())


def texts(tasks: pa.Table, name: str) -> pa.ChunkedArray:
    """The column, or its default in every row."""
    if name in tasks.column_names:
        return tasks[name]
    return pa.chunked_array([pa.repeat(default_of(name), tasks.num_rows)])


def values(tasks: pa.Table, name: str) -> NDArray[Any]:
    """A column of whole numbers or flags, as a copy. What is unknown is NONE."""
    cells = texts(tasks, name)
    return np.array(cells.fill_null(NONE) if cells.null_count else cells)


def with_slurm(tasks: pa.Table, **columns: Any) -> pa.Table:
    """Set these columns. An optional one that says nothing is left out."""
    places = {name: place for place, name in enumerate(DECLARED)}
    for name, given in sorted(columns.items(), key=lambda item: places.get(item[0], 0)):
        is_there = name in tasks.column_names
        kind = default_of(name).type if name in DECLARED else None
        is_arrow = isinstance(given, pa.Array | pa.ChunkedArray)
        cells = given if is_arrow else pa.array(given, kind)
        if name in DECLARED and _is_all(cells, default_of(name)):
            tasks = tasks.drop_columns([name]) if is_there else tasks
        elif is_there:
            tasks = tasks.set_column(tasks.schema.get_field_index(name), name, cells)
        else:
            tasks = tasks.append_column(name, cells)
    return tasks


def without(tasks: pa.Table, *names: str) -> pa.Table:
    return tasks.drop_columns([name for name in names if name in tasks.column_names])


def _is_all(cells: Any, default: pa.Scalar) -> bool:
    if not default.is_valid:
        return bool(cells.null_count == len(cells))
    return not pc.any(pc.not_equal(cells, default)).as_py()
