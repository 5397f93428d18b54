"""The search on made-up landscapes, against brute force."""

from collections import Counter

import numpy as np
import pytest

from schedlab_core.search.evidence import Standing
from tests.support.landscapes import Landscape, pools


def line(means, **options):
    return Landscape(np.array(means, float), np.arange(len(means), dtype=float), **options)


@pytest.mark.parametrize("shape", [(200,), (11, 11), (21, 21), (7, 7, 7)])
def test_without_chance_it_finds_the_optimum_in_a_fifth_of_the_trials(shape):
    for seed in range(15):
        land = pools(seed, shape)
        best = land.search().best
        assert (land.means[best] <= 1, land.costs[best]) == (True, land.optimum)
        assert len(land.asked) < land.means.size / 5
        assert {seed for _, seed in land.asked} == {0}


def test_with_chance_the_answer_meets_and_the_optimum_is_it_or_undecided():
    shares = []
    for seed in range(25):
        land = pools(seed, (11, 11), spread=0.2)
        survey = land.search(least=5)
        assert land.means[survey.best] <= 1
        assert land.cheapest_in_doubt(survey) <= land.optimum
        assert len(set(land.asked)) == len(land.asked)
        shares.append(len(land.asked) / (5 * land.means.size))
    assert np.median(shares) < 0.1


def test_seeds_are_paired_and_go_to_the_boundary():
    land = line([400, 150, 3, 1.08, 0.5, 0.2, 0.1, 0], spread=0.15)
    assert land.search(least=5, most=40).best == (4,)
    seeds = Counter(setting for (setting,), _ in land.asked)
    assert sorted(land.asked) == [((at,), n) for at in sorted(seeds) for n in range(seeds[at])]
    assert seeds[0] == seeds[1] == seeds[2] == seeds[7] == 1
    assert seeds[3] > 3 and seeds[4] >= 5


@pytest.mark.parametrize("spread", [0.1, 0.3])
def test_a_setting_at_the_limit_is_seldom_called_either_way(spread):
    lands = (line([1.4, 1, 0.7], spread=spread, seed=seed) for seed in range(200))
    calls = Counter(land.search().evidence.standings[1,] for land in lands)
    # Three standard errors over the risk of 5%. One look at 95% for each seed gives a quarter.
    assert max(calls[Standing.MEETS], calls[Standing.MISSES]) <= 200 * (0.05 + 3 * 0.0154)
    assert calls[Standing.UNDECIDED] > 150


def test_any_landscape_of_one_short_key_is_solved():
    random = np.random.default_rng(1)
    for _ in range(60):
        land = line(random.lognormal(1, 1, random.integers(1, 17)))
        best = land.search().best
        assert (best and land.costs[best]) == land.optimum


@pytest.mark.parametrize("centre", [40, 77, 190])
@pytest.mark.parametrize("ceiling", [np.inf, 0.5], ids=["the largest fails", "the largest meets"])
def test_a_narrow_valley_is_found_by_its_slopes(centre, ceiling):
    means = 0.6 + np.abs(np.arange(300) - centre) / 4
    means[250:] = np.minimum(means[250:], ceiling)
    land = line(means)
    survey = land.search()
    assert land.costs[survey.best] == land.optimum
    assert survey.reversals or survey.contradictions


def test_a_pool_that_does_harm_is_left_out():
    for seed in range(10):
        land = pools(seed, (11, 11))
        land.means = land.means * np.exp(np.arange(11.0) * 2)[:, None]
        best = land.search().best
        assert (best and land.costs[best]) == land.optimum


def test_a_ripple_at_the_boundary_widens_the_search_but_little():
    means = np.exp((500 - np.arange(1000)) / 100)
    means[[497, 498]] = 0.99
    land = line(means)
    assert land.search().best == (497,)
    assert len(land.asked) < 60


def test_a_lone_island_takes_an_exhaustive_search():
    means = np.where(np.arange(500) < 400, 5, 0.5)
    means[123] = 0.5
    guided = line(means).search()
    assert guided.best == (400,) and guided.untried[123]
    assert line(means).search(exhaustive=True).best == (123,)


def test_where_nothing_meets_it_checks_across_the_range():
    land = line(np.linspace(9, 2, 1000))
    assert land.search().best is None
    assert np.diff(sorted(at for (at,), _ in land.asked)).max() < 70


def test_a_misleading_first_seed_costs_no_walk_along_a_fine_range():
    for seed in range(4):
        land = line(np.exp((5000 - np.arange(10_000)) / 1000), spread=0.5, seed=seed)
        assert 0.5 < land.means[land.search(least=5).best] < 1.1
        assert len({setting for setting, _ in land.asked}) < 80


def test_it_stops_at_its_limit_on_trials():
    land = pools(0, (21, 21), spread=0.3)
    land.search(most_trials=10)
    assert not land.is_finished and len(land.asked) <= 10


@pytest.mark.parametrize("rises", [True, False], ids=["as presumed", "against the presumption"])
def test_a_measured_goal_is_made_least(rises):
    for seed in range(8 if rises else 2):
        land = pools(seed, (11, 11))
        land.goals = land.costs * (1 + np.minimum(land.means, 1) / 10)
        assert land.goals[land.search(rises=rises).best] == land.optimum
        assert not rises or len(land.asked) < land.means.size / 3


def test_a_measured_goal_may_be_least_inside_the_range():
    land = line(np.linspace(1.2, 0, 60))
    land.goals = (np.arange(60.0) - 23) ** 2
    assert land.search().best == (23,)
