"""NumPy records to and from messages of columns that are named as their fields are."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf.message import Message

from schedlab_common.protocol.errors import MalformedMessage
from schedlab_core.records import Records

_LENGTH_DELIMITED = 2


class Columns:
    """One table's wire form. A column that is absent has its default, 0 unless given, in every row.

    The `first_version`'s columns, which come first, are always written, because its readers
    require them. Those after them are written up to the last that differs from its default.
    """

    def __init__(
        self, dtype: np.dtype[Any], first_version: int, defaults: Mapping[str, int] | None = None
    ) -> None:
        self._dtype, self._names = dtype, dtype.names or ()
        self._first_version, self._defaults = first_version, defaults or {}

    def write(self, records: Records, message: Message) -> None:
        for name in self._names[: self._width(records)]:
            getattr(message, name).extend(records[name].tolist())

    def read(self, message: Message) -> Records:
        present = {name: column for name in self._names if (column := getattr(message, name))}
        first = next(iter(present), "")
        records = np.zeros(len(present.get(first, ())), self._dtype)
        for name, default in self._defaults.items():
            records[name] = default
        for name, column in present.items():
            if len(column) != len(records):
                raise MalformedMessage(
                    f"in its {message.DESCRIPTOR.name}, the column {name} has {len(column)} values "
                    f"but {first} has {len(records)}"
                )
            records[name] = column
        return records

    def _width(self, records: Records) -> int:
        """The number of columns to write."""
        for width in range(len(self._names), self._first_version, -1):
            name = self._names[width - 1]
            default = self._defaults.get(name)
            if np.count_nonzero(records[name] != default if default else records[name]):
                return width
        return self._first_version


class PackedColumns(Columns):
    """The same conversion, many times quicker, for the tables of every round trip.

    Their columns are sfixed64 fields with the default 0, numbered from 1 in the record's order.
    Serialized, each is a tag, a length and then the bytes of a NumPy buffer, so the whole message
    is one strided view of the records.
    """

    def __init__(self, dtype: np.dtype[Any], first_version: int) -> None:
        super().__init__(dtype, first_version)
        self._row = np.dtype(("<i8", len(self._names)))

    def write(self, records: Records, message: Message) -> None:
        rows, width = len(records), self._width(records)
        headers, stride = _layout(width, rows)
        data = bytearray(width * stride)
        for at, header_bytes in enumerate(headers):
            data[at::stride] = header_bytes
        view = np.ndarray((rows, width), "<i8", data, len(headers), (8, stride))
        view[...] = np.frombuffer(records, self._row)[:, :width]
        message.MergeFromString(data)  # type: ignore[arg-type]

    def read(self, message: Message) -> Records:
        rows = len(getattr(message, self._names[0]))
        data = message.SerializeToString()
        width = min(len(data) // _layout(1, rows)[1], len(self._names))
        headers, stride = _layout(width, rows)
        found = [data[at::stride] for at in range(len(headers))]
        if not rows or len(data) != width * stride or found != headers:
            # No rows; or a column is absent before the last, uneven, or of a later release.
            return super().read(message) if data else np.empty(0, self._dtype)
        view = np.ndarray((rows, width), "<i8", data, len(headers), (8, stride))
        if width == len(self._names):
            return np.ndarray(rows, self._dtype, view.copy())
        values = np.zeros(rows, self._row)
        values[:, :width] = view
        return np.ndarray(rows, self._dtype, values)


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
