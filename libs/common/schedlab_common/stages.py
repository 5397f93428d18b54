"""A trial's stages: the time between each two of its time points."""

from collections.abc import Sequence
from itertools import pairwise

STAGES = {
    "accept": "the gateway checks and stores the run",
    "enqueue": "earlier attempts, and any wait for a retry",
    "queue": "it waits for a simulator",
    "build": "the simulator builds its nodes and tasks",
    "match": "it waits for a scheduler replica",
    "open": "until the first event",
    "simulate": "the simulation",
    "store": "its tables and measures are stored",
}


def stage_seconds(points_us: Sequence[int | None]) -> list[float | None]:
    """None for a stage that was not finished. One that spans two clocks is never under 0."""
    return [
        max(end - start, 0) / 1e6 if start and end else None for start, end in pairwise(points_us)
    ]
