"""The kinds of task that a workload draws from: the rows of a trace, or a mix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from schedlab_core.experiment.distribution import Distribution
from schedlab_core.experiment.edge import micros
from schedlab_core.experiment.mix import Shape
from schedlab_core.experiment.names import joined
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.records import Floats, Ints
from schedlab_core.speed_table import SpeedTable
from schedlab_core.tables import canonical_gpu_model, task_table
from schedlab_core.task_columns import MAX_WORK, SLURM_COLUMNS, TASK_COLUMNS, TaskColumn, Unit
from schedlab_core.traces.raw_table import as_floats
from schedlab_core.traces.read import with_column
from schedlab_core.traces.slurm_columns import with_slurm
from schedlab_core.traces.work import TOO_LONG, timed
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
    """Random durations or work, by row."""
    rates: dict[int, float] = field(default_factory=dict)
    """The reference rates of the rows whose work is random."""

    def pick(self, count: int, random: np.random.Generator) -> Ints:
        return np.asarray(random.choice(self.table.num_rows, count, p=self.chances), np.int64)

    def mean(self, values: Floats | Ints) -> float:
        return float(np.average(values, weights=self.chances))

    def lengths(self, picks: Ints, random: np.random.Generator) -> tuple[Ints, pa.Array]:
        """The durations of these picks, and their work."""
        durations = integers(self.table, "duration_us")[picks]
        work = as_floats(self.table["work"].take(picks)).copy()
        for row, distribution in self.distributions.items():
            (chosen,) = np.nonzero(picks == row)
            drawn, rate = distribution.draw(random, len(chosen)), self.rates.get(row, 1)
            drawn = np.minimum(drawn, MAX_SECONDS * rate if rate else MAX_WORK)
            durations[chosen] = micros(drawn / rate) if rate else 0
            if row in self.rates:
                work[chosen] = drawn
        return durations, pa.array(work, from_pandas=True)

    def mean_durations_s(self, cap_s: float | None) -> Floats:
        """Each shape's expected duration; infinite for one that never ends."""
        durations = integers(self.table, "duration_us")
        seconds = np.minimum(
            np.where(durations >= NEVER, np.inf, durations / MICROS), cap_s or np.inf
        )
        for row, distribution in self.distributions.items():
            rate = self.rates.get(row, 1)
            seconds[row] = rate and distribution.capped_mean((cap_s or MAX_SECONDS) * rate) / rate
        return np.asarray(seconds)


def integers(table: pa.Table, column: str) -> Ints:
    return np.asarray(table[column].fill_null(UNSET).to_numpy())


_last_mix: list[tuple[object, Shapes]] = []


def mix_shapes(mix: list[Shape], speeds: SpeedTable | None = None) -> Shapes:
    """The last is remembered, since the trials of a run and of a search mostly have one mix.

    Without `speeds`, shapes that state `work` have no durations.
    """
    key = speeds, [(shape, shape.model_fields_set) for shape in mix]
    for known, shapes in _last_mix:
        if known == key:
            return shapes
    shapes = _timed(mix, speeds) if speeds else _shapes_in(mix)
    _last_mix[:] = [(key, shapes)]
    return shapes


def _timed(mix: list[Shape], speeds: SpeedTable) -> Shapes:
    shapes = _shapes_in(mix)
    durations, rates = timed(shapes.table, speeds), speeds.reference_rates(shapes.table)
    random = {}
    for row, index in enumerate(index for index, shape in enumerate(mix) if shape.weight):
        if isinstance(work := mix[index].work, Distribution):
            random[row] = work
        elif work and durations[row].as_py() > MAX_SECONDS * MICROS:
            raise KeyProblem(f"workload.mix.{index}.work", f"{work:g} {TOO_LONG}")
    return Shapes(
        with_column(shapes.table, "duration_us", durations),
        shapes.chances,
        dict(sorted((shapes.distributions | random).items())),
        {row: float(rates[row]) for row in random},
    )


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
