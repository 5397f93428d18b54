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
    Serialized, each is a tag, a length and then the bytes of a NumPy buffer.
    """

    def __init__(self, dtype: np.dtype[Any], first_version: int) -> None:
        super().__init__(dtype, first_version)
        self._row = np.dtype(("<i8", len(self._names)))

    def write(self, records: Records, message: Message, *, sparse: bool = False) -> None:
        """`sparse`: whether the reader can do without those of the first version that are all 0."""
        columns = np.frombuffer(records, self._row).T.copy()
        always = 0 if sparse else self._first_version
        pieces: list[bytes | memoryview] = []
        for at, bits in enumerate(np.bitwise_or.reduce(columns, axis=1).tolist()):
            if bits or at < always:
                pieces += _header(at + 1, len(records)), columns[at].data
        message.MergeFromString(b"".join(pieces))

    def read(self, message: Message) -> Records:
        present, data, at = message.ListFields(), message.SerializeToString(), 0
        rows = len(present[0][1]) if present else 0
        values = np.zeros(rows, self._row)
        for field, _ in present:
            if not data.startswith(header := _header(field.number, rows), at):
                return super().read(message)  # which says what is uneven
            values[:, field.number - 1] = np.frombuffer(data, "<i8", rows, at + len(header))
            at += len(header) + 8 * rows
        return np.ndarray(rows, self._dtype, values)


@lru_cache(maxsize=4096)
def _header(field: int, rows: int) -> bytes:
    return bytes([field << 3 | _LENGTH_DELIMITED]) + _varint(8 * rows)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
