"""The kinds of task that a workload draws from: the rows of a trace, or a mix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from schedlab_core.experiment.distribution import Distribution
from schedlab_core.experiment.edge import micros
from schedlab_core.experiment.mix import Shape
from schedlab_core.experiment.names import joined
from schedlab_core.records import Floats, Ints
from schedlab_core.tables import canonical_gpu_model, task_table
from schedlab_core.task_columns import SLURM_COLUMNS, TASK_COLUMNS, TaskColumn, Unit
from schedlab_core.traces.slurm_columns import with_slurm
from schedlab_core.units import MAX_SECONDS, MICROS, NEVER, to_micros

UNSET = -1
"""In place of a time that a shape does not give."""


@dataclass(frozen=True)
class Shapes:
    table: pa.Table
    """TASK_SCHEMA, a row a shape."""
    chances: Floats | None = None
    """By default, equal."""
    distributions: dict[int, Distribution] = field(default_factory=dict)
    """Random durations, by row."""

    def pick(self, count: int, random: np.random.Generator) -> Ints:
        return np.asarray(random.choice(self.table.num_rows, count, p=self.chances), np.int64)

    def mean(self, values: Floats | Ints) -> float:
        return float(np.average(values, weights=self.chances))

    def durations(self, picks: Ints, random: np.random.Generator) -> Ints:
        durations = integers(self.table, "duration_us")[picks]
        for row, distribution in self.distributions.items():
            (chosen,) = np.nonzero(picks == row)
            seconds = distribution.draw(random, len(chosen))
            durations[chosen] = micros(np.minimum(seconds, MAX_SECONDS))
        return durations

    def mean_durations_s(self, cap_s: float | None) -> Floats:
        """Each shape's expected duration; infinite for one that never ends."""
        durations = integers(self.table, "duration_us")
        seconds = np.minimum(
            np.where(durations >= NEVER, np.inf, durations / MICROS), cap_s or np.inf
        )
        for row, distribution in self.distributions.items():
            seconds[row] = distribution.capped_mean(cap_s or MAX_SECONDS)
        return np.asarray(seconds)


def integers(table: pa.Table, column: str) -> Ints:
    return np.asarray(table[column].fill_null(UNSET).to_numpy())


_last_mix: list[tuple[object, Shapes]] = []


def mix_shapes(mix: list[Shape]) -> Shapes:
    """The last is remembered, since the trials of a run and of a search mostly have one mix."""
    key = [(shape, shape.model_fields_set) for shape in mix]
    for known, shapes in _last_mix:
        if known == key:
            return shapes
    shapes = _shapes_in(mix)
    _last_mix[:] = [(key, shapes)]
    return shapes


def _shapes_in(mix: list[Shape]) -> Shapes:
    mix = [shape for shape in mix if shape.weight]
    weights = np.array([shape.weight for shape in mix])
    rows = [_row(shape) for shape in mix]
    columns = {column: [row[column] for row in rows] for column in rows[0]}
    optional = {
        column.stored: [_cell(column, getattr(shape, column.name)) for shape in mix]
        for column in SLURM_COLUMNS
        if any(column.name in shape.model_fields_set for shape in mix)
    }
    return Shapes(
        with_slurm(task_table(**columns), **optional),
        weights / weights.sum(),
        {
            row: shape.duration_s
            for row, shape in enumerate(mix)
            if isinstance(shape.duration_s, Distribution)
        },
    )


def _row(shape: Shape) -> dict[str, object]:
    columns = (column for column in TASK_COLUMNS if column.in_mix)
    cells = {column.stored: _cell(column, getattr(shape, column.name)) for column in columns}
    models = joined(map(canonical_gpu_model, shape.gpu_models))
    return cells | {"task": shape.name, "gpu_models": models}


def _cell(column: TaskColumn, value: Any) -> object:
    """A key's value as a table of tasks holds it."""
    if value is None or isinstance(value, Distribution):
        return None
    if column.unit is Unit.LIST:
        return joined(value)
    if column.unit is Unit.SECONDS:
        return to_micros(float(value))
    is_integer = column.is_number and column.unit is not Unit.NUMBER
    return round(value * column.scale) if is_integer else value
