"""An opening's columns by task, to and from their wire form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.wire import scheduler_pb2 as wire

# Type: the field that holds the values, and their dtype.
_NUMBERS: dict[wire.ColumnType.ValueType, tuple[str, np.dtype[Any]]] = {
    wire.COLUMN_TYPE_FLOAT: ("floats", np.dtype(np.float64)),
    wire.COLUMN_TYPE_INTEGER: ("integers", np.dtype(np.int64)),
    wire.COLUMN_TYPE_FLAG: ("flags", np.dtype(np.bool_)),
}
_TYPES = {dtype: kind for kind, (_, dtype) in _NUMBERS.items()}
_ROWS_AT_ONCE = 1 << 16
"""As Python objects, values take several times their room in an array."""


def write_task_column(values: NDArray[Any], column: wire.TaskColumn) -> None:
    is_text = values.dtype == object
    column.type = wire.COLUMN_TYPE_TEXT if is_text else _TYPES[values.dtype]
    indexes: dict[str, int] = {}
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = values[start : start + _ROWS_AT_ONCE].tolist()
        if is_text:
            column.text_indexes.extend([indexes.setdefault(text, len(indexes)) for text in rows])
        else:
            getattr(column, _NUMBERS[column.type][0]).extend(rows)
    column.texts.extend(indexes)


def read_task_column(column: wire.TaskColumn, task_count: int) -> NDArray[Any]:
    what = f"the task column {column.name[:100]!r}"
    if column.type == wire.COLUMN_TYPE_TEXT:
        indexes = np.fromiter(column.text_indexes, np.uint32)
        if (indexes >= len(column.texts)).any():
            raise MalformedMessage(f"{what} has an index beyond its texts")
        values = np.fromiter(column.texts, object)[indexes]
    elif column.type in _NUMBERS:
        field, dtype = _NUMBERS[column.type]
        values = np.fromiter(getattr(column, field), dtype)
    else:
        raise MalformedMessage(f"{what} has the unknown type {column.type}")
    if len(values) != task_count:
        raise MalformedMessage(f"{what} has {len(values)} values for {task_count} tasks")
    return values
