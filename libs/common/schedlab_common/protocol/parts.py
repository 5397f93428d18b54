"""Large messages in pieces, since NATS closes a connection that sends over 1 MiB at once."""

from collections.abc import Iterator
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.wire import scheduler_pb2 as wire

PART_BYTES = 512 * 1024
MAX_PARTS = 4095
"""Protocol Buffers reads no message of 2 GiB."""

M = TypeVar("M", bound=Message)


def parse(kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise MalformedMessage(f"its {len(data)} bytes are not a {kind.__name__}") from None


def split(data: bytes) -> Iterator[wire.Part]:
    for start in range(0, len(data), PART_BYTES):
        end = start + PART_BYTES
        yield wire.Part(data=data[start:end], last=end >= len(data))


class Assembly:
    """The pieces of one message so far."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, part: wire.Part) -> bytes | None:
        """The whole message, once this is its last piece."""
        self._pieces.append(part.data)
        if part.last:
            pieces, self._pieces = self._pieces, []
            return b"".join(pieces)
        if len(self._pieces) >= MAX_PARTS:
            raise MalformedMessage(f"it has over {MAX_PARTS} parts")
        return None
