"""Columns of plain numbers that would pass for seconds, but may well be dates."""

from typing import NamedTuple

import numpy as np

from schedlab_core.records import Floats

_SPREADSHEET_DAYS = (40_000, 51_000)
"""What a spreadsheet stores for the dates of 2009 to 2039."""
_FINER_UNITS = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_STAMPS = (
    # A pattern, its digits after the day, and its least and greatest year.
    ("%Y%m%d", 0, 1990, 2099),
    ("%Y%m%d%H", 2, 1990, 2099),
    ("%Y%m%d%H%M", 4, 1990, 2099),
    ("%Y%m%d%H%M%S", 6, 1990, 2099),
    ("%y%m%d%H%M", 4, 21, 39),  # earlier years look like today's seconds since 1970
)


class Reading(NamedTuple):
    meaning: str
    unit: str


def other_reading(times: Floats) -> Reading | None:
    """What every one of these points in time could be, other than seconds."""
    least, most = np.fmin.reduce(times, initial=np.inf), np.fmax.reduce(times, initial=-np.inf)
    if _SPREADSHEET_DAYS[0] <= least < most < _SPREADSHEET_DAYS[1]:
        return Reading("a spreadsheet's day number", "d")
    for pattern, digits, first_year, last_year in _STAMPS:
        year = 10 ** (4 + digits)
        in_years = first_year * year <= least <= most < (last_year + 1) * year
        if in_years and _are_stamps(times[~np.isnan(times)], digits):
            return Reading("a date with no separators", pattern)
    for unit, per_second in _FINER_UNITS.items():
        if 1e8 <= least / per_second <= most / per_second < 1e10:
            return Reading(f"{unit} since 1970", unit)
    return None


def _are_stamps(numbers: Floats, digits: int) -> bool:
    date, time = np.divmod(numbers, 10**digits)
    month, day, clock = date // 100 % 100, date % 100, time * 10 ** (6 - digits)
    is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    is_time = (clock < 240_000) & (clock // 100 % 100 < 60) & (clock % 100 < 60)
    return bool((is_date & is_time & (numbers % 1 == 0)).all())
