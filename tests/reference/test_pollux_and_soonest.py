"""`tiresias` and `optimus` beside the results of Pollux's authors, and the targets of `soonest`."""

from statistics import fmean

import pytest

from benchmarks.soonest import BASELINES, compare
from benchmarks.training_cases import gavel_cases, pollux_cases


@pytest.mark.parametrize("name", BASELINES)
def test_mean_jct_is_within_5_percent_of_the_authors(name, test_data):
    cases = pollux_cases(test_data / "training/pollux")
    assert len(cases) >= 5
    ours = {key: case.run(name, **BASELINES[name]).mean_jct_s for key, case in cases.items()}
    theirs = {key: case.published[name] for key, case in cases.items()}
    assert ours == pytest.approx(theirs, rel=0.05)


@pytest.mark.long
@pytest.mark.parametrize(
    ("family", "read", "target"), [("pollux", pollux_cases, 0.25), ("gavel", gavel_cases, 0.10)]
)
def test_soonest_is_ahead_and_no_less_fair_than_srtf(family, read, target, test_data):
    results = [compare(case) for case in read(test_data / "training" / family).values()]
    assert fmean(result.gain for result in results) >= target
    assert min(result.gain for result in results) > 0
    assert max(result.ours.unfairness_over(result.srtf) for result in results) <= 1
