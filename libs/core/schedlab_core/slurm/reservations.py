"""When each reservation holds its nodes."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from schedlab_core.slurm.entries import Entry
from schedlab_core.slurm.jobs import Clock

MOST_OCCURRENCES = 10_000
"""Of one reservation: more than a year of hourly ones."""
_DAY = timedelta(days=1)
_REPEATS = {
    "hourly": (timedelta(hours=1), range(7)),
    "daily": (_DAY, range(7)),
    "weekday": (_DAY, range(5)),
    "weekend": (_DAY, range(5, 7)),
    "weekly": (7 * _DAY, range(7)),
}
"""The step, and the days of the week."""


def holds_whole_nodes(entry: Entry) -> bool:
    """Else it is left out: it holds cores or licences, or its start moves with the clock."""
    is_partial = any(name.lower() == "coreids" for name in entry.unmodelled)
    return not is_partial and not entry.words("Flags") & {"time_float", "any_nodes", "license_only"}


class Calendar:
    def __init__(self, entries: list[Entry], clock: Clock, taken_s: float) -> None:
        """`taken_s` is when they were exported."""
        self.entries = list(filter(holds_whole_nodes, entries))
        self._clock, self._taken_s = clock, taken_s
        self._listed = Counter(entry.get("ReservationName") for entry in self.entries)
        in_order = sorted(self.entries, key=lambda entry: clock.seconds(entry.get("StartTime")))
        self._last = {entry.get("ReservationName"): entry for entry in in_order}

    def occurrences(self, entry: Entry, until_s: float) -> Iterator[tuple[float, float]]:
        """Each one's start and end on the trial's clock."""
        clock, length = self._clock, self._length_s(entry)
        starts = [clock.seconds(entry.get("StartTime"))]
        if self._repeats(entry):
            if self.is_taken_back(entry):
                starts += self._more(entry, -1, -length, float("inf"))
            starts += self._more(entry, 1, -length, until_s * clock.load)
        for start in sorted(starts):
            if start + length > 0 and length > 0:
                yield max(start, 0) / clock.load, (start + length) / clock.load

    def beginning_after(self, time_s: float) -> set[str]:
        """The names of the reservations that hold nothing up to that time."""
        begun = {
            entry.get("ReservationName")
            for entry in self.entries
            if self._clock.seconds(entry.get("StartTime")) <= time_s or self.is_taken_back(entry)
        }
        return self._listed.keys() - begun

    def is_taken_back(self, entry: Entry) -> bool:
        """scontrol shows only a repeating one's next occurrence, and not since when it has run."""
        if not self._repeats(entry) or self._listed[entry.get("ReservationName")] > 1:
            return False
        start, length = self._clock.seconds(entry.get("StartTime")), self._length_s(entry)
        previous = self._clock.seconds(next(self._dates(entry, -1)))
        return -length < previous <= self._taken_s <= start + length

    def _repeats(self, entry: Entry) -> bool:
        is_last = self._last[entry.get("ReservationName")] is entry
        return is_last and bool(entry.words("Flags") & _REPEATS.keys())

    def _length_s(self, entry: Entry) -> float:
        if end := entry.get("EndTime"):
            return self._clock.seconds(end) - self._clock.seconds(entry.get("StartTime"))
        return float(entry.get("Duration"))

    def _more(self, entry: Entry, direction: int, least: float, most: float) -> Iterator[float]:
        for date in islice(self._dates(entry, direction), MOST_OCCURRENCES):
            start = self._clock.seconds(date)
            if start > most or (direction < 0 and start <= least):
                return
            yield start

    def _dates(self, entry: Entry, direction: int) -> Iterator[datetime]:
        step, days = _REPEATS[min(entry.words("Flags") & _REPEATS.keys())]
        date: datetime = entry.get("StartTime")
        if self._clock.seconds(local := date.replace(tzinfo=None)) == self._clock.seconds(date):
            date = local  # it repeats by the wall clock, also where that changes
        while True:
            date += direction * step
            if date.weekday() in days:
                yield date
