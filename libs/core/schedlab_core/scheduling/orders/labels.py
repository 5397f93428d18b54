"""Integers that sort as keys of any kind do, since compiled code compares nothing else.

This is list labelling (Dietz and Sleator, "Two algorithms for maintaining order in a list", 1987).
A new key takes a label between those of its neighbours. Where none is free, the least stretch
around it that is sparse enough is spread out, which moves O(log n) labels a key on average.
"""

from collections.abc import Iterable
from typing import Any

from sortedcontainers import SortedList

Entry = tuple[Any, int]
"""A key, and the number of its task."""

_END = 1 << 62
_STEP = 1 << 36
"""How far a label goes past the first or the last, so that rising keys do not halve the room."""
_SLACK = 1 << 16
"""A stretch of n labels is sparse enough if it spans this many times n²."""


class Labels:
    """Invariant: `labels[number]` rises along the entries, and is between 0 and _END."""

    def __init__(self, labels: memoryview, entries: Iterable[Entry]) -> None:
        self._labels, self._entries = labels, SortedList(entries)
        self._spread(0, len(self._entries), _END // 4, _END // 4 * 3)

    def add(self, entry: Entry) -> None:
        """Label an entry. Its neighbours' labels may change to make room, but not their order."""
        self._entries.add(entry)
        at, count = self._entries.bisect_left(entry), len(self._entries)
        low, high = self._label(at - 1), self._label(at + 1)
        if half := (high - low) // 2:
            if at == 0 and count > 1:
                self._labels[entry[1]] = high - min(half, _STEP)
            else:
                self._labels[entry[1]] = low + (min(half, _STEP) if 0 < at == count - 1 else half)
            return
        reach = 1
        while True:
            start, stop = max(at - reach, 0), min(at + reach + 1, count)
            low, high = self._label(start - 1), self._label(stop)
            if high - low > _SLACK * (stop - start) ** 2 or stop - start == count:
                self._spread(start, stop, low, high)
                return
            reach *= 2

    def remove(self, entry: Entry) -> None:
        self._entries.remove(entry)

    def _label(self, at: int) -> int:
        if not 0 <= at < len(self._entries):
            return 0 if at < 0 else _END
        label: int = self._labels[self._entries[at][1]]
        return label

    def _spread(self, start: int, stop: int, low: int, high: int) -> None:
        numbers = [number for _, number in self._entries.islice(start, stop)]
        gap = (high - low) // (len(numbers) + 1)
        for place, number in enumerate(numbers, start=1):
            self._labels[number] = low + place * gap
