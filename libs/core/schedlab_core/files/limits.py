"""How large a file may be. docs/traces.md states each limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from schedlab_core.errors import InputError
from schedlab_core.memory import MemoryLimit

MAX_BYTES = 4 << 30
"""Of a file, once decompressed."""
MAX_EXPANSION = 200
"""Times that a file may grow, past its first `FREE_EXPANSION_BYTES`. Real traces: 3 to 30."""
FREE_EXPANSION_BYTES = 64 << 20
MAX_LINE_BYTES = 1 << 20
MAX_ROWS = 50_000_000
MAX_COLUMNS = 1000
_CHUNK_BYTES = 1 << 18

# The bytes that reading takes, at its peak.
_PER_BYTE, _PER_ROW = 3, 220


class Meter:
    """The memory that one file's reading will take, as far as its reader has found out."""

    def __init__(self, limit: MemoryLimit, held: int) -> None:
        self._limit, self._held = limit, held
        self._parts: dict[str, int] = {}

    @property
    def needed(self) -> int:
        return sum(self._parts.values())

    def expect(self, name: str, part: str, size: int) -> None:
        self._parts[part] = max(size, self._parts.get(part, 0))
        subject = f"{name}: reading it{', beside the files before it,' * bool(self._held)}"
        self._limit.check(self._held + self.needed, subject, "export less of it")


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered(limit: MemoryLimit, held: int) -> Iterator[Meter]:
    """Within it, a reader raises TooLarge before it takes more than `limit` less `held`."""
    token = _meter.set(meter := Meter(limit, held))
    try:
        yield meter
    finally:
        _meter.reset(token)


def expect(name: str, size: int, part: str = "format") -> None:
    """Call before a step that takes `size` bytes, beyond those for the file's size and rows."""
    if meter := _meter.get():
        meter.expect(name, part, size)


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name}: holds more than the limit of {MAX_BYTES / 2**30:g} GiB; "
            "export a shorter period or fewer columns"
        )
    expect(name, size * _PER_BYTE, "size")


def check_unpacked(name: str, size: int, packed_size: int) -> None:
    check_size(name, size)
    if size > max(FREE_EXPANSION_BYTES, packed_size * MAX_EXPANSION):
        raise InputError(
            f"{name}: expands to more than the limit of {MAX_EXPANSION} times its size; "
            "if it is a real trace, unpack it first"
        )


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{name}: has more than the limit of {MAX_ROWS:,} rows; export a shorter period"
        )
    expect(name, rows * _PER_ROW, "rows")


def check_lines(name: str, text: bytes) -> None:
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        end = text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line = text.count(b"\n", 0, start) + 1
            raise InputError(
                f"{name}, line {line}: longer than the limit of {MAX_LINE_BYTES:,} bytes; "
                "check that this is the right file"
            )
        start = end + 1
    check_rows(name, count_line_ends(text) - 1)


def count_line_ends(text: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(text, np.uint8)
    chunks = (codes[at : at + _CHUNK_BYTES] for at in range(0, len(codes), _CHUNK_BYTES))
    return sum(int(np.count_nonzero(chunk == ord("\n"))) for chunk in chunks)
