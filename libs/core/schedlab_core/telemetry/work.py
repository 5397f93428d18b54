"""What placed workers are doing at any moment, and how much they have done so far.

A worker repeats an activity profile's cycle. A whole number of cycles fills each segment, and
ripple sums to nothing over a phase, so a finished segment has drawn exactly its profile's mean
power: the energy counters end on the trial's `gpu_energy_kwh`. Each cycle begins at a random point
among its phases, so that no sampling step beats against it. The workers of a gang keep in step.
"""

from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from schedlab_core.records import Floats, Ints
from schedlab_core.settings.activity import Profile
from schedlab_core.telemetry.lookup import Events, Points, Spans
from schedlab_core.telemetry.noise import mix, signed, uniform
from schedlab_core.telemetry.record import Record

# Keys that tell a task's random numbers apart.
_SPREAD, _MEMORY, _CYCLES = range(3)


class Phases:
    """All activity profiles' phases on one axis. The cycle of p lies twice, from 3p to 3p + 2."""

    def __init__(self, activities: list[Profile]) -> None:
        self._phases = [phase for each in activities for phase in each.phases * 2]
        seconds = [np.array([phase.seconds for phase in p.phases]) for p in activities]
        self.cycle_s: Floats = np.array([each.sum() for each in seconds])
        widths = [np.tile(each / each.sum(), 2) for each in seconds]
        self.width: Floats = np.concatenate(widths)
        self.edge: Floats = np.concatenate(
            [3 * p + np.concatenate([[0], np.cumsum(w[:-1])]) for p, w in enumerate(widths)]
        )
        self._activity = (self.edge // 3).astype(np.int64)

    def locate(self, position: Floats) -> tuple[Ints, Floats]:
        """The phase at each position, and the share of it that has passed."""
        phase = np.searchsorted(self.edge, position, side="right") - 1
        return phase, np.minimum((position - self.edge[phase]) / self.width[phase], 1)

    def level(self, name: str) -> Floats:
        return np.array([phase.level(name) for phase in self._phases], np.float64)

    def mean(self, name: str) -> Floats:
        """The mean of a level over the cycle of each activity profile."""
        return np.asarray(np.bincount(self._activity, self.level(name) * self.width) / 2)

    def peak(self, name: str) -> Floats:
        """The highest value of a level in each activity profile."""
        return np.maximum.reduceat(
            self.level(name), np.unique(self._activity, return_index=True)[1]
        )

    def area(self, name: str, phase: Ints, passed: Floats, swing: Floats) -> Floats:
        """The integral of a level along the axis, up to a place in a phase."""
        areas = self.level(name) * self.width
        before = np.cumsum(areas) - areas
        return before[phase] + areas[phase] * passed * (1 + swing * (passed - 1))


class Work:
    """Placements on units: a row for each on its node, or for each device that it holds."""

    def __init__(self, record: Record, placement: Ints, unit: Ints) -> None:
        self.placement, self.unit = placement, unit
        self.start_s, self.end_s = record.started_s[placement], record.ended_s[placement]
        self._until_s = record.held_until_s[placement]
        self.spans = Spans(unit, self.start_s, self._until_s)

        telemetry = record.telemetry
        queues = pc.dictionary_encode(record.namespaces)
        used = [telemetry.profile_name(queue) for queue in queues.dictionary.to_pylist()]
        names = sorted({telemetry.profile, *used})
        self._activities = [telemetry.resolve(name) for name in names]
        by_queue = np.array([names.index(name) for name in used], np.int64)
        self.activity: Ints = by_queue[np.asarray(queues.indices)[placement]]
        self.phases = Phases(self._activities)

        self._tasks = record.task_hashes(placement)
        self.hashes = mix(mix(self._tasks, _CYCLES), record.segment_key[placement])
        cycles = (self.end_s - self.start_s) / self.phases.cycle_s[self.activity]
        self.cycles: Floats = np.maximum(np.rint(cycles), 1)
        self.cycle_s: Floats = np.maximum(self.end_s - self.start_s, 1e-9) / self.cycles

    def setting(self, name: str) -> Floats:
        """Look up a key of each row's activity profile."""
        return np.array([getattr(p, name) for p in self._activities], np.float64)[self.activity]

    @cached_property
    def ripple(self) -> Floats:
        return self.setting("ripple")

    @cached_property
    def intensity(self) -> Floats:
        """The factor by which each row's task differs from its profile."""
        return 1 + self.setting("spread") * signed(self._tasks, _SPREAD)

    @cached_property
    def gpu_memory(self) -> Floats:
        least, most = self.setting("gpu_memory").T
        return np.asarray(least + (most - least) * uniform(self._tasks, _MEMORY))

    def finished(self, amount: Ints) -> Events:
        """Each row's amount, as an event at its end."""
        return Events(self.unit, self._until_s, amount)


class Moments:
    """Where in its cycle each row of work is, at each point that it covers."""

    def __init__(self, work: Work, points: Points) -> None:
        self.work, self.points = work, points
        self.row, self._point = work.spans.covering(points)

    def total(self, values: Floats) -> Floats:
        """Values of the moments, summed by point."""
        return np.bincount(self._point, values, len(self.points)).astype(np.float64, copy=False)

    def oldest(self) -> Ints:
        """The longest-running placement at each point, or −1."""
        first = np.full(len(self.points), len(self.row))
        np.minimum.at(first, self._point, np.arange(len(self.row)))
        return np.append(self.work.placement[self.row], -1).take(first)

    def steady(self, name: str) -> Floats:
        """The value of a level in each moment's phase, without ripple."""
        return self.work.phases.level(name)[self._now[0]]

    def rippling(self, name: str) -> Floats:
        return self.steady(name) * self._ripple

    def so_far(self, name: str, *, ripple: bool) -> Floats:
        """The integral of a level since the row's start, in seconds."""
        phases, (cycle, offset, _) = self.work.phases, self._cycle
        swing = self._swing if ripple else np.zeros(1)
        area = phases.area(name, *self._now, swing)
        area -= phases.area(name, *phases.locate(offset), swing)
        area += cycle * phases.mean(name)[self.work.activity[self.row]]
        return area * self.work.cycle_s[self.row]

    @cached_property
    def _cycle(self) -> tuple[Ints, Floats, Floats]:
        """The cycle's number, the position that it began at, and the share of it that is done."""
        work, row = self.work, self.row
        cycles = work.cycles[row]
        done = (self.points.time[self._point] - work.start_s[row]) / work.cycle_s[row]
        done = np.minimum(done, cycles)
        cycle = np.minimum(done, cycles - 1).astype(np.int64)
        return cycle, 3 * work.activity[row] + uniform(work.hashes[row], cycle), done - cycle

    @cached_property
    def _now(self) -> tuple[Ints, Floats]:
        _, offset, done = self._cycle
        return self.work.phases.locate(offset + done)

    @cached_property
    def _swing(self) -> Floats:
        work, row = self.work, self.row
        return work.ripple[row] * signed(mix(work.hashes[row], self._cycle[0]), work.unit[row])

    @cached_property
    def _ripple(self) -> Floats:
        return 1 + self._swing * (2 * self._now[1] - 1)


class Meter:
    """A counter on each unit: the integral of a level, times each row's rate, in whole numbers."""

    def __init__(self, work: Work, level: str, rate: Floats, *, ripple: bool = False) -> None:
        self._level, self._rate, self._ripple = level, rate, ripple
        seconds = work.phases.mean(level)[work.activity] * (work.end_s - work.start_s)
        self._in_all = np.rint(rate * seconds)
        self._finished = work.finished(self._in_all.astype(np.int64))

    def read(self, moments: Moments) -> Floats:
        row = moments.row
        running = np.rint(self._rate[row] * moments.so_far(self._level, ripple=self._ripple))
        running = np.clip(running, 0, self._in_all[row])
        return self._finished.total(moments.points) + moments.total(running)
