"""What a speed table leaves out, for the tasks and the cluster that it is used with."""

from collections.abc import Iterator

import pyarrow as pa

from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import TrialSpec
from schedlab_core.experiment.speeds import without_a_rate
from schedlab_core.plurals import counted
from schedlab_core.speed_table import SpeedTable
from schedlab_core.table_memo import once_per_table
from schedlab_core.units import MILLI

_MOST_NAMED = 5


def speed_remarks(spec: TrialSpec, builder: InputBuilder) -> Iterator[str]:
    """Each follows the words `workload.speeds`."""
    speeds, coverage = builder.speeds(spec.point), builder.coverage(spec)
    if not speeds or not coverage:
        return
    if not coverage.kinds:
        yield "has no effect: no task has both a `kind` and GPUs"
        return
    if idle := coverage.without_rates:
        names = ", ".join(model or "GPUs of no model" for model in idle[:_MOST_NAMED])
        names += ", …" * (len(idle) > _MOST_NAMED)
        yield f"has no rates on {names} for these tasks, so none with a `kind` runs there"
    count, first = _unrunnable(builder.shapes(spec), speeds, coverage.models)
    if count:
        what = counted(count, "mix entry" if spec.experiment.workload.mix else "task")
        yield f"has no rate on this cluster for {what}, first {first}; such tasks are rejected"


@once_per_table
def _unrunnable(shapes: pa.Table, speeds: SpeedTable, models: tuple[str, ...]) -> tuple[int, str]:
    rows = without_a_rate(speeds, shapes, models)
    (first,) = shapes.slice(rows.argmax(), 1).to_pylist()
    gpus = first["gpu_milli"] * first["workers"] / MILLI
    size = f"{gpus:,.10g} GPU{'s' * (gpus != 1)}"
    return int(rows.sum()), f"{first['task']!r} ({first['kind']!r} on {size})"
