"""A task file's further columns: those that mean nothing to schedlab, and that plugins may read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.records import Floats
from schedlab_core.tables import FURTHER
from schedlab_core.traces.formats.mapping import unguarded
from schedlab_core.traces.numbers import BLANKS, is_among, marks_shown, matches, number
from schedlab_core.traces.raw_table import RawTable, as_floats
from schedlab_core.traces.times import seconds

_OF_THE_RECORD = {
    *("start_s", "end_s", "start", "end", "start_time", "end_time", "duration"),
    *("scheduled_time", "deletion_time", "gpu_time"),
    *("elapsed", "elapsedraw", "cputime", "cputimeraw"),
}
"""What the formats that we read call a task's real start, end and run time."""
_MAY_BE_A_NUMBER = r"(?i)^[-+−]?([\d.,][\d., \x{a0}\x{202f}'’]*(e[-+−]?\d+)?|inf|infinity)$"  # noqa: RUF001
_EXACT = 2**53
"""A float holds every whole number below this."""
_BYTES_PER_CELL = 16


def choose_further(others: list[str], ours: Collection[str]) -> tuple[list[str], list[str]]:
    """Which of the columns that the reader has no use for plugins may see, and notes on the rest.

    One with a name of `ours` is there only if a mapping has put another in its place.
    """
    counts = Counter(others)
    telling = [key for key in counts if key in _OF_THE_RECORD]
    unclear = [key for key in counts if key not in telling and (counts[key] > 1 or key in ours)]
    notes = [
        f"Columns not read, since {why}: {', '.join(keys)}. Plugins see them once they are renamed."
        for keys, why in (
            (telling, "they may tell when a task really ran"),
            (unclear, "another has the same name"),
        )
        if keys
    ]
    return [key for key in counts if key not in telling and key not in unclear], notes


def expect_further(name: str, rows: int, columns: int) -> None:
    """Count their memory before they are read: a blank cell takes far more than its one byte."""
    limits.expect(name, rows * columns * _BYTES_PER_CELL, "further")


def with_further(tasks: pa.Table, raw: RawTable) -> pa.Table:
    """Add the further columns of the rows that are kept, each as numbers or as text.

    Nothing in them is an error, since a run may well have no use for them.
    """
    reader = _Reader(raw)
    columns = dict(zip(tasks.column_names, tasks.columns, strict=True))
    for key in raw.further:
        try:
            columns[FURTHER + key] = values = reader.read(key)
            kind = "numbers" if values.type == pa.float64() else "text"
            reader.remarks["Columns that only plugins read"].append(f"{key} ({kind})")
        except (InputError, pa.ArrowException):
            reader.remarks["Columns not read, since they hold neither numbers nor text"].append(key)
    raw.notes += [f"{remark}: {', '.join(keys)}." for remark, keys in reader.remarks.items()]
    return pa.table(columns)


class _Reader:
    def __init__(self, raw: RawTable) -> None:
        self._raw = raw
        self.remarks: dict[str, list[str]] = defaultdict(list)
        """The columns that each is about."""

    def read(self, key: str) -> Any:
        alone = self._alone(key)
        values = self._numbers(alone, key)
        if values is None:
            # Encoded, so that rows which are drawn again and again share their text.
            return pc.dictionary_encode(unguarded(alone, alone.text(key)))
        return pa.array(values)

    def _alone(self, key: str) -> RawTable:
        """A table of this column only, which skips the rows that it cannot read."""
        raw = self._raw
        options = raw.options.model_copy(update={"skip_bad_rows": True})
        alone = RawTable(pa.table({key: raw.kept_cells(key)}), raw.name, options, str)
        alone.padding, alone.usual_decimal = raw.padding, raw.usual_decimal
        alone.may_be_guarded = raw.may_be_guarded
        return alone

    def _numbers(self, alone: RawTable, key: str) -> Floats | None:
        """None unless every cell is a number or a blank."""
        kind = alone.columns[key].type
        if pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
            return as_floats(alone.columns[key])
        if pa.types.is_duration(kind):
            return seconds(alone, key)
        cells = pc.unique(alone.text(key))
        is_number = matches(cells, _MAY_BE_A_NUMBER)
        if (is_word := ~is_number & ~is_among(cells, BLANKS)).any():
            if is_number.sum() > is_word.sum():  # then it is likely a slip
                word = cells[int(is_word.argmax())].as_py()
                self.remarks["Read as text, for a cell that is no number"].append(
                    f"{key} ({word[:60]!r})"
                )
            return None
        if not alone.options.decimal and matches(cells, "[.,]").any():
            alone.options = alone.options.model_copy(update={"decimal": self._decimal_mark(cells)})
        try:
            values = number(alone, key)
        except InputError:
            self.remarks["Read as text, until `decimal` gives the decimal mark"].append(key)
            return None
        # Long identifiers would be rounded, and two of them could become one.
        is_rounded = (np.abs(values) >= _EXACT).any() and matches(cells, r"^[-+]?\d{16,}$").any()
        return values if alone.keep.all() and not is_rounded else None

    def _decimal_mark(self, cells: Any) -> str | None:
        marks = marks_shown(cells)
        if "." not in marks:  # where our own columns have points, `0,1` is a list and no number
            marks = self._marks_of_ours or marks or self._marks_of_further
        return max(marks, default=None)  # the point, of both

    @cached_property
    def _marks_of_ours(self) -> set[str]:
        return _marks_among(self._raw.text(key) for key in self._raw.columns)

    @cached_property
    def _marks_of_further(self) -> set[str]:
        texts = [key for key, column in self._raw.further.items() if column.type == pa.string()]
        return _marks_among(self._alone(key).text(key) for key in texts)


def _marks_among(columns: Iterable[Any]) -> set[str]:
    return {mark for cells in columns for mark in marks_shown(pc.unique(cells))}
