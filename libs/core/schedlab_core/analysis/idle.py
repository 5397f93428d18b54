"""Waiting beside idle capacity: the time that tasks waited while enough for them stood free.

Free capacity is the cluster's total of one resource, less what running tasks asked for. Where it
lies plays no part, since a trace does not say. Times are in any one unit.
"""

from typing import NamedTuple

import numpy as np

from schedlab_core.records import Floats, Ints

_ROUNDING = 1e-6
"""Shares of a GPU do not add up exactly."""


class Spans(NamedTuple):
    """Stretches of time, in each of which a task holds `size`, or waits for it."""

    start: Floats
    end: Floats
    size: Floats

    def lasting(self) -> "Spans":
        """Less those that are empty, or whose start or end is NaN."""
        kept = self.end > self.start
        return Spans(self.start[kept], self.end[kept], self.size[kept])


def idle_share(
    submit: Floats, start: Floats, end: Floats, size: Floats, capacity: float
) -> float | None:
    """The share of all waiting that was beside idle capacity; None if no task waited.

    A task that never started has NaN for its start, and is left out.
    """
    waits = Spans(submit, start, size).lasting()
    if not len(waits.size):
        return None
    beside = time_beside_idle(waits, Spans(start, end, size), capacity)
    return beside / float((waits.end - waits.start).sum())


def time_beside_idle(waits: Spans, runs: Spans, capacity: float) -> float:
    """The sum, over the waits, of the time in which the runs left free at least the wait's size."""
    waits = waits.lasting()
    if not (count := len(waits.size)):
        return 0.0
    runs = runs._replace(end=np.minimum(runs.end, waits.end.max())).lasting()  # some never end
    times = np.concatenate([waits.start, waits.end, runs.start, runs.end])
    times, places = np.unique(times, return_inverse=True)
    taken = np.bincount(places[2 * count :], np.append(runs.size, -runs.size), len(times))
    free = capacity - taken.cumsum()[:-1]
    sizes, ranks = np.unique(waits.size, return_inverse=True)
    fitting = np.searchsorted(sizes, free + _ROUNDING, side="right")
    return _weight_above(fitting, np.diff(times), places[:count], places[count : 2 * count], ranks)


def _weight_above(values: Ints, weights: Floats, first: Ints, stop: Ints, bounds: Ints) -> float:
    """The sum, over the ranges `first:stop`, of the weights whose value is above the range's bound.

    This is a wavelet matrix (Claude and Navarro), which takes one pass for each bit of a value.
    Before each pass a range holds just those of its values that match its bound in the higher bits.
    """
    total = 0.0
    for bit in reversed(range(int(max(values.max(), bounds.max())).bit_length())):
        is_set, follows_set = (values >> bit & 1).astype(bool), (bounds >> bit & 1).astype(bool)
        weight_before = np.append(0, (weights * is_set).cumsum())
        total += float((weight_before[stop] - weight_before[first])[~follows_set].sum())
        set_before = np.append(0, is_set.cumsum())
        unset = len(values) - set_before[-1]
        first, stop = (
            np.where(follows_set, unset + (before := set_before[each]), each - before)
            for each in (first, stop)
        )
        order = is_set.argsort(kind="stable")
        values, weights = values[order], weights[order]
    return total
