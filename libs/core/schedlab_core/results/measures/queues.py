"""A queue's name, the GPU time that it held, and the waits that its trace recorded."""

from collections.abc import Iterator, Sequence

import numpy as np

from schedlab_core.results.ledger import Ledger
from schedlab_core.results.measures.base import (
    HOUR,
    Column,
    Measures,
    Tasks,
    Values,
    mean,
    percentiles,
)
from schedlab_core.units import MICROS, MILLI


def _of_queues(ledger: Ledger, queues: Sequence[Tasks]) -> Iterator[Values]:
    gpu_time = ledger.held_gpu * ledger.measured_time()
    held = np.bincount(ledger.placed["queue"], gpu_time, len(queues))
    recorded = ledger.table["recorded_wait_us"].to_numpy() / MICROS
    for name, tasks, time in zip(ledger.opening.queue_names, queues, held.tolist(), strict=True):
        waits = recorded[tasks.rows]
        waits = waits[~np.isnan(waits)]
        yield {
            "queue": name,
            "gpu_hours": time / MILLI / HOUR,
            "recorded_mean_wait_s": mean(waits),
            "recorded_p95_wait_s": percentiles(waits, 95)[0],
        }


MEASURES = Measures(
    [
        Column("queue", "text"),
        Column("gpu_hours", "number"),
        Column("recorded_mean_wait_s", "time"),
        Column("recorded_p95_wait_s", "time"),
    ],
    of_queues=_of_queues,
)
