"""The part of a speed table that a trial's tasks and GPUs use, as its scheduler is told it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schedlab_core.protocol.opening import RATE, SPEED
from schedlab_core.records import NONE, Ints, Records
from schedlab_core.speed_table import Grid, SpeedTable


class DescribedSpeeds(NamedTuple):
    of_tasks: Ints  # each task's `speed`
    speeds: Records
    rates: Records


def describe_speeds(
    table: SpeedTable | None, tasks: pa.Table, leaders: Ints, gpu_models: list[str]
) -> DescribedSpeeds:
    """The components of a heterogeneous job, which have `leaders`, keep their durations."""
    of_tasks = np.zeros(len(tasks), np.int64)
    if not table:
        return DescribedSpeeds(of_tasks, np.zeros(0, SPEED), np.zeros(0, RATE))
    references = table.reference_rates(tasks)
    references[np.flatnonzero(leaders != NONE)] = np.nan
    rows = np.flatnonzero(~np.isnan(references))
    kinds = tasks["kind"].take(rows).combine_chunks().dictionary_encode()
    distinct, places = np.unique(references[rows], return_inverse=True)
    keys = kinds.indices.to_numpy().astype(np.int64) * len(distinct) + places
    keys, of_tasks[rows] = np.unique(keys, return_inverse=True)
    of_tasks[rows] += 1
    speeds = np.zeros(len(keys), SPEED)
    speeds["kind"], places = np.divmod(keys, max(len(distinct), 1))
    speeds["reference"] = distinct[places]
    curves = [
        _rows(grid, number, model)
        for number, kind in enumerate(kinds.dictionary.to_pylist())
        for model, name in [*enumerate(gpu_models), (NONE, "")]
        if (grid := table.grid(kind, name))
    ]
    return DescribedSpeeds(of_tasks, speeds, np.concatenate([np.zeros(0, RATE), *curves]))


def _rows(grid: Grid, kind: int, model: int) -> Records:
    rows = np.zeros(grid.rates.shape, RATE)
    rows["kind"], rows["gpu_model"], rows["rate"] = kind, model, grid.rates
    rows["gpus"], rows["nodes"] = grid.gpu_milli[:, None], grid.nodes
    return rows.ravel()
