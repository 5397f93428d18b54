"""A trial's waits beside the recorded ones, and how far apart they are."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.analysis.record import simulated_waits
from schedlab_core.records import Floats

_TIMES = ("submit_s", "start_s", "recorded_wait_s")
COLUMNS = ("measured", "state", "wait_s", *_TIMES)
"""Those of the table `tasks` that are read."""

_TESTED = np.array([[1, 1, 0, 0], [0, 0, 1, 1], *np.eye(4)], bool)
PARTS = np.array([np.ones(4, bool), *_TESTED, *~_TESTED])
"""Parts of the fitted time, by the quarters that they hold. The first is the whole."""
WHOLE = 0
FOLDS = [(1 + len(_TESTED) + fold, 1 + fold) for fold in range(len(_TESTED))]
"""Each is a part to fit on, and the rest of the time, to test on."""
_FLOOR_SHARE = 0.05
"""Of the recorded mean wait. It is added to both sides, so that a quiet part has a ratio too."""


class Waits(NamedTuple):
    """Of the same tasks. A simulated one is NaN where the task never started."""

    submit: Floats
    simulated: Floats
    recorded: Floats

    @classmethod
    def of(cls, tasks: pa.Table, is_whole: bool, end_s: float = np.inf) -> "Waits":
        """`is_whole` is whether a recorded wait adds those after a requeue.

        If the trial was cut short at `end_s`, both sides count their waiting up to then.
        """
        submit, start, recorded = (tasks[name].to_numpy() for name in _TIMES)
        if end_s < np.inf:
            is_pending = pc.equal(tasks["state"], "pending").to_numpy()
            start = np.where(is_pending, np.fmin(start, end_s), start)
        simulated = simulated_waits(tasks, start, is_whole)
        waits = cls(submit, simulated, np.minimum(recorded, end_s - submit))
        return waits.where(tasks["measured"].to_numpy() & ~np.isnan(recorded))

    def where(self, kept: np.ndarray) -> "Waits":
        return Waits(*(column[kept] for column in self))

    def started(self) -> "Waits":
        return self.where(~np.isnan(self.simulated))


def mean_and_p95(waits: Floats) -> Floats:
    return np.array([waits.mean(), np.percentile(waits, 95)]) if len(waits) else np.zeros(2)


def log_ratios(waits: Waits, quarters: Floats) -> Floats:
    """For each of PARTS, of the mean and the 95th percentile: the log of simulated over recorded.

    `quarters` are the three times that divide them.
    """
    masks = PARTS[:, np.searchsorted(quarters, waits.submit, side="right")]
    simulated, recorded = (
        np.array([mean_and_p95(side[mask]) for mask in masks])
        for side in (waits.simulated, waits.recorded)
    )
    floor = max(_FLOOR_SHARE * recorded[WHOLE, 0], 1e-3)
    ratios: Floats = np.log((simulated + floor) / (recorded + floor))
    return ratios
