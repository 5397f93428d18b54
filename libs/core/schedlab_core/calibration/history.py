"""What a trace says of the real cluster: when tasks waited and ran, and when it was down."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schedlab_core.records import Floats, Ints
from schedlab_core.units import MICROS, MILLI

LEAST_OUTAGE_S = 3600
_DRAIN_S = 120
"""A scheduler takes up to this long to use the room that a task leaves."""
_ROUNDING_S = 2
"""In a trace of whole seconds, a task may seem to start this much before its room is free."""


@dataclass(frozen=True)
class History:
    """The tasks that have a recorded wait, in order of submission. Times are seconds."""

    submit: Floats
    wait: Floats
    run: Floats
    held: Floats
    """A row for cores and one for GPUs: the share of the cluster's that each task held."""
    user: Ints
    capacity: Floats
    """The cluster's cores and GPUs."""

    @classmethod
    def of(cls, tasks: pa.Table, nodes: pa.Table) -> "History":
        tasks = tasks.filter(tasks["recorded_wait_us"].is_valid()).sort_by("submit_us")

        def column(name: str) -> Floats:
            return np.asarray(tasks[name].to_numpy(), np.float64)

        capacity = np.array(
            [nodes["cpu_milli"].to_numpy().sum() / MILLI, nodes["gpus"].to_numpy().sum()]
        )
        asked = np.array([column("cpu_milli"), column("gpu_milli")]) * column("workers") / MILLI
        return cls(
            submit=column("submit_us") / MICROS,
            wait=column("recorded_wait_us") / MICROS,
            run=column("duration_us") / MICROS,
            held=asked / np.where(capacity, capacity, np.inf)[:, None],
            user=np.asarray(tasks["user"].combine_chunks().dictionary_encode().indices),
            capacity=capacity,
        )

    def __len__(self) -> int:
        return len(self.submit)

    def between(self, from_s: float, to_s: float) -> "History":
        """The tasks submitted from the one time until just before the other."""
        rows = slice(*np.searchsorted(self.submit, [from_s, to_s]))
        columns = self.submit, self.wait, self.run, self.held
        submit, wait, run, held = (column[..., rows] for column in columns)
        return History(submit, wait, run, held, self.user[rows], self.capacity)

    @property
    def start(self) -> Floats:
        return self.submit + self.wait

    @property
    def end(self) -> Floats:
        return self.start + self.run

    @property
    def size(self) -> Floats:
        """Each task's share of whichever resource was busier."""
        size: Floats = self.held[self._busier]
        return size

    @property
    def units(self) -> int:
        """How many of that resource the cluster has."""
        return max(round(self.capacity[self._busier]), 1)

    @property
    def _busier(self) -> int:
        return int(np.argmax((self.held * self._run_within).sum(axis=1)))

    @property
    def load(self) -> float:
        """The share of the busier resource that was asked for, over the span of submissions."""
        return float((self.size * self._run_within).sum() / self._span)

    @property
    def _span(self) -> float:
        return max(float(np.ptp(self.submit)), 1 / MICROS)

    @property
    def _run_within(self) -> Floats:
        """Run times cut to the span, or a task that never ends would outweigh the rest."""
        return np.minimum(self.run, self._span)

    def ceiling(self, until_s: float) -> float:
        """The most that was in use at once. A task that ran alone says nothing of a limit."""
        times = np.unique([self.start, self.end])
        start, end = np.searchsorted(times, [self.start, self.end])
        is_shared = (_level(start, end, len(times)) > 1) & (times < until_s)
        is_shared[:-1] &= np.diff(times) > _ROUNDING_S
        return float(_level(start, end, len(times), self.size)[is_shared].max(initial=0)) or 1

    def outages(self, busy_under: float, until_s: float) -> Floats:
        """Rows of from and to: stretches in which tasks waited, and next to nothing ran.

        Past the last submission the cluster empties because the trace has ended, so `until_s`
        should be no later.
        """
        moments = np.append([self.submit, self.start, self.end], until_s)
        times, places = np.unique(moments, return_inverse=True)
        submit, start, end = places[:-1].reshape(3, -1)
        busy = np.max([_level(start, end, len(times), held) for held in self.held], axis=0)
        is_down = (busy.clip(0) < busy_under) & (_level(submit, start, len(times)) > 0)
        edges = np.flatnonzero(np.diff(is_down & (times < until_s), prepend=False))
        spans: Floats = times[edges].reshape(-1, 2)
        spans = spans[spans[:, 1] - spans[:, 0] >= LEAST_OUTAGE_S]
        # What ends as soon as a task does is a drain for a large task, which a trial makes itself.
        ends = np.append(-np.inf, np.sort(self.end))
        last_end = ends[np.searchsorted(ends, spans[:, 1] + _ROUNDING_S, side="right") - 1]
        outages: Floats = spans[spans[:, 1] - last_end > _DRAIN_S]
        return outages


def _level(up: Ints, down: Ints, count: int, weights: Floats | None = None) -> Floats:
    """From each of `count` moments on, the sum of what has gone up and not yet down."""
    steps = np.bincount(up, weights, count) - np.bincount(down, weights, count)
    return np.asarray(steps.cumsum(), np.float64)
