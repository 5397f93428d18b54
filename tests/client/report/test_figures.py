from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from scipy import stats

import schedlab
from schedlab._report.figures.over_time import mean_held
from schedlab._report.figures.tasks import cdf_points
from schedlab._report.style import BUILT_IN_STYLES, SCHEDULER_STYLES, assign_styles
from schedlab_core.policies.registry import BUILT_IN

# Machado, Oliveira and Fernandes (IEEE TVCG, 2009), at full severity, on linear RGB.
VISIONS = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
RGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)


def cielab(colour, vision):
    rgb = np.array(to_rgb(colour))
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = RGB_TO_XYZ @ np.clip(np.array(vision) @ linear, 0, 1) / RGB_TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_built_in_policies_colours_stay_apart(vision):
    colours = [cielab(BUILT_IN_STYLES[name].colour, VISIONS[vision]) for name in BUILT_IN]
    assert min(np.linalg.norm(a - b) for a, b in combinations(colours, 2)) > 12


def test_a_policy_keeps_its_style_whatever_it_is_compared_with():
    styles = assign_styles(["mine", *BUILT_IN, "yours"])
    assert styles["fgd"] == assign_styles(["fgd"])["fgd"]
    assert len(set(styles.values())) == len(styles)
    assert len({styles[name].marker for name in BUILT_IN}) == len(BUILT_IN)


def test_so_does_a_scheduler():
    styles = assign_styles([*"abc", *reversed(SCHEDULER_STYLES)], SCHEDULER_STYLES)
    assert styles["gavel"] == assign_styles(["gavel"], SCHEDULER_STYLES)["gavel"]
    assert len({style.marker for style in styles.values()}) == len(styles)


@pytest.mark.parametrize("count", [1, 50, 100_000])
def test_distributions_pass_through_exact_points(count):
    values = np.random.default_rng(1).lognormal(0, 3, count).round(2)
    places, shares = cdf_points(values, total=2 * count)
    assert 2 * shares == pytest.approx(stats.ecdf(values).cdf.evaluate(places))
    assert (places[0], places[-1], shares[-1]) == (values.min(), values.max(), 0.5)
    assert len(places) <= 600


def test_occupancy_is_weighted_by_time():
    rows, amount = np.array([0, 0, 1]), np.array([4.0, 2.0, 8.0])
    start, end = np.array([100.0, 105.0, 112.0]), np.array([140.0, 125.0, 113.0])
    means = mean_held(rows, amount, start, end, (2, 4), (100, 140))
    assert means == pytest.approx(np.array([[5, 6, 5, 4], [0, 0.8, 0, 0]]))


def test_allocation_is_drawn_though_a_scenario_has_no_gpus(tmp_path):
    mix = [{"duration_s": "inf", "cpu": 1, "gpus": 1}]
    experiment = {
        "cluster": {"pools": [{"name": "p", "count": 2, "cpu": 8, "gpus": 2}]},
        "workload": {"arrivals": "poisson", "tasks": 5, "rate_per_s": 1, "mix": mix},
        "policies": ["lrp"],
        "scenarios": {"with-gpus": {}, "without": {"cluster.pools.p.gpus": 0}},
    }
    schedlab.run(experiment, out=tmp_path / "out")
    figure = (tmp_path / "out/figures/allocation.svg").read_text()
    assert "with-gpus" in figure
    assert "without" not in figure
