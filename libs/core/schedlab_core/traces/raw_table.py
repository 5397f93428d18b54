"""The rows of one file while a reader decodes them, and the account of those that it drops."""

import copy
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.errors import InputError
from schedlab_core.records import Flags, Floats
from schedlab_core.tables import column_key
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.trace import Count

PADDING = " \t\xa0"
BAD_ROW = "bad value"
TOTALS = "row of totals"
TOTALS_LABEL = re.compile(r"((grand )?total[ei]?s?|sum(me|a)?|gesamt(summe|ergebnis)?):?", re.I)
SKIP_HINT = "Mend it, or skip such rows with `skip_bad_rows: true` (--skip-bad-rows)"


def as_mask(flags: Any) -> Flags:
    return np.asarray(pc.fill_null(flags, False))


def as_floats(numbers: Any) -> Floats:
    return np.asarray(numbers.cast(pa.float64(), safe=False))


class RawTable:
    """Columns go by `column_key`. Readers mark rows to skip, and the rest are kept at the end.

    A numeric column has NaN where a cell is blank.
    """

    def __init__(
        self, table: pa.Table, name: str, options: ReadOptions, place: Callable[[int], str]
    ) -> None:
        self.name = name
        self.options = options
        self.headers = {column_key(header): header for header in table.column_names}
        self.columns = dict(zip(map(column_key, table.column_names), table.columns, strict=True))
        self.further: dict[str, pa.ChunkedArray] = {}
        """Columns for plugins, with every row. They have no say in how ours are read."""
        self.rows_read: int = table.num_rows
        self.keep: Flags = np.ones(table.num_rows, bool)
        self.skipped: dict[str, Count] = {}
        self.never_ran: dict[str, Flags] = {}
        self.notes: list[str] = []
        self.origin: datetime | None = None
        self.utc_offsets: tuple[tuple[float, int], ...] = ()
        self.for_slurm = False
        """Whether to read what only the scheduler `slurm` needs."""
        self.has_speeds = False
        """Whether it is read with a speed table."""
        self.processors: int | None = None
        self.complete_from_us = 0
        self.usual_decimal: str | None = "."
        """What the mark in `1.234` is, if nothing else in the file tells."""
        self.may_be_guarded = False
        """Whether cells may start with the apostrophe that our CSV puts before a formula."""
        self.padding = PADDING
        """The kinds of space that its cells may have around them."""
        self.last_cells: list[str] = []
        """Of the last row, with those of the columns that are not read."""
        self._place = place
        self._source_rows = np.arange(table.num_rows)

    @classmethod
    def from_records(
        cls,
        records: Sequence[tuple[str, Mapping[str, str]]],
        headers: Iterable[str],
        name: str,
        options: ReadOptions,
    ) -> "RawTable":
        """From (place, cells by lower-case header) pairs, for formats that are not tables."""
        columns = {
            header: pa.array([cells.get(header.lower(), "") for _, cells in records], pa.string())
            for header in headers
        }
        return cls(pa.table(columns), name, options, lambda row: records[row][0])

    def __len__(self) -> int:
        return len(self.keep)

    def __contains__(self, key: str) -> bool:
        return key in self.columns

    def first_of(self, *keys: str) -> str | None:
        return next((key for key in keys if key in self), None)

    def set_aside(self, keys: Iterable[str]) -> None:
        """Makes these the further columns."""
        self.further = {key: self.columns.pop(key) for key in keys}

    def disown(self, key: str) -> None:
        """Makes one of the columns a further one after all."""
        rows = np.searchsorted(self._source_rows, np.arange(self._source_rows.max(initial=-1) + 1))
        self.further[key] = self.columns.pop(key).take(rows)

    def kept_cells(self, further_key: str) -> pa.ChunkedArray:
        """A further column, for the rows that are kept."""
        cells = self.further[further_key]
        rows = self._source_rows[self.keep]
        return cells if len(rows) == len(cells) else cells.take(rows)

    def place(self, row: int) -> str:
        return self._place(int(self._source_rows[row]))

    def text(self, key: str | None) -> pa.ChunkedArray:
        """Cells without the spaces around them; blank where the file lacks the column."""
        if key not in self.columns:
            return pa.chunked_array([pa.repeat("", len(self))])
        column = self.columns[key]
        if pa.types.is_floating(column.type):
            with suppress(pa.ArrowException):  # whole numbers are spelt out, and not as 2.0e+13
                column = column.cast(pa.int64())
        try:
            if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
                column = pc.binary_join(column.cast(pa.list_(pa.string())), "|")
            cells = pc.fill_null(column.cast(pa.string()), "")
            trim = pc.ascii_trim if self.padding.isascii() else pc.utf8_trim
            return trim(cells, self.padding) if self.padding else cells
        except pa.ArrowException:
            raise InputError(
                f"{self.name}, column {self.headers[key]}: cannot read values of type {column.type}"
            ) from None

    def refuse(self, rows: Flags, key: str, why: str) -> None:
        """These rows' values make no sense: an error, unless bad rows are to be skipped."""
        if not rows.any() or not (rows := rows & self.keep).any():
            return
        row = int(rows.argmax())
        value = self.text(key)[row].as_py()
        shown = repr(value if len(value) <= 60 else value[:60] + "…") if value else "a blank"
        self.refuse_row(
            f"{self.place(row)}, column {self.headers.get(key, key)}: {shown} {why}",
            int(rows.sum()),
        )
        self.skip(rows, BAD_ROW)

    def refuse_row(self, problem: str, rows: int) -> None:
        if rows > 1:
            problem += f" ({rows:,} such rows)"
        problem += "" if problem.endswith("?") else "."
        if not self.options.skip_bad_rows:
            raise InputError(f"{self.name}, {problem} {SKIP_HINT}")
        self.notes.append(f"Skipped {problem}")

    def skip(self, rows: Flags, reason: str, gpu_hours: float | None = None) -> None:
        self._count(reason, int(np.count_nonzero(rows & self.keep)), gpu_hours)
        self.keep &= ~rows

    def count_unparsed(self, reason: str, rows: int) -> None:
        """Rows of the file that never became rows of the table."""
        self.rows_read += rows
        self._count(reason, rows, None)

    def compact(self) -> None:
        """Drops the skipped rows now, to save decoding them. Earlier masks no longer apply."""
        if not self.keep.all():
            self._take(np.flatnonzero(self.keep))

    def repeat(self, counts: NDArray[np.int64]) -> None:
        """Makes that many rows of each, as if the file had listed them one by one."""
        self.rows_read += int(counts.sum()) - len(self)
        self._take(np.repeat(np.arange(len(self)), counts))

    def lenient_copy(self) -> "RawTable":
        """For trying a reading: it skips what makes no sense, and leaves this table as it is."""
        other = copy.copy(self)
        other.options = self.options.model_copy(update={"skip_bad_rows": True})
        other.columns, other.keep = dict(self.columns), self.keep.copy()
        other.skipped, other.notes, other._place = {}, [], str
        return other

    def _take(self, rows: NDArray[np.int64]) -> None:
        self.columns = {key: column.take(rows) for key, column in self.columns.items()}
        self._source_rows, self.keep = self._source_rows[rows], self.keep[rows]

    def _count(self, reason: str, rows: int, gpu_hours: float | None) -> None:
        if rows:
            earlier = self.skipped.get(reason, Count(0))
            self.skipped[reason] = Count(earlier.rows + rows, gpu_hours)
