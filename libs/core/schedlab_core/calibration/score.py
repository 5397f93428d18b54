"""How near some trials come to the record, over one half of a trace."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from schedlab_core.analysis.verdict import MAX_ERROR, MAX_UNSTARTED, is_off
from schedlab_core.calibration.waits import Waits, mean_and_p95


class Pair(NamedTuple):
    """A statistic of the waits, in seconds."""

    simulated: float
    recorded: float
    is_off: bool

    @property
    def error(self) -> float | None:
        """Simulated over recorded, less 1. None if only the recorded one is 0."""
        if self.recorded:
            return self.simulated / self.recorded - 1
        return None if self.simulated else 0.0

    @property
    def telling_error(self) -> float | None:
        """The error, or None where it is large only because both waits are next to nothing."""
        return self.error if self.is_off or abs(self.error or 0) <= MAX_ERROR else None


class Score(NamedTuple):
    mean: Pair
    p95: Pair
    unstarted: int
    """Tasks that the record started and a trial did not. Both sides leave them out."""
    tasks: int

    @property
    def lacks_tasks(self) -> bool:
        return not self.tasks or self.unstarted > MAX_UNSTARTED * self.tasks

    @property
    def is_off(self) -> bool:
        return self.mean.is_off or self.p95.is_off or self.lacks_tasks


def score(trials: Sequence[Waits], from_s: float, to_s: float, floor_s: float) -> Score:
    """Means over the trials, for the tasks submitted between those times."""
    halves = [each.where((from_s <= each.submit) & (each.submit < to_s)) for each in trials]
    started = [each.started() for each in halves]
    sides = [[mean_and_p95(each.simulated), mean_and_p95(each.recorded)] for each in started]
    mean, p95 = (
        Pair(ours, theirs, is_off(ours, theirs, floor_s))
        for ours, theirs in np.mean(sides, axis=0).T.tolist()
    )
    unstarted = max(int(np.isnan(each.simulated).sum()) for each in halves)
    return Score(mean, p95, unstarted, len(halves[0].submit))
