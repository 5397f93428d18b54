"""The time that tasks held for work that was kept, and for work that was not."""

import numpy as np

from schedlab_core.engine import state
from schedlab_core.results.ledger import Ledger
from schedlab_core.results.measures.base import HOUR, Column, Measures, Values
from schedlab_core.results.timeline import Timeline
from schedlab_core.units import MILLI


def _goodput(ledger: Ledger, _: Timeline) -> Values:
    rows, task = ledger.placements, ledger.placements["task"]
    states, counted = ledger.tasks["state"][task], ledger.measured[task]
    held = ((rows["end"] - rows["start"]) * counted).astype(np.float64)
    given_up = (states == state.FAILED) | (states == state.REJECTED)
    kept = np.minimum(rows["kept"], held) * ~given_up
    weight = ledger.held_gpu if (ledger.held_gpu * held).any() else rows["cpu"]
    whole = float((weight * held).sum())
    return {
        "goodput": float((weight * kept).sum()) / whole if whole else None,
        "lost_gpu_hours": float((ledger.held_gpu * (held - kept)).sum()) / MILLI / HOUR,
    }


MEASURES = Measures(
    [
        Column("goodput", "share", "goodput", "higher"),
        Column("lost_gpu_hours", "number", "lost GPU time", symbol="GPU-h"),
    ],
    of_trial=_goodput,
)
