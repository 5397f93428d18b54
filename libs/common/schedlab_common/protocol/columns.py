"""NumPy records to and from messages of columns that are named as their fields are."""

from typing import Any

import numpy as np
from google.protobuf.message import Message

from schedlab_common.protocol.errors import MalformedMessage
from schedlab_core.model.protocol import Records

_LENGTH_DELIMITED = 2


def write_columns(records: Records, message: Message) -> None:
    for name in records.dtype.names or ():
        getattr(message, name).extend(records[name].tolist())


def read_columns(message: Message, dtype: np.dtype[Any]) -> Records:
    names = dtype.names or ()
    rows = len(getattr(message, names[0]))
    records = np.empty(rows, dtype)
    for name in names:
        column = getattr(message, name)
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
        self._dtype = dtype
        self._width = len(dtype.names or ())
        self._tags = [bytes([(i + 1) << 3 | _LENGTH_DELIMITED]) for i in range(self._width)]

    def write(self, records: Records, message: Message) -> None:
        length = _varint(8 * len(records))
        columns = np.ascontiguousarray(records).view("<i8").reshape(-1, self._width).T
        pieces = []
        for tag, column in zip(self._tags, columns, strict=True):
            pieces += (tag, length, column.tobytes())
        message.MergeFromString(b"".join(pieces))

    def read(self, message: Message) -> Records:
        rows = len(getattr(message, (self._dtype.names or ())[0]))
        data = message.SerializeToString()
        length = _varint(8 * rows)
        header = 1 + len(length)
        stride = header + 8 * rows
        regular = len(data) == self._width * stride and all(
            data.startswith(tag + length, i * stride) for i, tag in enumerate(self._tags)
        )
        if not regular:  # no rows, uneven columns, or fields of a later release
            return read_columns(message, self._dtype) if data else np.empty(0, self._dtype)
        view = np.ndarray((rows, self._width), "<i8", data, header, (8, stride))
        return view.copy().view(self._dtype).reshape(rows)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
