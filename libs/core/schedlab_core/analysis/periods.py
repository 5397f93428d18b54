"""The weeks of a trace, or its days or hours if it is short."""

import math
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from schedlab_core.records import Floats, Ints

_LENGTHS_S = {"week": 7 * 86400, "day": 86400, "hour": 3600}
_FEWEST, _MOST = 3, 104


class Periods(NamedTuple):
    """Equal stretches of a trial's time, numbered from 0."""

    unit: str
    units: int
    """How many make one period: more than one only where there would be too many."""
    start_s: float
    origin: datetime | None
    """The date of the trial's time 0."""

    @property
    def length_s(self) -> int:
        return self.units * _LENGTHS_S[self.unit]

    @property
    def noun(self) -> str:
        return self.unit if self.units == 1 else f"{self.units}-week period"

    def of(self, times_s: Floats) -> Ints:
        numbers: Ints = ((times_s - self.start_s) // self.length_s).clip(0).astype(np.int64)
        return numbers

    def label(self, number: int) -> str:
        """Its first date, or else its first unit, counted from 1."""
        if self.origin is None:
            return str(number * self.units + 1)
        start = self.origin + timedelta(seconds=self.start_s + number * self.length_s)
        return f"{start:%Y-%m-%d %H:%M}" if self.unit == "hour" else f"{start:%Y-%m-%d}"

    def name(self, number: int) -> str:
        """Such as `the week from 1997-03-03`, or `week 24`."""
        if self.origin:
            return f"the {self.noun} from {self.label(number)}"
        if self.units == 1:
            return f"{self.unit} {self.label(number)}"
        return f"weeks {self.label(number)} to {(number + 1) * self.units}"


def periods_of(first_s: float, last_s: float, origin: datetime | None) -> Periods:
    """With dates, a week starts on a Monday, and a day at midnight."""
    fitting = (unit for unit, length in _LENGTHS_S.items() if last_s - first_s >= _FEWEST * length)
    unit = next(fitting, "hour")
    lead_s = 0.0
    if origin:
        monday = datetime.combine(origin - timedelta(origin.weekday()), datetime.min.time())
        lead_s = (origin.replace(tzinfo=None) - monday).total_seconds()
    start_s = first_s - (first_s + lead_s) % _LENGTHS_S[unit]
    units = math.floor((last_s - start_s) / _LENGTHS_S[unit] / _MOST) + 1
    return Periods(unit, units, start_s, origin)
