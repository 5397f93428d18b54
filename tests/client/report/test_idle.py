"""Waiting beside idle capacity."""

import numpy as np
import pytest

from schedlab_core.analysis.idle import idle_share


def test_a_task_waits_beside_idle_capacity_only_while_enough_for_it_is_free():
    # Of 4 cores, 3 are held until 10. The small task fits all along, and the large from 10.
    submit, start, end, size = np.array([[0, 0, 10, 3], [0, 30, 31, 1], [0, 20, 25, 2]], float).T
    assert idle_share(submit, start, end, size, 4) == pytest.approx((30 + 10) / (30 + 20))


def test_there_is_no_share_where_nothing_waited():
    submit, start = np.zeros(2), np.array([0, np.nan])
    assert idle_share(submit, start, start + 5, np.ones(2), 1) is None


@pytest.mark.parametrize("sizes", [1, 2, 7, 40])
def test_the_share_is_that_of_a_count_second_by_second(sizes):
    random = np.random.default_rng(sizes)
    submit, wait, run = (random.integers(0, most, 300).astype(float) for most in (500, 60, 30))
    size = random.integers(1, sizes + 1, 300) / 10
    start, capacity = submit + wait, round(size.mean() * 10, 1)
    seconds = np.arange(600)[:, None]
    free = capacity - (((start <= seconds) & (seconds < start + run)) * size).sum(axis=1)
    beside = (submit <= seconds) & (seconds < start) & (free.round(6)[:, None] >= size)
    assert 0.1 < beside.sum() / wait.sum() < 0.9
    share = idle_share(submit, start, start + run, size, capacity)
    assert share == pytest.approx(beside.sum() / wait.sum())
