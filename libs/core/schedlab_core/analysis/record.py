"""Simulated waits beside those that the trace recorded, over the same tasks on both sides."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.analysis.as_written import as_written
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measured import MeasuredCells
from schedlab_core.analysis.measures import (
    FIRST_WAITS,
    MEAN_WAIT,
    P95_WAIT,
    RECORDED,
    Measure,
    factor,
)
from schedlab_core.analysis.periods import Periods, periods_of
from schedlab_core.analysis.size_classes import SIZE_COLUMNS, classes_of, size_name, sizes_of
from schedlab_core.analysis.statistics import Estimate, estimate
from schedlab_core.errors import InputError
from schedlab_core.records import Floats, Ints
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC

_MAX_CELLS = 60
_MAX_DOUBLINGS = 8
"""Where sizes span more, a class covers several."""
_MAX_TASKS_READ = 4_000_000
_LEAST_COST = 20_000
"""To open a table takes as long as to read so many tasks."""
_COLUMNS = ["measured", "queue", "submit_s", "start_s", "wait_s", "recorded_wait_s", *SIZE_COLUMNS]
_Key = TypeVar("_Key")


class Beside(NamedTuple):
    """One statistic of some tasks' waits."""

    simulated: Estimate
    recorded: float

    @property
    def error(self) -> str:
        """Such as `−4%`, or `98×`."""
        if not self.recorded:
            return "" if self.simulated.mean else "0%"
        return signed_percent(self.simulated.mean / self.recorded - 1)


def signed_percent(share: float) -> str:
    if times := factor(share):
        return f"{times}×"
    points = round(100 * share)
    return f"{points:+,}%".replace("-", "−") if points else "0%"


def simulated_waits(tasks: pa.Table, start: Floats, is_whole: bool) -> Floats:
    """As the record counts them: whole, or up to the first start. NaN for one with no start."""
    if is_whole:
        return np.where(np.isnan(start), np.nan, tasks["wait_s"].to_numpy())
    first: Floats = start - tasks["submit_s"].to_numpy()
    return first


class Waits(NamedTuple):
    tasks: int
    mean: Beside
    p95: Beside


class Match(NamedTuple):
    """A cell against the record. The queue with most tasks is first, and the least size."""

    overall: Waits
    queues: dict[str, Waits]
    sizes: dict[str, Waits]
    periods: dict[int, Waits]
    """By the number of the period in which they were submitted, for the subject alone."""
    unstarted: int
    """Tasks that the record started and the simulation did not. Both sides leave them out."""


class _Trial(NamedTuple):
    """For each group: its tasks, the simulated mean and 95th percentile, and the recorded ones."""

    overall: list[float]
    queues: dict[str, list[float]]
    sizes: dict[float, list[float]]
    """These go on with the least and the largest size in the class."""
    periods: dict[int, list[float]]
    unstarted: int


class Record:
    def __init__(self, study: MeasuredCells) -> None:
        self._study = study
        self.as_written = as_written(study) if study.has_recorded_waits else []
        """The cells that the record is taken to be of."""
        # `slurm` reads the cluster's own settings, so its variations are what-ifs. Those of other
        # schedulers may as well be guesses at the real cluster.
        has_twin = any(map(study.is_slurm, self.as_written))
        cells = self.as_written if has_twin else study.contenders
        cells = cells[:_MAX_CELLS] if study.has_recorded_waits else []
        self.subject = _subject(study, self.as_written)
        """The one of those that stands for the recorded cluster, and that the verdict is of."""
        self.periods: Periods | None = None
        read = list(dict.fromkeys([*cells, *filter(None, [self.subject])]))
        self.by_gpu = any(row["gpu_util"] for cell in read for row in study.trials(cell))
        self.seeds = 0
        """How many were read: all, unless that would be slow."""
        matches = {cell: self._match(each) for cell, each in self._read(read).items()}
        self.matches = {cell: matches[cell] for cell in cells if cell in matches}
        self.of_subject = matches.get(self.subject) if self.subject else None

    def overall(self) -> dict[Measure, Beside]:
        """The subject's mean and 95th-percentile wait, or as much of them as is known."""
        if match := self.of_subject:
            return {MEAN_WAIT: match.overall.mean, P95_WAIT: match.overall.p95}
        return self._from_queues(self.subject) if self.subject else {}

    def is_whole(self, cell: Cell) -> bool:
        """Whether a recorded wait adds those after a requeue, and so is more than the first."""
        study = self._study
        if not study.is_slurm(cell):
            return False
        return bool(self._trace(cell).get("format", "sacct") == "sacct")

    def waits(self, cell: Cell, trial: int) -> tuple[pa.Table, Floats, Floats]:
        """The measured tasks that have a recorded wait; their simulated waits, NaN for one that
        never started; and their recorded ones."""
        tasks = self._study.folder.table("tasks", trial, _COLUMNS)
        tasks = tasks.filter(pc.and_(tasks["measured"], tasks["recorded_wait_s"].is_valid()))
        ours = simulated_waits(tasks, tasks["start_s"].to_numpy(), self.is_whole(cell))
        return tasks, ours, tasks["recorded_wait_s"].to_numpy()

    def _trace(self, cell: Cell) -> dict[str, Any]:
        """What the manifest says of its file of tasks."""
        inputs: dict[str | None, dict[str, Any]] = self._study.folder.manifest["inputs"]
        return inputs.get(self._study.spec(cell).experiment.workload.file, {})

    def _origin(self, cell: Cell) -> datetime | None:
        """The manifest has the date of time 0 for the plan's first reading of the file alone."""
        study, plan = self._study, self._study.folder.plan
        first, own = plan.points[0].experiment.workload, study.spec(cell).experiment.workload
        if first.window != own.window or (study.is_slurm(cell) and not study.all_slurm):
            return None
        text = self._trace(cell).get("origin")
        return datetime.fromisoformat(text) if text else None

    def _from_queues(self, cell: Cell) -> dict[Measure, Beside]:
        """Without the tables of tasks. The percentiles of several queues do not add up."""
        trials = pa.array([row["trial"] for row in self._study.trials(cell)])
        rows = self._study.folder.queues.filter(pc.field("trial").isin(trials)).to_pylist()
        found = {}
        for measure in [MEAN_WAIT, P95_WAIT][: 1 + (len(rows) == len(trials))]:
            first = FIRST_WAITS[measure]
            keys = (measure if self.is_whole(cell) else first).key, RECORDED[first].key
            if known := [row for row in rows if None not in map(row.get, keys)]:
                values = [[row[key] for key in keys] for row in known]
                ours, theirs = np.average(values, 0, [row["completed"] for row in known]).tolist()
                found[measure] = Beside(Estimate(ours, None, len(trials)), theirs)
        return found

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
        sizes = sizes_of(tasks, self.by_gpu)
        classes, class_of = np.unique(_few_classes(sizes)[started], return_inverse=True)
        tasks, sizes = tasks.filter(started), sizes[started]
        sides = [(waits, waits.argsort()) for waits in (ours[started], theirs[started])]
        queues = tasks["queue"].combine_chunks().dictionary_encode()
        by_size = _statistics(class_of, sides)
        for place, row in enumerate(by_size):
            row += [float((own := sizes[class_of == place]).min()), float(own.max())]
        by_queue = _statistics(queues.indices.to_numpy(), sides)
        return _Trial(
            _statistics(np.zeros(len(tasks), np.int64), sides)[0],
            dict(zip(queues.dictionary.to_pylist(), by_queue, strict=True)),
            dict(zip(classes.tolist(), by_size, strict=True)),
            self._by_period(cell, tasks["submit_s"].to_numpy(), sides),
            int(np.count_nonzero(~started)),
        )

    def _by_period(
        self, cell: Cell, submit: Floats, sides: Sequence[tuple[Floats, Ints]]
    ) -> dict[int, list[float]]:
        if cell != self.subject:
            return {}
        self.periods = self.periods or periods_of(submit.min(), submit.max(), self._origin(cell))
        numbers, period_of = np.unique(self.periods.of(submit), return_inverse=True)
        return dict(zip(numbers.tolist(), _statistics(period_of, sides), strict=True))

    def _match(self, trials: Sequence[_Trial]) -> Match:
        by_queue = _gathered(trial.queues for trial in trials)
        by_size = _gathered(trial.sizes for trial in trials)
        by_period = _gathered(trial.periods for trial in trials)
        queues = {name: _over_seeds(rows) for name, rows in by_queue.items()}
        sizes = {}
        for _, rows in sorted(by_size.items()):
            least, most = min(row[-2] for row in rows), max(row[-1] for row in rows)
            sizes[size_name(least, most, self.by_gpu)] = _over_seeds(rows)
        return Match(
            _over_seeds([trial.overall for trial in trials]),
            dict(sorted(queues.items(), key=lambda each: (-each[1].tasks, each[0]))),
            sizes,
            {number: _over_seeds(rows) for number, rows in sorted(by_period.items())},
            max(trial.unstarted for trial in trials),
        )


def _subject(study: MeasuredCells, written: Sequence[Cell]) -> Cell | None:
    """Under `slurm` or else `basic`, which real clusters run. The nearest would flatter it."""
    real = [SLURM, BASIC]
    cells = [cell for cell in written if study.spec(cell).experiment.workload.load == 1]
    return min(
        cells,
        key=lambda cell: [*real, name := study.spec(cell).scheduler.name].index(name),
        default=None,
    )


def _few_classes(sizes: Floats) -> Floats:
    classes = classes_of(sizes)
    doublings = max(1, np.ceil(np.ptp(classes.clip(0)) / _MAX_DOUBLINGS))
    return np.where(classes > 0, np.ceil(classes / doublings), classes)


def _gathered(trials: Iterable[dict[_Key, list[float]]]) -> dict[_Key, list[list[float]]]:
    rows = defaultdict(list)
    for groups in trials:
        for key, row in groups.items():
            rows[key].append(row)
    return rows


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
