"""Waits and work, from plain columns of tasks: a trial's ledger, or its stored tables."""

import numpy as np
from numpy.typing import NDArray

from schedlab_core.records import Floats

Values = dict[str, float | None]


def wait_measures(waits: Floats, first_waits: Floats) -> Values:
    """Of completed tasks, in seconds."""
    whole = _spread(waits)
    first = whole if np.array_equal(waits, first_waits) else _spread(first_waits)
    return {
        **{f"{name}_wait_s": value for name, value in whole.items()},
        **{f"{name}_first_wait_s": value for name, value in first.items()},
    }


def work_measures(
    cores: Floats, gpus: Floats, duration_s: Floats, completed: NDArray[np.bool_]
) -> Values:
    """`cores` and `gpus` are of all a task's workers. A task that never ends counts as no work."""
    seconds = np.where(np.isfinite(duration_s), duration_s, 0)
    found: Values = {}
    for name, amount in (("core", cores), ("gpu", gpus)):
        work = amount * seconds
        found[f"offered_{name}_hours"] = float(work.sum()) / 3600
        found[f"completed_{name}_hours"] = float(work[completed].sum()) / 3600
    return found


def mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def percentiles(values: Floats, *percents: int) -> list[float | None]:
    if not len(values):
        return [None] * len(percents)
    return [float(value) for value in np.percentile(values, percents)]


def _spread(values: Floats) -> Values:
    p95, most = percentiles(values, 95, 100)
    return {"mean": mean(values), "p95": p95, "max": most}
