"""A run's cells, with the measure that they are ranked by."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from schedlab_core.analysis.cells import Cell, Cells
from schedlab_core.analysis.measure_choice import choose_measure, key_measures
from schedlab_core.analysis.measures import COMPLETED, Measure
from schedlab_core.analysis.record import Record
from schedlab_core.results.folder import ResultsFolder


class Study(Cells):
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
    def record(self) -> Record:
        return Record(self)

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
