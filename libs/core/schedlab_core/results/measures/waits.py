"""How long completed tasks waited: in all, and until their first start."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import Floats
from schedlab_core.results.measures.base import Measures, Tasks, Values, latency, mean, percentiles
from schedlab_core.units import MICROS


def _of_tasks(tasks: Tasks) -> Values:
    done = tasks.completed
    first_waits = done["first_start"] - done["submit"]
    return _waits(tasks.ledger.waits[done.rows] / MICROS, first_waits / MICROS)


def _of_stored(tasks: pa.Table) -> Values:
    done = tasks.filter(pc.equal(tasks["state"], "completed"))
    # In whole microseconds, so that the difference is exact.
    start, submit = (np.rint(done[key].to_numpy() * MICROS) for key in ("start_s", "submit_s"))
    return _waits(done["wait_s"].to_numpy(), (start - submit) / MICROS)


def _waits(waits: Floats, first_waits: Floats) -> Values:
    whole = _spread(waits)
    first = whole if np.array_equal(waits, first_waits) else _spread(first_waits)
    return {
        **{f"{name}_wait_s": value for name, value in whole.items()},
        **{f"{name}_first_wait_s": value for name, value in first.items()},
    }


def _spread(values: Floats) -> Values:
    p95, most = percentiles(values, 95, 100)
    return {"mean": mean(values), "p95": p95, "max": most}


MEASURES = Measures(
    [
        latency("mean_wait_s", "mean wait"),
        latency("p95_wait_s", "95th-percentile wait"),
        latency("max_wait_s", "longest wait"),
        latency("mean_first_wait_s", "mean time to first start"),
        latency("p95_first_wait_s", "95th-percentile time to first start"),
        latency("max_first_wait_s", "longest time to first start"),
    ],
    of_tasks=_of_tasks,
    of_stored=_of_stored,
    stored_columns=("state", "submit_s", "start_s", "wait_s"),
)
