"""Finding, for many units (GPUs or nodes) and times at once, what runs and what has happened.

Nothing here keeps state between calls, so a value depends on its own unit and time alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from schedlab_core.records import Flags, Floats, Ints

Keys = NDArray[np.complex128]


def keys_of(unit: NDArray[Any], time: NDArray[Any]) -> Keys:
    """Make keys that sort by unit and then time: NumPy orders complex numbers that way."""
    keys = np.empty(len(unit), np.complex128)
    keys.real, keys.imag = unit, time
    return keys


def ranges(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """List every integer from each row's `low` up to its `high`, with that row's number."""
    counts = np.maximum(high - low, 0)
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(len(row)) + (low + counts - np.cumsum(counts))[row]


@dataclass(frozen=True)
class Points:
    """Where and when to sample: at least one point, sorted by unit and then time."""

    unit: Ints
    time: Floats

    @classmethod
    def grid(cls, units: range, times: Floats) -> Self:
        numbers = np.arange(units.start, units.stop)
        return cls(np.repeat(numbers, len(times)), np.tile(times, len(units)))

    def __len__(self) -> int:
        return len(self.unit)

    @cached_property
    def keys(self) -> Keys:
        return keys_of(self.unit, self.time)

    def earlier(self, seconds: float) -> "Points":
        return Points(self.unit, self.time - seconds)


class Spans:
    """Stretches of time on units, each from its start up to, but without, its end."""

    def __init__(self, unit: Ints, start: Floats, until: Floats) -> None:
        self._order = np.lexsort((start, unit))
        self._unit: Ints = unit[self._order]
        self._start, self._until = start[self._order], until[self._order]

    def covering(self, points: Points) -> tuple[Ints, Ints]:
        """Every pair of a span and a point within it. A point meets its oldest span first."""
        low, high = np.searchsorted(self._unit, [points.unit[0], points.unit[-1] + 1])
        near = low + np.flatnonzero(
            (self._start[low:high] <= points.time.max())
            & (self._until[low:high] > points.time.min())
        )
        span, point = ranges(
            np.searchsorted(points.keys, keys_of(self._unit[near], self._start[near])),
            np.searchsorted(points.keys, keys_of(self._unit[near], self._until[near])),
        )
        return self._order[near][span], point

    def cover(self, points: Points) -> Flags:
        covered = np.zeros(len(points), np.bool_)
        covered[self.covering(points)[1]] = True
        return covered

    @cached_property
    def depth(self) -> int:
        """The most spans at once on one unit, and at least 1."""
        return self._most_at_once(self._unit)

    @cached_property
    def crowd(self) -> int:
        """The most spans at once on all units together, and at least 1."""
        return self._most_at_once(np.zeros_like(self._unit))

    def _most_at_once(self, group: Ints) -> int:
        starts, ends = (np.sort(keys_of(group, times)) for times in (self._start, self._until))
        ended = np.searchsorted(ends, starts, side="right")
        return int((np.arange(1, len(starts) + 1) - ended).max(initial=1))


class Events:
    """Integer amounts that are added to GPUs or nodes at set times."""

    def __init__(self, unit: Ints, time: Floats, amount: Ints | None = None) -> None:
        order = np.lexsort((time, unit))
        self._unit = unit[order]
        self._keys = keys_of(self._unit, time[order])
        amounts = np.ones(len(unit), np.int64) if amount is None else amount[order]
        self._amounts = np.concatenate([[0], amounts])
        self._totals: Ints = np.cumsum(self._amounts)

    def total(self, points: Points) -> Ints:
        first, past = self._so_far(points)
        return self._totals[past] - self._totals[first]

    def last(self, points: Points) -> Ints:
        """The latest amount, or 0 before the first."""
        first, past = self._so_far(points)
        return np.where(past > first, self._amounts[past], 0)

    def _so_far(self, points: Points) -> tuple[Ints, Ints]:
        first = np.searchsorted(self._unit, points.unit)
        return first, np.searchsorted(self._keys, points.keys, side="right")
