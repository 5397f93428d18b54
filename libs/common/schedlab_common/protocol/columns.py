"""NumPy records to and from messages of columns that are named as their fields are."""

from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf.message import Message

from schedlab_common.protocol.errors import MalformedMessage
from schedlab_core.records import Records

_LENGTH_DELIMITED = 2


def write_columns(records: Records, message: Message) -> None:
    for name in records.dtype.names or ():
        getattr(message, name).extend(records[name].tolist())


def read_columns(message: Message, dtype: np.dtype[Any]) -> Records:
    names = dtype.names or ()
    rows = len(getattr(message, names[0]))
    records = np.zeros(rows, dtype)
    for name in names:
        column = getattr(message, name)
        if not column:
            continue
        if len(column) != rows:
            raise MalformedMessage(
                f"in its {message.DESCRIPTOR.name}, the column {name} has {len(column)} values "
                f"but {names[0]} has {rows}"
            )
        records[name] = column
    return records


class PackedColumns:
    """The same conversion, many times quicker, for the tables of every round trip.

    Their columns are sfixed64 fields, numbered from 1 in the record's order. Serialized, each is
    a tag, a length and then the bytes of a NumPy buffer, so the whole message is one strided
    view of the records.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        names = dtype.names or ()
        self._dtype, self._first, self._width = dtype, names[0], len(names)
        self._row = np.dtype(("<i8", len(names)))

    def write(self, records: Records, message: Message) -> None:
        rows = len(records)
        headers, stride = _layout(self._width, rows)
        data = bytearray(self._width * stride)
        for at, header_bytes in enumerate(headers):
            data[at::stride] = header_bytes
        view = np.ndarray((rows, self._width), "<i8", data, len(headers), (8, stride))
        view[...] = np.frombuffer(records, self._row)
        message.MergeFromString(data)  # type: ignore[arg-type]

    def read(self, message: Message) -> Records:
        rows = len(getattr(message, self._first))
        data = message.SerializeToString()
        headers, stride = _layout(self._width, rows)
        found = [data[at::stride] for at in range(len(headers))]
        if len(data) != self._width * stride or found != headers:
            # No rows, uneven columns, or fields of a later release.
            return read_columns(message, self._dtype) if data else np.empty(0, self._dtype)
        view = np.ndarray((rows, self._width), "<i8", data, len(headers), (8, stride))
        return np.ndarray(rows, self._dtype, view.copy())


@lru_cache(maxsize=4096)
def _layout(width: int, rows: int) -> tuple[list[bytes], int]:
    """The first byte of every column's header, then the second and so on; and a column's size."""
    tags = bytes(field << 3 | _LENGTH_DELIMITED for field in range(1, width + 1))
    headers = [tags, *(bytes([byte]) * width for byte in _varint(8 * rows))]
    return headers, len(headers) + 8 * rows


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
