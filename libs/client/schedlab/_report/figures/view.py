"""What the figures share: styles, and the few trials that they show in detail."""

from collections.abc import Sequence
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from schedlab._report.figures.panels import key
from schedlab._report.style import (
    BUILT_IN_STYLES,
    SCHEDULER_STYLES,
    Style,
    assign_styles,
    combined,
    in_scenario,
)
from schedlab._report.width import PAGE_WIDTH
from schedlab_core.analysis.cells import POLICY, SCENARIO, SCHEDULER, Cell, Row, algorithm_of
from schedlab_core.analysis.fair_share import Course, courses
from schedlab_core.analysis.range_words import models_named, over_the_models
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.results.schema import TABLES

MAX_LINES = 14
"""All the built-in policies, and one's own."""


class View:
    def __init__(self, study: Study, width: float | None = None) -> None:
        """A `width`, in inches, is asked for a paper, which may be printed in greyscale."""
        self.study, self.width, self._is_for_print = study, width or PAGE_WIDTH, bool(width)
        self._styles = {place: assign_styles(study.values[place]) for place in (POLICY, study.axis)}
        self._styles[SCHEDULER] = assign_styles(study.values[SCHEDULER], SCHEDULER_STYLES)
        if study.compares_sweep:
            self._styles[study.axis] = _shaded(study.values[study.axis], self._styles[study.axis])
        self.shown = self.best(MAX_LINES)
        self.seed = max(study.seeds, key=self._coverage)
        self.trials: dict[Cell, Row] = {
            cell: row for cell in self.shown if (row := study.cells[cell].get(self.seed))
        }
        """One trial of each cell shown."""

    def _coverage(self, seed: int) -> tuple[int, int]:
        """How many of the cells shown have this seed's trial, and how many of its tables."""
        folder = self.study.folder
        rows = [row for cell in self.shown if (row := self.study.cells[cell].get(seed))]
        paths = (folder.table_path(name, row["trial"]) for row in rows for name in TABLES)
        return len(rows), -sum(map(folder.lacks, paths)) if folder.missing else 0

    @cached_property
    def fair_share(self) -> dict[Cell, Course]:
        """The course of fair share in each shown cell, the baseline first."""
        cells = sorted(self.shown, key=lambda cell: self.study.reference(cell) != cell)
        return courses(self.study, cells, self.seed)

    def best(self, most: int) -> list[Cell]:
        """At most so many contenders, in the order written: the best, or a sweep evenly thinned."""
        study, cells = self.study, self.study.contenders
        if len(cells) <= most:
            return cells
        if study.compares_sweep:
            return [cells[round(n * (len(cells) - 1) / (most - 1))] for n in range(most)]
        ranked = study.ranked(cells)
        kept = list(dict.fromkeys([study.reference(ranked[0]), *ranked]))[:most]
        return [cell for cell in cells if cell in kept]

    def style(self, cell: Cell) -> Style:
        study = self.study
        if not study.algorithms:
            return self._styles[study.axis][cell[study.axis]]
        style = self.algorithm_style(cell)
        if SCENARIO in study.compared:
            return in_scenario(style, study.values[SCENARIO].index(cell[SCENARIO]))
        return style

    def algorithm_style(self, cell: Cell) -> Style:
        scheduler, policy = (self._styles[place][cell[place]] for place in (SCHEDULER, POLICY))
        if len(self.study.algorithms) == 2:
            style = combined(scheduler, policy, self.study.values[POLICY].index(cell[POLICY]))
            if self._is_for_print:  # colour alone would tell the schedulers apart
                return style._replace(marker=self._own_markers[algorithm_of(cell)])
            return style
        return scheduler if SCHEDULER in self.study.algorithms else policy

    @cached_property
    def _own_markers(self) -> dict[Cell, str]:
        algorithms = dict.fromkeys(map(algorithm_of, [*self.shown, *self.study.cells]))
        markers = cycle(style.marker for style in BUILT_IN_STYLES.values())
        return dict(zip(algorithms, markers, strict=False))

    def legend(self, cells: Sequence[Cell], *, line: bool = True) -> list[tuple[str, Artist]]:
        return [(self.study.label(cell), key(self.style(cell), line=line)) for cell in cells]

    def table(self, name: str, cell: Cell, columns: str) -> pa.Table:
        return self.study.folder.table(name, self.trials[cell]["trial"], columns.split())

    def scope(
        self, shown: int | None = None, *, one_seed: bool = False, every_model: bool = False
    ) -> str:
        """The end of a caption: which trials the figure draws."""
        study, parts = self.study, []
        if one_seed and len(study.seeds) > 1:
            parts.append(f"Seed {self.seed} alone.")
        if point := (study.describe_keys if every_model else study.describe)(study.focus):
            parts.append(f"At {point}.")
        if (shown or len(self.shown)) < len(study.contenders):
            parts.append(f"{shown or len(self.shown)} of {len(study.contenders):,} are shown.")
        return "".join(f" {visible(part)}" for part in parts)

    def marks(self) -> str:
        """What a mark and its bar stand for, in a figure that shows every model."""
        if not self.study.model:
            return self.over_seeds()
        return (
            f"A bar is the range {over_the_models(self.study)} that fit about as well, and its "
            f"marker is {models_named(self.study.focus[-1:])}."
        )

    def over_seeds(self, seeds: int = 0) -> str:
        """What a mark and its bar stand for."""
        seeds = seeds or len(self.study.seeds)
        if seeds == 1:
            return "One seed, so no intervals."
        if self.study.seeds_changed_nothing(self.study.contenders):
            return f"The {seeds} seeds changed nothing, so no intervals."
        chance = " of chance alone, and not the model's error" * bool(
            self.study.verdict or self.study.model
        )
        return f"Means of {seeds} seeds; bars are 95% intervals{chance}."


def floats(column: Any) -> NDArray[np.float64]:
    """An Arrow column, with NaN for null."""
    return np.asarray(column.to_numpy(), dtype=np.float64)


def _shaded(values: Sequence[str], styles: dict[str, Style]) -> dict[str, Style]:
    """A sweep's values have an order, which shades of one ramp keep."""
    shades = colormaps["viridis"](np.linspace(0, 0.88, len(values)))
    return {
        value: styles[value]._replace(colour=to_hex(shade))
        for value, shade in zip(values, shades, strict=True)
    }
