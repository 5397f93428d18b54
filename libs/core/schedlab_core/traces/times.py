"""Dates and lengths of time, as seconds."""

from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.records import Flags, Floats
from schedlab_core.traces.numbers import (
    BLANKS,
    Units,
    captured,
    checked,
    is_among,
    matches,
    number,
    per_distinct,
)
from schedlab_core.traces.raw_table import RawTable, as_floats
from schedlab_core.units import MAX_SECONDS, MICROS, SECONDS_PER

NO_DATE = (*BLANKS, "unknown", "nat")
_CLOCK = r"^(?:(?P<d>\d+)(?:-| days?,? ))?(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>[0-5]\d(?:\.\d+)?)$"
_DATE = (
    r"^(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"
    r"(?:[T ]+(?P<h>\d\d?):(?P<m>[0-5]\d)(?::(?P<s>[0-6]\d(?:\.\d+)?))?)?"
    r" ?(?P<zone>Z|UTC|(?P<sign>[-+])(?P<zone_h>[01]\d):?(?P<zone_m>[0-5]\d)?)?$"
)
_EPOCH = datetime(1970, 1, 1)


def seconds(
    raw: RawTable, key: str | None, units: Units = SECONDS_PER, hours_first: bool = False
) -> Floats:
    """Lengths of time: numbers, `90m`, `[D-]HH:MM:SS`, and `MM:SS` or `HH:MM`. NaN for blanks."""
    if key is None or key not in raw:
        return np.full(len(raw), np.nan)
    column = raw.columns[key]
    if pa.types.is_duration(column.type):
        return as_floats(column.cast(pa.int64())) * {**SECONDS_PER, "ns": 1e-9}[column.type.unit]
    if pa.types.is_floating(column.type) or not matches(cells := raw.text(key), ":").any():
        return number(raw, key, units)
    clocks: Floats = per_distinct(cells, partial(_clock_seconds, hours_first=hours_first))
    is_clock = ~np.isnan(clocks)
    raw.columns[key] = pc.if_else(is_clock, "", cells)
    others = number(raw, key, units)
    raw.columns[key] = column
    return np.where(is_clock, clocks, others)


def span(
    raw: RawTable, key: str | None, units: Units = SECONDS_PER, *, blank: float | None = np.nan
) -> Floats:
    """`seconds`, checked to be finite and not negative."""
    return checked(raw, key or "", seconds(raw, key, units), blank=blank, most=MAX_SECONDS)


def _clock_seconds(cells: pa.Array, hours_first: bool) -> Floats:
    if hours_first:
        cells = pc.replace_substring_regex(cells, r"^([^:]*:\d\d)$", r"\1:00")
    groups = pc.extract_regex(cells, _CLOCK)
    days, hours, minutes, rest = (captured(groups, part) for part in "dhms")
    total: Floats = np.nan_to_num(days) * 86400 + np.nan_to_num(hours) * 3600 + minutes * 60 + rest
    total[~np.isnan(days) & np.isnan(hours)] = np.nan  # 1-12:30 is not minutes and seconds
    return total


class Calendar:
    """Reads the date columns of one table as seconds since 1970."""

    def __init__(self, raw: RawTable) -> None:
        self._raw = raw
        self.has_offsets: bool | None = None

    def read(self, key: str | None, pattern: str | None = None) -> Floats:
        """ISO dates with or without an offset, or epoch seconds. NaN where there is none."""
        raw = self._raw
        if key is None or key not in raw:
            return np.full(len(raw), np.nan)
        cells = raw.text(key)
        blanks = is_among(cells, NO_DATE)
        if blanks.all():
            return np.full(len(raw), np.nan)
        cells = pc.if_else(blanks, None, cells) if blanks.any() else cells
        values, offsets = _by_pattern(cells, pattern) if pattern else _by_content(cells)
        raw.refuse(
            ~blanks & ~((values >= 0) & (values <= MAX_SECONDS)),
            key,
            f"is not a date such as {pattern or '2025-01-31T09:30:00, nor seconds since 1970'}",
        )
        self._check_offsets(key, offsets, ~blanks & raw.keep)
        return np.where(raw.keep, values, np.nan)

    def from_first(self, submitted: Floats) -> Floats:
        """Seconds since the first submission that is kept, which becomes the table's origin."""
        known = submitted[self._raw.keep & ~np.isnan(submitted)]
        if not len(known):
            return submitted
        first = float(known.min())
        origin = _EPOCH + timedelta(seconds=first)
        self._raw.origin = origin.replace(tzinfo=UTC) if self.has_offsets else origin
        return submitted - first

    def _check_offsets(self, key: str, offsets: Flags, dated: Flags) -> None:
        if not dated.any():
            return
        if self.has_offsets is None:
            self.has_offsets = bool(offsets[dated.argmax()])
        if (odd := dated & (offsets != self.has_offsets)).any():
            raw = self._raw
            raise InputError(
                f"{raw.name}, {raw.place(int(odd.argmax()))}, column {raw.headers[key]}: "
                "the file mixes local times with times that have a UTC offset; "
                "write them all one way"
            )


def utc_offsets(moments: Floats, dates: pa.ChunkedArray) -> tuple[tuple[float, int], ...]:
    """Each of these moments from which its dates have another offset, and that in seconds."""

    def decode(ends: pa.Array) -> Floats:
        groups = pc.extract_regex(ends, r"(?P<sign>[-+])(?P<h>\d\d):?(?P<m>\d\d)$")
        sign = np.where(matches(pc.struct_field(groups, "sign"), "-"), -1, 1)
        offsets = sign * (captured(groups, "h") * 3600 + captured(groups, "m") * 60)
        return np.where(matches(ends, "(Z|UTC)$"), 0, offsets)

    offsets = per_distinct(pc.utf8_slice_codeunits(dates, -6), decode) if len(dates) else moments
    order = np.argsort(moments, kind="stable")
    order = order[~np.isnan(offsets[order])]
    changes = order[np.diff(offsets[order], prepend=np.nan) != 0]
    return tuple(zip(moments[changes].tolist(), offsets[changes].astype(int).tolist(), strict=True))


def holds_dates(raw: RawTable, key: str) -> bool:
    if pa.types.is_floating(raw.columns[key].type):
        return False
    return bool(matches(raw.text(key)[:1000], r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}").any())


def _by_pattern(cells: pa.ChunkedArray, pattern: str) -> tuple[Floats, Flags]:
    def decode(texts: pa.Array) -> Floats:
        return np.array([_strptime(text, pattern) for text in texts.to_pylist()], float)

    return per_distinct(pc.fill_null(cells, ""), decode), np.full(len(cells), "%z" in pattern)


def _strptime(text: str, pattern: str) -> float:
    # Arrow's own strptime takes 31 February for a day in March, and knows no fractions.
    try:
        date = datetime.strptime(text, pattern)
    except ValueError:
        return np.nan
    return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()


def _by_content(cells: pa.ChunkedArray) -> tuple[Floats, Flags]:
    """Seconds since 1970, and which cells fix their offset from UTC."""
    sample = cells.drop_null()[:1]
    for kind in (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            sample.cast(kind)  # a cast that fails on every row is slow
            values = cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        if kind == pa.float64():
            return _plausible_epochs(as_floats(values)), np.ones(len(cells), bool)
        return as_floats(values.cast(pa.int64())) / MICROS, np.full(len(cells), bool(kind.tz))
    return _cell_by_cell(cells)


def _plausible_epochs(values: Floats) -> Floats:
    """A spreadsheet's day numbers, such as 45000.5, are not seconds since 1970."""
    return np.where(values < 1e8, np.nan, values)


def _cell_by_cell(cells: pa.ChunkedArray) -> tuple[Floats, Flags]:
    groups = pc.extract_regex(cells, _DATE)
    year, month, day = (captured(groups, part) for part in ("year", "month", "day"))
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(captured(groups, part)) for part in ("h", "m", "s", "zone_h", "zone_m")
    )
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first_day, next_first_day = ((months + step).astype("M8[D]").astype(float) for step in (0, 1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (first_day + day <= next_first_day)
    sign = np.where(matches(pc.struct_field(groups, "sign"), "-"), -1, 1)
    minutes = hour * 60 + minute - sign * (zone_hour * 60 + zone_minute)
    dates = np.where(valid & (hour < 24), (first_day + day - 1) * 86400 + minutes * 60, np.nan)
    epochs = _plausible_epochs(captured(pc.extract_regex(cells, r"^(?P<s>\d+\.?\d*)$"), "s"))
    is_epoch = ~np.isnan(epochs)
    return (
        np.where(is_epoch, epochs, dates + second),
        is_epoch | matches(pc.struct_field(groups, "zone"), "."),
    )
