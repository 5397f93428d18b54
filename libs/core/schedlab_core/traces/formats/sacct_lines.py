"""sacct quotes nothing, so a job's name can put a bar or a line break into its row."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from schedlab_core.plurals import counted
from schedlab_core.traces.delimited import Header

JOB_ID = r"\d+(?:[_+](?:\d+|\[[^\]]*\]?))?"
_FREE_TEXT = (
    *("jobname", "comment", "admincomment", "systemcomment", "constraints", "extra"),
    *("workdir", "submitline", "stdin", "stdout", "stderr", "licenses"),
)
_DATE = rb"\d{4}-.*|\d{9,}|Unknown|None|"
_SHAPES = {
    **dict.fromkeys(("jobid", "jobidraw"), JOB_ID.encode() + rb"(?:\..*)?"),
    **dict.fromkeys(("submit", "eligible", "start", "end"), _DATE),
    **dict.fromkeys(("alloctres", "reqtres"), rb"\w+=.*|"),
    **dict.fromkeys(("elapsed", "elapsedraw", "ncpus", "alloccpus", "reqcpus"), rb"[-\d:.]*"),
    "state": rb"[A-Z_]+(?: by \d+)?|",
}
_MOST_LINES_A_ROW = 100
_MOST_FAILED_JOINS = 1000
"""Past this the file is no dump with a few odd names, and to go on trying would be slow."""
_CHUNK_BYTES = 1 << 20


def mend(text: bytes, header: Header) -> tuple[bytes, list[str]]:
    """Makes such rows whole, and keeps every line's number. Other odd lines stay, to be refused."""
    rows = _Rows(header)
    if not rows.free or header.end == len(text):
        return text, []
    starts, bars = _count_bars(text, header.end)

    def lines_from(first: int) -> Iterator[bytes]:
        for line in range(first, min(first + _MOST_LINES_A_ROW, len(bars))):
            yield text[starts[line] : starts[line + 1]].rstrip(b"\n")

    pieces: list[bytes | memoryview] = []
    copied, next_line = 0, 0
    strays = []
    for line in np.flatnonzero((bars != rows.width - 1) & (np.diff(starts) > 1)).tolist():
        if line < next_line:
            continue
        # A bar before the name's line break can give the line above the right width by chance.
        if line > next_line and not rows.readings(next(lines_from(line - 1))):
            line -= bool(rows.join(lines_from(line - 1)))
        if not (mended := rows.join(lines_from(line))):
            if not rows.is_stray(next(lines_from(line))):
                continue
            mended = b"", 1
            strays.append(header.line + 1 + line)
        row, line_count = mended
        next_line = line + line_count
        pieces += [memoryview(text)[copied : starts[line]], row, b"\n" * line_count]
        copied = starts[next_line]
    notes = [
        "A line that is no row is taken to be part of a job's name or comment "
        f"({counted(len(strays), 'line')}, from line {first})."
        for first in strays[:1]
    ]
    return b"".join([*pieces, memoryview(text)[copied:]]) if pieces else text, notes


def _count_bars(text: bytes, start: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Where each line starts (and the last one ends), and how many bars it has."""
    starts, bars = [], []
    while start < len(text):
        end = text.find(b"\n", start + _CHUNK_BYTES) + 1 or len(text)
        chunk = np.frombuffer(text, np.uint8, end - start, start)
        firsts = np.append(0, np.flatnonzero(chunk[:-1] == ord("\n")) + 1)
        bars.append(np.add.reduceat(chunk == ord("|"), firsts, dtype=np.int32))
        starts.append(firsts + start)
        start = end
    return np.append(np.concatenate(starts), len(text)), np.concatenate(bars)


class _Rows:
    def __init__(self, header: Header) -> None:
        keys = header.keys
        self.width = len(keys)
        self.free = [keys.index(key) for key in _FREE_TEXT if key in keys]
        self._shapes = {
            index: re.compile(_SHAPES[key]) for index, key in enumerate(keys) if key in _SHAPES
        }
        last = self.width - 1 - (keys[-1] == "")  # `sacct -p` ends each row with a bar
        self._free_at_an_end = 0 in self.free or last in self.free
        self._failures = 0

    def join(self, lines: Iterator[bytes]) -> tuple[bytes, int] | None:
        """The row that starts with the first of these lines, and how many lines it takes."""
        row, line_count = next(lines), 1
        if b"|" not in row:
            return None
        while not (readings := self.readings(row)):
            following = next(lines, None)
            if following is None or self.readings(following) or self._failures > _MOST_FAILED_JOINS:
                self._failures += 1
                return None
            row, line_count = row + b" " + following, line_count + 1
        return (readings.pop(), line_count) if len(readings) == 1 else None

    def readings(self, row: bytes) -> set[bytes]:
        """The row less its free text, for each owner of the spare bars that leaves it sound."""
        cells = row.split(b"|")
        spare = len(cells) - self.width
        found = set()
        for index in self.free if spare >= 0 else ():
            tried = [*cells[: index + 1], *cells[index + spare + 1 :]]
            if all(shape.fullmatch(tried[at].strip()) for at, shape in self._shapes.items()):
                found.add(b"|".join(b"" if at in self.free else c for at, c in enumerate(tried)))
        return found

    def is_stray(self, line: bytes) -> bool:
        """Whether it is part of the text that ends the row above, or starts the row below."""
        cells = line.split(b"|")
        has_makings_of_a_row = any(
            at < len(cells) and cells[at] and shape.fullmatch(cells[at])
            for at, shape in self._shapes.items()
        )
        return self._free_at_an_end and len(cells) < self.width and not has_makings_of_a_row
