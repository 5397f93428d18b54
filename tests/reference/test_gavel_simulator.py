"""What Gavel's own simulator gives on two of its workloads."""

import pytest

from benchmarks.gavel import read_cases
from schedlab_core.trial import run_trial


@pytest.mark.parametrize("heterogeneity", [True, False])
@pytest.mark.parametrize("name", ["physical96", "gen-single-seed0"])
def test_the_mean_jct_is_near(test_data, name, heterogeneity):
    key = f"{name}.tasks.csv", heterogeneity
    (case,) = (c for c in read_cases(test_data) if (c.tasks.name, c.heterogeneity) == key)
    assert abs(case.error(run_trial(case.inputs()))) <= (0.04 if heterogeneity else 0.08)
