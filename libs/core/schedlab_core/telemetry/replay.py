"""A trial as a live exporter."""

import time
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.records import Floats
from schedlab_core.settings.trial import Settings
from schedlab_core.telemetry.exposition import Family, Samples, label_text, scrape_text
from schedlab_core.telemetry.gpus import Gpus
from schedlab_core.telemetry.hardware_series import GpuSeries, NodeSeries
from schedlab_core.telemetry.nodes import Nodes
from schedlab_core.telemetry.record import Record
from schedlab_core.telemetry.task_series import TaskSeries

MAX_TIMED_TASKS = 10_000
"""Tasks in one scrape's pf_metric_job_time: those that run, and then the newest."""


def families(record: Record, max_timed_tasks: int | None = None) -> list[Family]:
    """Every metric of a trial."""

    def clock(times: Floats) -> Iterator[Samples]:
        labels, steps = label_text(trial=[str(record.trial)]), np.arange(len(times))
        yield Samples(labels, np.zeros_like(steps), steps, times, decimals=3)

    return [
        Family("schedlab_telemetry_time_seconds", "gauge", "The simulated time.", clock),
        *GpuSeries(Gpus(record)).families(),
        *NodeSeries(Nodes(record)).families(),
        *TaskSeries(record, max_timed_tasks).families(),
    ]


class Replay:
    """Plays a trial from now on, at `speed` simulated seconds a second. Thread-safe."""

    def __init__(
        self,
        tables: Mapping[str, pa.Table],
        settings: Settings,
        seed: int,
        *,
        speed: float = 60.0,
        from_s: float | None = None,
        loop: bool = True,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if not 0 <= speed <= 1e9:
            raise InputError(f"the speed is {speed:g}; give one from 0 (a still picture) to 1e9")
        record = Record(tables, settings, seed)
        self.start_s, self.end_s = record.start_s, record.end_s
        if from_s is not None:
            if from_s > record.end_s:
                raise InputError(f"--from is {from_s:g} s, but the trial ends at {self.end_s:g} s")
            self.start_s = max(from_s, record.start_s)
        self._families = families(record, MAX_TIMED_TASKS)
        self._speed, self._loop, self._clock = speed, loop, clock
        self._began = clock()

    def time_s(self) -> float:
        """The simulated time on show."""
        played, length = (self._clock() - self._began) * self._speed, self.end_s - self.start_s
        return self.start_s + (played % length if self._loop and length else min(played, length))

    def render(self) -> bytes:
        return scrape_text(self._families, self.time_s())
