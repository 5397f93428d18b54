"""Simulated waits beside those that the trace recorded, over the same tasks on both sides."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.analysis.as_written import as_written
from schedlab_core.analysis.cells import Cell, Cells
from schedlab_core.analysis.size_classes import SIZE_COLUMNS, classes_of, size_name, sizes_of
from schedlab_core.analysis.statistics import Estimate, estimate
from schedlab_core.errors import InputError
from schedlab_core.records import Floats, Ints

_MAX_CELLS = 60
_MAX_TASKS_READ = 4_000_000
_LEAST_COST = 20_000
"""To open a table takes as long as to read so many tasks."""
_COLUMNS = ["measured", "queue", "submit_s", "start_s", "wait_s", "recorded_wait_s", *SIZE_COLUMNS]


class Beside(NamedTuple):
    """One statistic of some tasks' waits."""

    simulated: Estimate
    recorded: float

    @property
    def error(self) -> str:
        """Such as `−4%`."""
        if not self.recorded:
            return "" if self.simulated.mean else "0%"
        points = round(100 * (self.simulated.mean / self.recorded - 1))
        return f"{points:+,}%".replace("-", "−") if points else "0%"


class Waits(NamedTuple):
    tasks: int
    mean: Beside
    p95: Beside


class Match(NamedTuple):
    """A cell against the record. The queue with most tasks is first, and the least size."""

    overall: Waits
    queues: dict[str, Waits]
    sizes: dict[str, Waits]
    unstarted: int
    """Tasks that the record started and the simulation did not. Both sides leave them out."""


class _Trial(NamedTuple):
    """For each group: its tasks, the simulated mean and 95th percentile, and the recorded ones."""

    overall: list[float]
    queues: dict[str, list[float]]
    sizes: dict[float, list[float]]
    """These go on with the least and the largest size in the class."""
    unstarted: int


class Record:
    def __init__(self, study: Cells) -> None:
        self._study = study
        self.as_written = as_written(study) if study.has_recorded_waits else []
        """The cells that the record is taken to be of."""
        # `slurm` reads the cluster's own settings, so its variations are what-ifs. Those of other
        # schedulers may as well be guesses at the real cluster.
        has_twin = any(map(study.is_slurm, self.as_written))
        cells = self.as_written if has_twin else study.contenders
        cells = cells[:_MAX_CELLS] if study.has_recorded_waits else []
        self._by_gpu = any(row["gpu_util"] for cell in cells for row in study.trials(cell))
        self.seeds = 0
        """How many were read: all, unless that would be slow."""
        self.matches = {cell: self._match(each) for cell, each in self._read(cells).items()}

    def is_whole(self, cell: Cell) -> bool:
        """Whether a recorded wait adds those after a requeue, and so is more than the first."""
        study = self._study
        if not study.is_slurm(cell):
            return False
        read = study.folder.manifest["inputs"].get(study.spec(cell).experiment.workload.file, {})
        return bool(read.get("format", "sacct") == "sacct")

    def waits(self, cell: Cell, trial: int) -> tuple[pa.Table, Floats, Floats]:
        """The measured tasks that have a recorded wait; their simulated waits, NaN for one that
        never started; and their recorded ones."""
        tasks = self._study.folder.table("tasks", trial, _COLUMNS)
        tasks = tasks.filter(pc.and_(tasks["measured"], tasks["recorded_wait_s"].is_valid()))
        ours = tasks["start_s"].to_numpy() - tasks["submit_s"].to_numpy()
        if self.is_whole(cell):
            ours = np.where(np.isnan(ours), np.nan, tasks["wait_s"].to_numpy())
        return tasks, ours, tasks["recorded_wait_s"].to_numpy()

    def _read(self, cells: Sequence[Cell]) -> dict[Cell, list[_Trial]]:
        study, budget = self._study, _MAX_TASKS_READ
        trials: dict[Cell, list[_Trial]] = {cell: [] for cell in cells}
        for seed in study.seeds:
            if budget <= 0:
                break
            self.seeds += 1
            for cell in cells:
                if row := study.cells[cell].get(seed):
                    budget -= max(row["tasks"], _LEAST_COST)
                    if trial := self._trial(cell, row["trial"]):
                        trials[cell].append(trial)
        return {cell: each for cell, each in trials.items() if each}

    def _trial(self, cell: Cell, trial: int) -> _Trial | None:
        try:
            tasks, ours, theirs = self.waits(cell, trial)
        except InputError:  # the summary outlives tables that were deleted
            return None
        if not (started := np.isfinite(ours)).any():
            return None
        tasks = tasks.filter(started)
        sides = [(waits, waits.argsort()) for waits in (ours[started], theirs[started])]
        queues = tasks["queue"].combine_chunks().dictionary_encode()
        sizes = sizes_of(tasks, self._by_gpu)
        classes, class_of = np.unique(classes_of(sizes), return_inverse=True)
        by_size = _statistics(class_of, sides)
        for place, row in enumerate(by_size):
            row += [float((own := sizes[class_of == place]).min()), float(own.max())]
        by_queue = _statistics(queues.indices.to_numpy(), sides)
        return _Trial(
            _statistics(np.zeros(len(tasks), np.int64), sides)[0],
            dict(zip(queues.dictionary.to_pylist(), by_queue, strict=True)),
            dict(zip(classes.tolist(), by_size, strict=True)),
            int(np.count_nonzero(~started)),
        )

    def _match(self, trials: Sequence[_Trial]) -> Match:
        by_queue, by_size = defaultdict(list), defaultdict(list)
        for trial in trials:
            for name, row in trial.queues.items():
                by_queue[name].append(row)
            for size, row in trial.sizes.items():
                by_size[size].append(row)
        queues = {name: _over_seeds(rows) for name, rows in by_queue.items()}
        sizes = {}
        for _, rows in sorted(by_size.items()):
            least, most = min(row[-2] for row in rows), max(row[-1] for row in rows)
            sizes[size_name(least, most, self._by_gpu)] = _over_seeds(rows)
        return Match(
            _over_seeds([trial.overall for trial in trials]),
            dict(sorted(queues.items(), key=lambda each: (-each[1].tasks, each[0]))),
            sizes,
            max(trial.unstarted for trial in trials),
        )


def _statistics(groups: Ints, sides: Sequence[tuple[Floats, Ints]]) -> list[list[float]]:
    """For each group, its count and each side's mean and 95th percentile.

    A side is its waits, and the order that sorts them.
    """
    counts = np.bincount(groups)
    codes = groups.astype(np.min_scalar_type(len(counts)))  # short ones sort in linear time
    place = counts.cumsum() - counts + 0.95 * (counts - 1)
    columns: list[np.ndarray] = [counts]
    for waits, order in sides:
        ranked = waits[order[codes[order].argsort(kind="stable")]]
        columns += [
            np.bincount(groups, waits) / counts,
            np.interp(place, np.arange(len(ranked)), ranked),
        ]
    rows: list[list[float]] = np.column_stack(columns).tolist()
    return rows


def _over_seeds(rows: Sequence[Sequence[float]]) -> Waits:
    tasks, mean, p95, recorded_mean, recorded_p95, *_ = zip(*rows, strict=True)

    def beside(ours: Sequence[float], theirs: Sequence[float]) -> Beside:
        simulated = estimate(ours)
        assert simulated  # a group has a task
        return Beside(simulated, fmean(theirs))

    return Waits(round(fmean(tasks)), beside(mean, recorded_mean), beside(p95, recorded_p95))
