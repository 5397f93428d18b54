"""The columns of a trial's tasks that only plugins read, as NumPy arrays in users' units."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schedlab_core.tables import further_columns
from schedlab_core.task_columns import TASK_COLUMNS, TaskColumn, Unit
from schedlab_core.units import NEVER


def plugin_columns(tasks: pa.Table) -> dict[str, NDArray[Any]]:
    """Numbers are float64, with NaN for a blank. Text is an array of `str` objects."""
    columns = {
        column.name: _declared(column, tasks[column.stored])
        for column in TASK_COLUMNS
        if column.for_plugins
    }
    for name, cells in further_columns(tasks).items():
        columns[name] = _numbers(cells) if cells.type == pa.float64() else as_objects(cells)
    for values in columns.values():
        values.flags.writeable = False
    return columns


def _declared(column: TaskColumn, cells: pa.ChunkedArray) -> NDArray[Any]:
    if column.is_text:
        return as_objects(cells)
    values = _numbers(cells)
    if column.unit is Unit.SECONDS:
        values = np.where(values >= NEVER, np.inf, values)
    return values / column.scale


def _numbers(cells: pa.ChunkedArray) -> NDArray[np.float64]:
    return np.asarray(cells.cast(pa.float64(), safe=False))


def as_objects(cells: pa.ChunkedArray) -> NDArray[np.object_]:
    """Equal texts share one object, and none is made for a text that no row has."""
    encoded = cells.dictionary_encode().combine_chunks()
    used, rows = np.unique(np.asarray(encoded.indices), return_inverse=True)
    return np.array(encoded.dictionary.take(used).to_pylist(), object)[rows]
