"""Gavel's programme, by our method and by SciPy's."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from schedlab_core.scheduling.training.gavel_shares import fair_shares

RATES = {
    "equal": lambda rng, shape: np.ones(shape),
    "spread": lambda rng, shape: rng.uniform(0.1, 1, shape),
    "ties": lambda rng, shape: rng.integers(1, 3, shape).astype(float),
    "nine orders apart": lambda rng, shape: 10 ** rng.uniform(-9, 0, shape),
}
CAPACITIES = [[8], [0, 1, 2, 4, 8], [1, 8, 1000, 100_000]]
GPUS = [[1.0], [1, 2, 4, 8.0], [0.001, 0.5, 1, 512]]


def best_least(worths, gpus, capacity):
    tasks, models = worths.shape
    by_task = sparse.kron(sparse.eye(tasks), np.ones((1, models)))
    rows = [
        [-by_task.multiply(worths.ravel()), np.ones((tasks, 1))],
        [by_task, None],
        [sparse.kron(gpus, sparse.eye(models)), None],
    ]
    limits = np.r_[np.zeros(tasks), np.ones(tasks), capacity]
    return -linprog(np.r_[np.zeros(worths.size), -1], sparse.bmat(rows), limits).fun


def assert_optimal(rates, gpus, capacity):
    shares = fair_shares(rates, gpus, capacity)
    assert np.array_equal(np.sign(shares), np.sign(rates))
    assert shares.sum(axis=1).max() <= 1 + 1e-6
    assert (gpus @ shares <= capacity * (1 + 1e-6)).all()
    worths = rates * (gpus / (rates @ capacity / capacity.sum()))[:, None]
    least = (worths * shares).sum(axis=1).min()
    assert least == pytest.approx(best_least(worths, gpus, capacity), rel=1e-4)


@pytest.mark.parametrize("kind", RATES)
@pytest.mark.parametrize("models", [1, 2, 3, 12])
@pytest.mark.parametrize("tasks", [1, 2, 7, 60])
def test_it_finds_the_optimum(tasks, models, kind):
    rng = np.random.default_rng([tasks, models])
    for counts in CAPACITIES:
        for sizes in GPUS:
            capacity = rng.choice(counts, models)
            capacity[0] = max(capacity[0], 1)
            can_run = (rng.random((tasks, models)) >= rng.choice([0, 0.4])) & (capacity > 0)
            can_run[:, 0] |= ~can_run.any(axis=1)
            rates = RATES[kind](rng, (tasks, models)) * can_run
            assert_optimal(rates, rng.choice(sizes, tasks), capacity)


def test_it_finds_the_optimum_for_thousands_of_tasks():
    rng = np.random.default_rng(1)
    rates = rng.uniform(0.1, 1, (2000, 3))
    assert_optimal(rates, rng.choice(GPUS[1], 2000), np.array([100, 200, 400]))


def test_the_quick_model_goes_to_those_that_gain_most_from_it():
    """Each then has 8/11 of its rate on half of each model."""
    shares = fair_shares(np.array([[40, 10], [12, 4], [100, 50.0]]), np.ones(3), np.array([1, 1]))
    assert shares == pytest.approx(np.array([[5, 0], [5, 1], [1, 10]]) / 11, abs=1e-4)


def test_of_many_optima_it_takes_one_that_treats_alike_tasks_and_models_alike():
    shares = fair_shares(np.ones((6, 2)), np.ones(6), np.array([2, 2]))
    assert shares == pytest.approx(np.full((6, 2), 1 / 3), abs=1e-4)
