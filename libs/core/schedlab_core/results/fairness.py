"""Finish-time fairness: a task's JCT over what an equal share of the cluster would have given it.

Mahajan et al., Themis, NSDI 2020. The share is 1/N, where N is the time-weighted mean number of
tasks that wait or run, itself included, from the task's submission to its finish.
"""

from collections.abc import Iterable

import numpy as np

from schedlab_core.records import Floats, Ints


def mean_present(submit: Ints, leave: Ints) -> Floats:
    """N, for each task."""
    by_leaving = np.argsort(leave)
    times = np.concatenate([submit, leave[by_leaving]])
    order = np.argsort(times, kind="stable")  # two sorted runs, which this only has to merge
    present = np.where(order < len(submit), 1.0, -1.0).cumsum()
    area = np.zeros(len(times))
    area[order[1:]] = (present[:-1] * np.diff(times[order])).cumsum()
    at_leaving = np.empty(len(submit))
    at_leaving[by_leaving] = area[len(submit) :]
    mean: Floats = (at_leaving - area[: len(submit)]) / np.maximum(leave - submit, 1)
    return mean.clip(1)


def room_for(workers: Ints, resources: Iterable[tuple[Floats | float, Ints]]) -> Floats:
    """How many of a task's workers the scarcest resource covers, from each capacity and demand.

    A task that ran with less than it asked for, as `gpu_shortfall` allows, counts as having fitted.
    """
    room = np.full(len(workers), np.inf)
    for capacity, demand in resources:
        binds = (demand > 0) & (capacity > 0)
        room = np.minimum(room, np.where(binds, capacity / np.maximum(demand, 1), np.inf))
    at_least_asked: Floats = np.maximum(room, workers)
    return at_least_asked


def fairness(jct: Ints, duration: Ints, start_up: Ints, speed: Floats) -> Floats:
    """`speed` is the task's mean speed on its share."""
    ratio: Floats = jct / (start_up + duration / speed)
    return ratio
