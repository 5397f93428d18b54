import numpy as np
import pytest

from schedlab_core.calibration.history import History

HOUR = 3600


def history(*tasks):
    """Each is its submission, wait and run time in hours, and its shares of cores and GPUs."""
    submit, wait, run, *held = np.array(tasks, float).T
    times = submit * HOUR, wait * HOUR, run * HOUR
    return History(*times, np.array(held), np.zeros(len(tasks), int), np.array([100, 8]))


LAST = (20, 0, 1, 0.5, 0)
CASES = {
    "a task waits on an empty cluster": ([(0, 0, 1, 0.5, 0), (2, 3, 1, 0.5, 0)], [[2, 5]]),
    "from when the last large task ends": ([(0, 0, 3, 0.9, 0), (1, 5, 1, 0.5, 0)], [[3, 6]]),
    "a small task runs through it": ([(0, 0, 9, 0.05, 0), (2, 3, 1, 0.5, 0)], [[2, 5]]),
    "under an hour": ([(2, 0.9, 1, 0.5, 0)], []),
    "nobody waits": ([(0, 0, 1, 0.5, 0), (9, 0, 1, 0.5, 0)], []),
    "a drain for a large task": ([(0, 0, 5, 0.05, 0), (2, 3, 1, 1, 0)], []),
    "the GPUs are busy": ([(0, 0, 9, 0.05, 1), (2, 3, 1, 0.5, 0)], []),
    "the trace ends": ([(18, 30, 1, 0.5, 0)], [[18, 20]]),
}


@pytest.mark.parametrize(("tasks", "outages"), CASES.values(), ids=CASES)
def test_outages(tasks, outages):
    assert (history(*tasks, LAST).outages(0.1, 20 * HOUR) / HOUR).tolist() == outages


def test_the_ceiling_leaves_out_a_task_that_ran_alone_and_later_time():
    tasks = [(0, 0, 1, 1, 0), (1, 0, 2, 0.5, 0), (2, 0, 9, 0.25, 0), (5, 0, 1, 0.7, 0)]
    assert history(*tasks).ceiling(4 * HOUR) == 0.75


def test_a_task_that_never_ends_counts_for_the_span_of_the_trace():
    found = history((0, 0, 1e9, 0.1, 0), (0, 0, 10, 0, 1), (20, 0, 2, 0, 1))
    assert (found.units, found.load) == (8, pytest.approx(0.6))
