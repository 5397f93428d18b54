"""What a starter has for training jobs: the schedulers to compare, and a guess at the nodes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab._starter.exports import Exports
from schedlab_core.traces.read import with_column
from schedlab_core.traces.trace import Trace
from schedlab_core.traces.work import speed_table
from schedlab_core.units import MILLI

_USUAL_GPUS = 8
_MOST_MODELS = 32


def is_training(exports: Exports) -> bool:
    return bool(exports.speeds) or exports.tasks.format == "philly"


def contenders(exports: Exports) -> Iterator[str]:
    if exports.speeds:
        yield "schedulers: [basic, srtf, tiresias, gavel, optimus, soonest]"
    else:
        yield "schedulers: [basic, srtf, tiresias]  # the others gain by a speed table"
    yield "policies: [compact]  # a task's workers go on the fewest nodes"
    yield "# model: {resume_s: 30}  # for each start, resumption, move and resize; by default 0"


def gpus_a_node(speeds: Trace | None) -> int:
    """The most that the table has a rate for on one node."""
    rows = speeds and speeds.table.filter(pc.equal(speeds.table["nodes"], 1))
    return max(pc.max(rows["gpu_milli"]).as_py() // MILLI, 1) if rows else _USUAL_GPUS


def best_model(speeds: Trace, tasks: pa.Table) -> str:
    """Of the table's models that can run the most tasks, the quickest."""
    table = speed_table(speeds)
    quickest = table.reference_rates(tasks)
    can_run = quickest > 0

    def merit(model: str) -> tuple[int, float]:
        on_it = with_column(tasks, "gpu_models", pa.repeat(model, len(tasks)))
        rates = table.reference_rates(on_it)[can_run]
        return int(np.count_nonzero(rates)), float((rates / quickest[can_run]).sum())

    models: list[str] = pc.unique(speeds.table["gpu_model"]).to_pylist()
    return max([model for model in models if model][:_MOST_MODELS], key=merit, default="")
