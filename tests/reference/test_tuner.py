import math

import pytest

from benchmarks.tuner import Parameter, tune

PARAMETERS = {"a": Parameter(-5, 4, 5), "b": Parameter(1e-3, 1, 1e3, log=True)}


def bowl(point):
    return (point["a"] + 1.5) ** 2 + math.log(point["b"] / 20) ** 2


def points_tried(evaluations, seed=1, cost=bowl):
    tried = []
    best = tune(lambda p: tried.append(p) or cost(p), PARAMETERS, evaluations, seed=seed)
    assert best == min(tried, key=cost)
    return tried


def test_it_finds_the_bottom_of_a_bowl(capsys):
    assert tune(bowl, PARAMETERS, 300) == {"a": -1.5, "b": 20}
    assert capsys.readouterr().out.endswith("best: a=-1.5, b=20\n")


@pytest.mark.parametrize("evaluations", [1, 2, 7, 8, 100])
def test_it_begins_at_the_start_and_keeps_to_its_budget_and_bounds(evaluations):
    tried = points_tried(evaluations, cost=lambda point: -point["a"] + point["b"])
    assert (len(tried), tried[0]) == (evaluations, {"a": 4, "b": 1})
    assert all(-5 <= point["a"] <= 5 and 1e-3 <= point["b"] <= 1e3 for point in tried)


def test_it_follows_its_seed():
    assert points_tried(20) == points_tried(20) != points_tried(20, seed=2)


def test_it_refuses_a_bad_range_and_a_cost_that_is_no_number():
    with pytest.raises(ValueError, match="within a range"):
        Parameter(0, 2, 1)
    with pytest.raises(ValueError, match="above 0"):
        Parameter(0, 1, 2, log=True)
    with pytest.raises(ValueError, match="a=4, b=1 is not a number"):
        tune(lambda point: math.nan, PARAMETERS, 5)
