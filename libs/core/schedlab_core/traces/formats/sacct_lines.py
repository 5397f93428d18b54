"""sacct quotes nothing, so a job's name can put a bar or a line break into its row."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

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
_CHUNK_BYTES = 1 << 20


def mend(text: bytes, header: Header) -> bytes:
    """Makes such rows whole, and keeps every line's number. Other odd lines stay, to be refused."""
    rows = _Rows(header)
    if not rows.free or header.end == len(text):
        return text
    starts, bars = _count_bars(text, header.end)

    def lines_from(first: int) -> Iterator[bytes]:
        for line in range(first, min(first + _MOST_LINES_A_ROW, len(bars))):
            yield text[starts[line] : starts[line + 1]].rstrip(b"\n")

    pieces: list[bytes | memoryview] = []
    copied, next_line = 0, 0
    for line in np.flatnonzero((bars != rows.width - 1) & (np.diff(starts) > 1)).tolist():
        if line >= next_line and (mended := rows.mend(lines_from(line))):
            row, line_count = mended
            next_line = line + line_count
            pieces += [memoryview(text)[copied : starts[line]], row, b"\n" * line_count]
            copied = starts[next_line]
    return b"".join([*pieces, memoryview(text)[copied:]]) if pieces else text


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

    def mend(self, lines: Iterator[bytes]) -> tuple[bytes, int] | None:
        """The row that starts with the first of these lines, and how many lines it takes."""
        first = next(lines)
        row, line_count = first, 1
        while row.count(b"|") < self.width - 1:
            following = next(lines, None)
            if following is None or self._whole(following):
                break
            row, line_count = row + b" " + following, line_count + 1
        if whole := self._whole(row):
            return whole, line_count
        if self._free_at_an_end and first.count(b"|") < self.width - 1 and not self._cut(first):
            return b"", 1  # part of the name of the row above or below
        return None

    def _whole(self, row: bytes) -> bytes | None:
        """The row with its spare bars given to the first free text that leaves the rest sound."""
        cells = row.split(b"|")
        spare = len(cells) - self.width
        for index in self.free if spare >= 0 else ():
            end = index + spare + 1
            tried = [*cells[:index], "¦".encode().join(cells[index:end]), *cells[end:]]
            if all(shape.fullmatch(tried[at].strip()) for at, shape in self._shapes.items()):
                return b"|".join(tried)
        return None

    def _cut(self, line: bytes) -> bool:
        """Whether a short line has the makings of a job's row."""
        cells = line.split(b"|")
        return any(
            at < len(cells) and bool(cells[at]) and bool(shape.fullmatch(cells[at]))
            for at, shape in self._shapes.items()
        )
