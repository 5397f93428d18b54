"""What a run's cells measured: estimates over seeds, and whether rivals did the same work."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from schedlab_core.analysis.cells import Cell, Cells, Row
from schedlab_core.analysis.measures import COMPLETED, FIRST_WAITS, MEASURES, STOPS, WORK, Measure
from schedlab_core.analysis.statistics import Estimate, estimate, paired_difference, same
from schedlab_core.analysis.work import Work, add_shares
from schedlab_core.results.folder import ResultsFolder


class MeasuredCells(Cells):
    def __init__(self, folder: ResultsFolder, baseline: str | None, at: Sequence[str]) -> None:
        super().__init__(folder, baseline, at)
        self.work = Work(self.cells)
        for cells in self.points.values():
            self._add_shares({cell: self.cells[cell] for cell in cells})
        for cells in () if self.fills else self.points.values():
            self._weigh_work(cells)
        self._units: dict[tuple[Measure, str | None], Measure] = {}

    @cached_property
    def queues(self) -> dict[str, dict[Cell, dict[int, Row]]]:
        """Each queue's rows at the focus, under every model; the queue with most tasks first."""
        table = self.folder.queues
        focused = (each for c in self.contenders for each in self.under_each_model(c).values())
        trials = {row["trial"]: cell for cell in focused for row in self.trials(cell)}
        wanted = [n for n, trial in enumerate(table["trial"].to_pylist()) if trial in trials]
        queues: dict[str, dict[Cell, dict[int, Row]]] = {}
        sizes: dict[str, int] = defaultdict(int)
        for row in table.take(wanted).to_pylist() if wanted else []:
            cells = queues.setdefault(row["queue"], {})
            cells.setdefault(trials[row["trial"]], {})[row["seed"]] = row
            sizes[row["queue"]] += row["tasks"]
        for cells in queues.values():
            self._add_shares(cells)
        return {name: queues[name] for name in sorted(queues, key=lambda name: -sizes[name])}

    # Work

    @cached_property
    def varies_the_work(self) -> bool:
        """Whether what is compared is the workload itself, so that none is better than another."""
        return self.sweeps_workload and any(map(self.work.is_short, self.contenders))

    def shares(self, cells: Iterable[Cell]) -> list[Measure]:
        """The shares of tasks and work done that must be shown beside these cells' latency."""
        if self.fills:
            return []
        partial = any(
            self.work.is_short(cell) or any(row[WORK.key] < 1 for row in self.trials(cell))
            for cell in cells
        )
        return [COMPLETED, WORK] if partial else [COMPLETED]

    def _add_shares(self, rivals: dict[Cell, dict[int, Row]]) -> None:
        """`slurm` counts a dump's jobs and what they asked for. The others count its rows and what
        they were given, so neither is a yardstick for the other."""
        for is_slurm in True, False:
            add_shares(rows for cell, rows in rivals.items() if self.is_slurm(cell) == is_slurm)

    def _weigh_work(self, cells: Sequence[Cell]) -> None:
        setups = {cell: self.spec(cell).experiment for cell in cells}
        windowed = any(each.measure.from_s or each.measure.to_s for each in setups.values())
        queueing = [cell for cell, each in setups.items() if each.scheduling.when_full == "wait"]
        # Slurm's preemption may cancel jobs, and which ones is chance.
        preempts = MEASURES["preemptions"]
        queueing = [c for c in queueing if not (self.is_slurm(c) and self.has(preempts, [c]))]
        self.work.weigh(cells, windowed, queueing)

    # Measures

    def in_unit(self, measure: Measure, queue: str | None = None) -> Measure:
        """The measure with the one unit in which the page's tables and figures all write it."""
        if (measure, queue) not in self._units:
            cells = self.cells if queue is None else self.queues[queue]
            means = (v.mean for cell in cells if (v := self.estimate(cell, measure, queue)))
            self._units[measure, queue] = measure.in_one_unit(means)
        return self._units[measure, queue]

    def by_seed(
        self, cell: Cell, measure: Measure, queue: str | None = None
    ) -> dict[int, float | None]:
        cells = self.cells if queue is None else self.queues[queue]
        return {seed: row.get(measure.key) for seed, row in cells.get(cell, {}).items()}

    def estimate(self, cell: Cell, measure: Measure, queue: str | None = None) -> Estimate | None:
        return estimate(self.by_seed(cell, measure, queue).values())

    def difference(self, cell: Cell, other: Cell, measure: Measure) -> Estimate | None:
        return paired_difference(self.by_seed(cell, measure), self.by_seed(other, measure))

    def has(self, measure: Measure, cells: Iterable[Cell] | None = None) -> bool:
        """Whether any trial has a value for the measure, other than zero."""
        return any(
            row.get(measure.key) for cell in cells or self.cells for row in self.trials(cell)
        )

    def differs(self, measure: Measure, cells: Iterable[Cell]) -> bool:
        values = (self.estimate(cell, measure) for cell in cells)
        means = [value.mean for value in values if value]
        return bool(means) and not same(min(means), max(means))

    def all_completed(self, cells: Iterable[Cell]) -> bool:
        return all(row["completed"] == row["tasks"] for cell in cells for row in self.trials(cell))

    def seeds_changed_nothing(self, cells: Iterable[Cell]) -> bool:
        return all(len({row["digest"] for row in self.trials(cell)}) == 1 for cell in cells)

    # What the run has

    @cached_property
    def fills(self) -> bool:
        """Whether tasks pile up and never end, so that allocation matters and latency does not."""
        return not self.has(COMPLETED) and self.has(MEASURES["final_gpu_allocation"])

    @cached_property
    def utilisation(self) -> list[Measure]:
        """GPU utilisation, and that of CPU if some trial has no GPU or uses none."""
        used = {bool(row["gpu_util"]) for row in self.rows}
        return [MEASURES["gpu_util"]] * (True in used) + [MEASURES["cpu_util"]] * (False in used)

    @cached_property
    def stopped_tasks(self) -> bool:
        """Whether a wait may be more than the time to the first start."""
        return any(map(self.has, STOPS))

    @cached_property
    def has_total_cost(self) -> bool:
        """Whether nodes or energy have a price, so that `cost` is only a part of the total."""
        return any(row["hourly_cost"] or row["total_cost"] != row["cost"] for row in self.rows)

    @cached_property
    def measures(self) -> list[Measure]:
        """The measures worth showing: all but those that could only repeat another."""
        idle = [] if self.stopped_tasks else list(FIRST_WAITS.values())
        idle += [WORK] * (WORK not in self.shares(self.cells))
        idle += [MEASURES["total_cost"]] * (not self.has_total_cost)
        return [measure for measure in MEASURES.values() if measure not in idle]

    @cached_property
    def has_recorded_waits(self) -> bool:
        recorded = self.folder.queues["recorded_mean_wait_s"]
        return not self.fills and recorded.null_count < len(recorded)
