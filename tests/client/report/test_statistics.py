import numpy as np
import pytest
from scipy import stats

from schedlab_core.analysis.measures import COMPLETED, MEAN_WAIT, MEASURES, percent
from schedlab_core.analysis.statistics import Estimate, estimate, paired_difference


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 10, 200, 20_001])
def test_interval_is_scipys(seeds):
    values = np.random.default_rng(seeds).lognormal(5, 1, seeds)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    found = estimate(values)
    assert (found.low, found.high) == pytest.approx(tuple(expected), rel=1e-10)


@pytest.mark.parametrize("seeds", [2, 3, 10, 200])
@pytest.mark.parametrize("shift", [0, 0.5, 20])
def test_paired_difference_is_scipys(seeds, shift):
    random = np.random.default_rng(seeds)
    baseline = random.normal(1000, 100, seeds)
    values = baseline + random.normal(shift, 1, seeds)
    expected = stats.ttest_rel(values, baseline)
    found = paired_difference(dict(enumerate(values)), dict(reversed(list(enumerate(baseline)))))
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()), rel=1e-9)
    assert found.excludes_zero == (expected.pvalue < 0.05)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param([], None, id="no seed"),
        pytest.param([None, float("nan")], None, id="no value"),
        pytest.param([3.0], Estimate(3.0, None, 1), id="one seed"),
        pytest.param([3.0, None], Estimate(3.0, None, 1), id="one seed with a value"),
        pytest.param([0.1] * 7, Estimate(0.1, None, 7), id="seeds changed nothing"),
        pytest.param([0.3, 0.1 + 0.2], Estimate(0.3, None, 2), id="rounding alone"),
    ],
)
def test_no_interval_without_spread(values, expected):
    assert estimate(values) == expected


def test_anything_against_itself_has_no_difference():
    values = {1: 3.5, 2: 9.25, 3: 0.1}
    assert paired_difference(values, values) == Estimate(0.0, None, 3)


def test_only_shared_seeds_are_paired():
    found = paired_difference({1: 10, 2: 22, 3: 500, 5: 7}, {1: 9, 2: 19, 4: 0, 5: None})
    assert (found.mean, found.seeds) == (2, 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MEAN_WAIT.text(2.2749), "2.27 s"),
        (MEAN_WAIT.text(0), "0 s"),
        (MEAN_WAIT.text(0.0123), "12.3 ms"),
        (MEAN_WAIT.text(5400), "1.50 h"),
        (MEAN_WAIT.with_interval(Estimate(600, 33, 5)), "10.0 ± 0.6 min"),
        (MEAN_WAIT.with_interval(Estimate(2.2749, 0.0004, 5)), "2.2749 ± 0.0004 s"),
        (MEAN_WAIT.briefly(Estimate(7754.4, 0.144, 5)), "2.15 h"),
        (MEAN_WAIT.briefly(Estimate(600, 33, 5)), "10.0 ± 0.6 min"),
        (MEAN_WAIT.gap(Estimate(-0.372, 0.021, 5)), "−0.37 ± 0.02 s"),
        (MEAN_WAIT.gap(Estimate(-0.2, 16, 5)), "0 ± 16 s"),
        (MEAN_WAIT.in_one_unit([600]).with_interval(Estimate(30, None, 1)), "0.50 min"),
        (percent(-0.9987), "99.9%"),
        (COMPLETED.text(1), "100%"),
        (COMPLETED.text(0.99997), "99.997%"),
        (COMPLETED.gap(Estimate(0.0125, 0.004, 5)), "+1.2 ± 0.4 points"),
        (MEASURES["energy_kwh"].text(123456.7), "123,457 kWh"),
    ],
)
def test_values_are_written_as_people_say_them(text, expected):
    assert text.replace("\xa0", " ") == expected
