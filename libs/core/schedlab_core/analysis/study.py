"""A run's cells, with the measure that they are ranked by."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from schedlab_core.analysis.cells import SCHEDULER, Cell
from schedlab_core.analysis.measure_choice import choose_measure, is_training, key_measures
from schedlab_core.analysis.measured import MeasuredCells
from schedlab_core.analysis.measures import COMPLETED, MEAN_JCT, MEAN_WAIT, Measure
from schedlab_core.analysis.record import Record
from schedlab_core.analysis.statistics import Estimate
from schedlab_core.analysis.verdict import Verdict
from schedlab_core.results.folder import ResultsFolder


class _Simulated(Measure):
    """From a model that is off, or one of several. An interval would pass for its error."""

    def with_interval(self, value: Estimate) -> str:
        return super().with_interval(replace(value, half_width=None))

    def gap(self, value: Estimate, *, signed: bool = True) -> str:
        return super().gap(replace(value, half_width=None), signed=signed)


class Study(MeasuredCells):
    def __init__(
        self,
        folder: ResultsFolder,
        baseline: str | None = None,
        measure: str | None = None,
        at: Sequence[str] = (),
    ) -> None:
        super().__init__(folder, baseline, at)
        self.key_measures = key_measures(self)
        self.measure = choose_measure(self, measure, self.key_measures)

    def ranked(self, cells: Iterable[Cell], measure: Measure | None = None) -> list[Cell]:
        """Best first, but after all that did more work; those with no value last."""
        by = measure or self.measure

        def badness(cell: Cell) -> tuple[bool, int, float]:
            value = self.estimate(cell, by)
            return value is None, self.work.tier(cell, by), by.badness(value.mean) if value else 0

        return sorted(cells, key=badness)

    def in_order(self, cells: Iterable[Cell]) -> list[Cell]:
        """As tables and figures list them: algorithms by rank, anything else as it was written."""
        return self.ranked(cells) if self.algorithms else list(cells)

    @cached_property
    def weighs_fairness(self) -> bool:
        """Whether it matters who had the cluster when: in training, or if schedulers vary."""
        return not self.fills and (is_training(self) or SCHEDULER in self.algorithms)

    @cached_property
    def delay(self) -> Measure:
        """What tells who loses. In training a task also loses by fewer or slower GPUs."""
        return MEAN_JCT if is_training(self) else MEAN_WAIT

    @cached_property
    def record(self) -> Record:
        return Record(self)

    @cached_property
    def verdict(self) -> Verdict | None:
        return Verdict(self, self.record) if self.has_recorded_waits else None

    @property
    def is_off(self) -> bool:
        """Whether a record exists, and does not bear the model out."""
        return bool(self.verdict and self.verdict.is_off)

    def doubts(self, measure: Measure) -> bool:
        """Whether its values must not be taken for the cluster's."""
        return measure.of_completed and self.is_off

    def as_shown(self, measure: Measure) -> Measure:
        """For writing alone: a doubted one is called simulated, and has no interval."""
        if not self.doubts(measure):
            return _Simulated(**vars(measure)) if self.model else measure
        return _Simulated(**vars(replace(measure, name=f"simulated {measure.name}")))

    def in_unit(self, measure: Measure, queue: str | None = None) -> Measure:
        return self.as_shown(super().in_unit(measure, queue))

    @cached_property
    def queue_measure(self) -> Measure | None:
        """The measure to compare queues by; None when tasks have no latency."""
        if self.fills:
            return None
        return next(
            m
            for m in (self.measure, *self.key_measures, COMPLETED)
            if m.of_completed or m == COMPLETED
        )
