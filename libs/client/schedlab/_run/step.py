"""A step of a search or a calibration: a few trials, whose results are read and then let go."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import pyarrow as pa

from schedlab_core.experiment.plan import TrialSpec

Columns: TypeAlias = Mapping[str, Sequence[str] | None]
"""The tables that are wanted of each trial, with their columns, or None for all."""
Row: TypeAlias = dict[str, Any]


class Measured(NamedTuple):
    spec: TrialSpec
    summary: Row
    """Its row of `summary.csv`."""
    queues: list[Row]
    tables: dict[str, pa.Table]

    @classmethod
    def of(
        cls, spec: TrialSpec, measures: Row, queues: Sequence[Row], tables: dict[str, pa.Table]
    ) -> Self:
        leading = spec.columns
        return cls(spec, leading | measures, [leading | each for each in queues], tables)


def failure_of(spec: TrialSpec, error: str) -> str:
    """A step's trials are in no folder, so their numbers would tell the user nothing."""
    values = (f"{key} = {str(value)[:60]}" for key, value in spec.point.values.items())
    which = filter(None, [spec.point.scenario, *values, spec.contender, f"seed {spec.seed}"])
    return f"a trial ({', '.join(which)}) failed: {error}"


def renumbered(table: pa.Table, trial: int) -> pa.Table:
    if "trial" not in table.column_names:
        return table
    return table.set_column(
        table.column_names.index("trial"), "trial", pa.repeat(trial, len(table))
    )
