"""Deciding only at whole multiples of a round, counted from the trial's time 0."""

import math

from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.units import MICROS, to_micros


class Rounds:
    def __init__(self, round_s: float) -> None:
        self._length = to_micros(round_s)

    def is_due(self, cluster: Cluster) -> bool:
        """Whether a round begins now. Sets the timer for the next, unless no task is there."""
        past = cluster._view.now % self._length
        cluster._is_between_rounds = bool(past)
        if not len(cluster.tasks):
            cluster.wake_every(math.inf)
            return False
        if not past:
            cluster.wake_every(self._length / MICROS)
        elif not cluster._timers.ticks:
            cluster.wake_in((self._length - past) / MICROS)
        return not past
