"""What Gavel's own simulator gives on two of its workloads."""

import pytest

from benchmarks.gavel import FOLDER, error_of
from benchmarks.training_cases import gavel_runs
from schedlab_core.trial import run_trial


@pytest.mark.parametrize("heterogeneity", [True, False])
@pytest.mark.parametrize("name", ["physical96", "gen-single-seed0"])
def test_the_mean_jct_is_near(test_data, name, heterogeneity):
    runs = gavel_runs(test_data / FOLDER)
    (case,) = (r.case for r in runs if (r.case.name, r.heterogeneity) == (name, heterogeneity))
    result = run_trial(case.inputs("gavel", heterogeneity=heterogeneity))
    assert abs(error_of(case, result)) <= (0.04 if heterogeneity else 0.08)
