"""sacct quotes nothing, so a job's name can put a bar or a line break into its row."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.plurals import counted
from schedlab_core.traces.delimited import Header
from schedlab_core.traces.formats.submit_line import COMMAND_WORD

JOB_ID = r"\d+(?:[_+](?:\d+|\[[^\]]*\]?))?"
_FREE_TEXT = (
    *("jobname", "comment", "admincomment", "systemcomment", "constraints", "extra"),
    *("workdir", "submitline", "stdin", "stdout", "stderr", "licenses", "container"),
)
_DATE = rb"\d{4}-.*|\d{9,}|Unknown|None|"
_MARKS = {
    **dict.fromkeys(("jobid", "jobidraw"), JOB_ID.encode() + rb"(?:\..*)?"),
    **dict.fromkeys(("submit", "eligible", "start", "end"), _DATE),
    **dict.fromkeys(("alloctres", "reqtres"), rb"\w+=.*|"),
    **dict.fromkeys(("elapsed", "elapsedraw", "ncpus", "alloccpus", "reqcpus"), rb"[-\d:.]*"),
    "state": rb"[A-Z_]+(?: by \d+)?|",
}
"""Cells that little else looks like."""
_SHAPES = {
    **dict.fromkeys(("timelimit", "timelimitraw"), rb"[-\d:]*|UNLIMITED|Partition_Limit|INVALID"),
    **dict.fromkeys(("priority", "allocnodes", "nnodes", "reqnodes"), rb"[-\d.]*K?"),
    **dict.fromkeys(("user", "account", "partition", "qos"), rb"[^\s/\"']*"),
    "reqmem": rb"[\d.]*[KMGTP]?[cn?]?",
    "workdir": rb"/.*|",
    "nodelist": rb"[^\s/\"']*|None assigned",
}
"""What other cells can be, which tells between the owners of a bar."""
_MOST_LINES_A_ROW = 100
_MOST_FAILED_JOINS = 1000
"""Past this the file is no dump with a few odd names, and to go on trying would be slow."""
_CHUNK_BYTES = 1 << 20
_BAR = "\x1f"
"""Stands for a bar within a mended cell."""
_COMMAND = re.compile(COMMAND_WORD.encode())


def with_bars(cells: Any) -> Any:
    """The cells of a free text as they were before mending."""
    return pc.replace_substring(cells, _BAR, "|")


def mend(text: bytes, header: Header, wanted: Collection[str]) -> tuple[bytes, list[str]]:
    """Makes such rows whole, and keeps every line's number. Other odd lines stay, to be refused."""
    rows = _Rows(header, wanted)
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
    def __init__(self, header: Header, wanted: Collection[str]) -> None:
        keys = header.keys
        self.width = len(keys)
        self.free = [index for index, key in enumerate(keys) if key in _FREE_TEXT]
        self._wanted = {index for index, key in enumerate(keys) if key in wanted}
        self._texts = self._wanted.intersection(self.free)
        self._wanted -= self._texts
        self._submit_line = keys.index("submitline") if "submitline" in keys else None
        self._marks = _compiled(keys, _MARKS)
        self._shapes = _compiled(keys, _MARKS | _SHAPES)
        # Each run of columns ends with a free text, or with the row.
        ends = sorted({*self.free, self.width - 1})
        self._runs = [range(last + 1, end + 1) for last, end in pairwise([-1, *ends])]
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
        return (self._with_texts(readings.pop(), row), line_count) if len(readings) == 1 else None

    def _with_texts(self, reading: bytes, row: bytes) -> bytes:
        """Add the free texts that we read. A bar that either of two may own goes to the later."""
        if not self._texts:
            return reading
        cells, mended = row.split(b"|"), reading.split(b"|")
        chosen = [0]
        for run, shifts in zip(self._runs, self._shifts(cells), strict=True):
            shifts = [shift for shift in shifts if shift >= chosen[-1]] or shifts
            if (at := self._submit_line) is not None and at in run:
                shifts = [shift for shift in shifts if _COMMAND.match(cells[at + shift])] or shifts
            chosen.append(shifts[0])
        chosen.append(len(cells) - self.width)
        for run, (shift, following) in zip(self._runs, pairwise(chosen[1:]), strict=True):
            if (at := run[-1]) in self._texts:
                mended[at] = _BAR.encode().join(cells[at + shift : at + following + 1])
        return b"|".join(mended)

    def readings(self, row: bytes) -> set[bytes]:
        """The cells that we read, however the texts may share the spare bars: two ways at most."""
        cells = row.split(b"|")
        shifts = self._shifts(cells)
        if not all(shifts):
            return set()
        ways = [
            list({self._wanted_of(cells, run, shift): None for shift in each})
            for run, each in zip(self._runs, shifts, strict=True)
        ]
        return {b"|".join(way[pick] for way in ways) for pick in (0, -1)}

    def _shifts(self, cells: list[bytes]) -> list[list[int]]:
        """For each run of columns, how many spare bars may lie before it in a sound row."""
        spare = len(cells) - self.width
        if spare < 0:
            return [[]]
        tried = [range(1), *[range(spare + 1)] * (len(self._runs) - 1)]
        if self.width - 1 not in self.free:
            tried[-1] = range(spare, spare + 1)
        found, least, most = [], 0, spare
        for run, shifts in zip(self._runs, tried, strict=True):
            found.append([s for s in shifts if s >= least and self._is_sound(cells, run, s)])
            least = min(found[-1], default=spare + 1)
        for each in reversed(found):
            each[:] = [shift for shift in each if shift <= most]
            most = max(each, default=-1)
        return found

    def _is_sound(self, cells: list[bytes], run: range, shift: int) -> bool:
        shapes = self._shapes
        return all(shapes[at].fullmatch(cells[at + shift].strip()) for at in run if at in shapes)

    def _wanted_of(self, cells: list[bytes], run: range, shift: int) -> bytes:
        return b"|".join(cells[at + shift] if at in self._wanted else b"" for at in run)

    def is_stray(self, line: bytes) -> bool:
        """Whether it is part of the text that ends the row above, or starts the row below."""
        cells = line.split(b"|")
        has_makings_of_a_row = any(
            at < len(cells) and cells[at] and mark.fullmatch(cells[at])
            for at, mark in self._marks.items()
        )
        return self._free_at_an_end and len(cells) < self.width and not has_makings_of_a_row


def _compiled(keys: list[str], patterns: dict[str, bytes]) -> dict[int, re.Pattern[bytes]]:
    return {index: re.compile(patterns[key]) for index, key in enumerate(keys) if key in patterns}
