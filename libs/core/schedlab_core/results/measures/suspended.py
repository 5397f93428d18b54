"""How long completed tasks were suspended."""

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.results.measures.base import Measures, Tasks, Values, latency, mean
from schedlab_core.units import MICROS


def _of_tasks(tasks: Tasks) -> Values:
    return {"mean_suspended_s": mean(tasks.ledger.suspended[tasks.completed.rows] / MICROS)}


def _of_stored(tasks: pa.Table) -> Values:
    done = tasks.filter(pc.equal(tasks["state"], "completed"))
    return {"mean_suspended_s": mean(done["suspended_s"].to_numpy())}


MEASURES = Measures(
    [latency("mean_suspended_s", "mean time suspended")],
    of_tasks=_of_tasks,
    of_stored=_of_stored,
    stored_columns=("state", "suspended_s"),
)
