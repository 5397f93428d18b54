"""Reading our own columns from wherever, and in whatever unit, `columns` puts them."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError, suggest
from schedlab_core.files.csv_text import unguard
from schedlab_core.records import Floats
from schedlab_core.tables import column_key
from schedlab_core.traces.doubtful_times import other_reading
from schedlab_core.traces.formats.base import names
from schedlab_core.traces.numbers import (
    Units,
    checked,
    drop_currency,
    is_among,
    map_text,
    matches,
    number,
)
from schedlab_core.traces.options import Column, ReadOptions
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.traces.times import NO_DATE, Calendar, holds_dates, seconds
from schedlab_core.units import MAX_SECONDS, MIB_PER, SECONDS_PER

MOMENTS = ("submit_s", "start_s", "end_s")
_UNITS_BY_ENDING: dict[str, Units] = {
    "_s": {**SECONDS_PER, "ns": 1e-9},
    "_mib": {**MIB_PER, "b": 2**-20, "bytes": 2**-20},
    "cpu": {"m": 1e-3, "cores": 1, "percent": 0.01},
    "gpus": {"m": 1e-3, "percent": 0.01},
    "_mbps": {"mbps": 1, "gbps": 1000},
}
_CLOCK_UNITS = {
    **dict.fromkeys(("hh:mm", "h:mm", "hh:mm:ss", "%H:%M", "%H:%M:%S"), "h"),
    **dict.fromkeys(("mm:ss", "m:ss", "%M:%S"), "m"),
}
"""What the first part of `1:30` counts."""


def source_of(options: ReadOptions, ours: str) -> Column:
    source = options.columns.get(ours, Column())
    return Column(column=source) if isinstance(source, str) else source


def key_of(options: ReadOptions, ours: str) -> str:
    return column_key(source_of(options, ours).column or ours)


def cell_key(options: ReadOptions, ours: str) -> str:
    """Its key in the raw table, where a mapping's one value is a column too."""
    return key_of(options, ours) if source_of(options, ours).value is None else f"columns.{ours}"


class Columns:
    def __init__(self, raw: RawTable) -> None:
        self.raw = raw
        self.calendar = Calendar(raw)
        self.keys = {ours: cell_key(raw.options, ours) for ours in raw.options.columns}
        for ours in self.keys:
            if (value := self.source(ours).value) is not None:
                key = self.keys[ours]
                raw.columns[key] = pa.chunked_array([pa.repeat(value.strip(), len(raw))])
                raw.headers[key] = key
            if ours in MOMENTS:
                self._blank_out_open_cells(ours)

    def __contains__(self, ours: str) -> bool:
        return self.key(ours) in self.raw

    def key(self, ours: str) -> str:
        return self.keys.get(ours, ours)

    def source(self, ours: str) -> Column:
        return source_of(self.raw.options, ours)

    def names(self, ours: str) -> Any:
        if ours in self:
            return unguarded(self.raw, names(self.raw, self.key(ours)))
        return pa.array(np.arange(1, len(self.raw) + 1)).cast(pa.string())

    def text(self, ours: str) -> Any:
        return unguarded(self.raw, self.raw.text(self.key(ours)))

    def number(self, ours: str) -> Floats:
        return self._scaled(ours, number(self.raw, self.key(ours), self._units(ours)))

    def amount(self, ours: str, **bounds: Any) -> Floats:
        return checked(self.raw, self.key(ours), self.number(ours), **bounds)

    def money(self, ours: str, blank: float) -> Floats:
        drop_currency(self.raw, self.key(ours))
        return self.amount(ours, blank=blank)

    def seconds(self, ours: str) -> Floats:
        """A column's lengths of time, in seconds. They are unchecked, so one may be `inf`."""
        raw, key, first_part = self.raw, self.key(ours), self._clock_unit(ours)
        if not first_part and ours in self and not pa.types.is_floating(raw.columns[key].type):
            cells = raw.text(key)
            doubtful = matches(cells, r"^(\d*[1-9]\d*:[0-5]\d|0+:(0[1-9]|[1-5]\d))$")
            # A length with days before it shows Slurm's notation, where two parts are MM:SS.
            if doubtful.any() and not matches(cells, r"^\d+-\d+:\d\d:\d\d$").any():
                self._refuse_doubt(
                    ours, int(doubtful.argmax()), "hours and minutes", "hh:mm", "mm:ss"
                )
        return self._scaled(ours, seconds(raw, key, self._units(ours), first_part == "h"))

    def span(self, ours: str, blank: float = np.nan) -> Floats:
        return checked(self.raw, self.key(ours), self.seconds(ours), blank=blank, most=MAX_SECONDS)

    @cached_property
    def is_dated(self) -> bool:
        if "%" in (self.source("submit_s").unit or ""):
            return not self._clock_unit("submit_s")
        return "submit_s" in self and holds_dates(self.raw, self.key("submit_s"))

    def moments(self) -> dict[str, Floats]:
        """The submission, and the start and the end if they are mapped. NaN where there is none."""
        found = {
            ours: self.calendar.read(self.key(ours), self.source(ours).unit)
            if self.is_dated
            else self.seconds(ours)
            for ours in MOMENTS
            if ours == "submit_s" or ours in self.keys
        }
        self._check_plain_numbers(found)
        return {
            ours: checked(self.raw, self.key(ours), values, blank=np.nan, most=MAX_SECONDS)
            for ours, values in found.items()
        }

    def _check_plain_numbers(self, moments: dict[str, Floats]) -> None:
        plain = [
            ours for ours in moments if not (self.source(ours).unit or self.source(ours).scale)
        ]
        if plain and (other := other_reading(np.concatenate([moments[ours] for ours in plain]))):
            cells = self.raw.text(self.key(plain[0]))
            doubtful = matches(cells, r"^[\d., ]+([eE]\+?\d+)?$")
            if doubtful.any():
                self._refuse_doubt(plain[0], int(doubtful.argmax()), *other, "s")

    def _refuse_doubt(self, ours: str, row: int, meaning: str, unit: str, usual: str) -> None:
        raw, key = self.raw, self.key(ours)
        header = raw.headers[key]
        raise InputError(
            f"{raw.name}, {raw.place(row)}, column {header}: {raw.text(key)[row].as_py()!r} "
            f"may be {meaning}. If it is, give the unit {unit}, and otherwise {usual}, as in "
            f'`columns: {{{ours}: {{column: {header}, unit: "{unit}"}}}}` '
            f"(--column '{ours}={header}:{unit}')"
        )

    def _blank_out_open_cells(self, ours: str) -> None:
        given = self.source(ours).open or []
        marks = [mark.lower() for mark in ([given] if isinstance(given, str) else given)]
        if marks or self.raw.columns[self.key(ours)].type == pa.string():
            cells = self.raw.text(self.key(ours))
            # A column that has blanks is often saved with decimals.
            is_open = is_among(cells, (*NO_DATE, *marks, *(f"{mark}.0" for mark in marks)))
            self.raw.columns[self.key(ours)] = pc.if_else(is_open, "", cells)

    def _clock_unit(self, ours: str) -> str | None:
        return _CLOCK_UNITS.get(self.source(ours).unit or "") if ours.endswith("_s") else None

    def _units(self, ours: str) -> Units:
        units = next((u for end, u in _UNITS_BY_ENDING.items() if ours.endswith(end)), {})
        if (unit := self.source(ours).unit) is None or self._clock_unit(ours):
            return units
        if unit.lower() not in units:
            clocks = ("hh:mm", "mm:ss") if ours.endswith("_s") else ()
            raise InputError(
                f"{self.raw.name}: columns.{ours} has the unknown unit {unit!r}; "
                f"{suggest(unit.lower(), [*units, *clocks]).removesuffix('?')}, or give a `scale`"
            )
        return {**units, "": units[unit.lower()]}

    def _scaled(self, ours: str, values: Floats) -> Floats:
        source = self.source(ours)
        if source.scale is None and (source.unit or "").lower() != "percent":
            return values
        # In floating point 700 × 0.01 is not 7, and so no whole number of GPUs.
        with np.errstate(over="ignore"):
            return np.round(values * (source.scale or 1), 9)


def unguarded(raw: RawTable, cells: Any) -> Any:
    """Take off the apostrophe that our CSV files put before text that looks like a formula."""
    if raw.may_be_guarded and pc.any(pc.starts_with(cells, "'")).as_py():
        return map_text(cells, unguard)
    return cells
