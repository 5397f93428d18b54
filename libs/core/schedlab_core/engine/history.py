"""A limit on the memory that grows during a trial, which admission cannot count ahead."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core import unit_costs as unit
from schedlab_core.engine.setup import Setup
from schedlab_core.engine.state import REJECTED
from schedlab_core.errors import TrialError
from schedlab_core.inputs import TrialInputs
from schedlab_core.memory import MIB, shown
from schedlab_core.model.rows import most_rows, most_workers
from schedlab_core.model.uneven import are_uneven
from schedlab_core.protocol.features import AMOUNTS


class History:
    """Counts the placements of later attempts and segments, faults, and timeline intervals.

    The count depends on the trial alone, so a trial that fails does so wherever it runs.
    """

    def __init__(self, setup: Setup, inputs: TrialInputs, rows_limit: int | None) -> None:
        self._setup, self._nodes = setup, inputs.nodes
        self._limit = inputs.settings.model.max_history_mib * MIB
        self.expected = _first_placements(setup, rows_limit)
        """The placements that admission has counted."""
        self._text = self._per_placement = 0

    def check(self, placements: int, faults: int, intervals: int = 0) -> None:
        if placements <= self.expected and not faults and not intervals:
            return
        if not self._per_placement:
            self._text = unit.TEXT * _longest(self._nodes["node"])
            gpus = int(self._setup.opening.nodes["gpus"].max())
            if AMOUNTS not in self._setup.opening.features:
                gpus = min(gpus, int(self._setup.opening.requests["gpus"].max(initial=0)))
            text = self._text + unit.TEXT * _longest(self._setup.table["task"])
            self._per_placement = unit.PLACEMENT + unit.WORKER_GPU * gpus + text
        size = max(placements - self.expected, 0) * self._per_placement
        size += faults * (unit.FAULT + self._text) + intervals * unit.INTERVAL
        if size > self._limit:
            raise TrialError(
                "the record of the trial's restarts, suspensions, faults and timeline outgrew "
                f"{shown(self._limit)} (model.max_history_mib); raise that, or lower "
                "faults.max_retries or the rate of faults or of suspensions, "
                "or set model.max_time_s"
            )


def _first_placements(setup: Setup, limit: int | None) -> int:
    """Of one segment a task. An uneven one counts as it asks, though it may be given more."""
    requests, tasks = setup.opening.requests, setup.tasks
    workers = np.where(are_uneven(requests), requests["workers"], most_workers(setup.opening))
    rows = most_rows(workers, requests["gpus"], limit)
    return int(rows[tasks["request"][tasks["state"] != REJECTED]].sum())


def _longest(names: pa.ChunkedArray) -> int:
    return int(pc.max(pc.binary_length(names)).as_py() or 0)
