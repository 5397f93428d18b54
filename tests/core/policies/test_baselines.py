import numpy as np
import pytest
from scipy.cluster.vq import kmeans2

from schedlab_core.errors import InputError
from schedlab_core.policies.size_groups import _k_means
from tests.support.scenario import Scenario, node, task


def last_node(policy, nodes, tasks, **settings):
    return Scenario(nodes, tasks, policy, **settings).tasks[tasks[-1]["task"]]["node"]


def pinned(name, **asks):
    """A long task that only the node with its label can take."""
    return task(f"on-{name}", runs=1000, labels=name, **asks)


def labelled(*names, **columns):
    return [node(name, labels=name, **columns) for name in names]


def test_lrp_takes_the_emptiest_node_and_the_first_of_equals():
    assert last_node("lrp", labelled("a", "b", "c"), [pinned("a"), task("t")]) == "b"


def test_bra_evens_out_cpu_and_memory():
    tasks = [pinned("b", cpu=0, memory_mib=4096), task("t", cpu=4)]
    assert last_node("bra", labelled("a", "b"), tasks) == "b"


def test_dics_prefers_bandwidth_unless_its_weight_says_otherwise():
    nodes = [node("slow", bandwidth_mbps=100.0), node("fast", bandwidth_mbps=900.0)]
    assert last_node("dics", nodes, [task("t")]) == "fast"
    assert (
        last_node("dics", nodes[::-1], [task("t")], params={"weights": [0, 0, 0, 0, -1]}) == "slow"
    )


@pytest.mark.parametrize(("image", "expected"), [("other", "a"), ("cached", "b")])
def test_kcss_moves_toward_a_cached_image(image, expected):
    first = task("first", runs=1, labels="b", image="cached", image_mib=500)
    later = task("later", at=100, image=image, image_mib=500)
    assert last_node("kcss", labelled("a", "b"), [first, later]) == expected


def test_kcss_prefers_the_node_that_draws_less():
    assert last_node("kcss", [node("gpu", gpus=8), node("plain")], [task("t")]) == "plain"


@pytest.mark.parametrize("zone", ["east", "west"])
def test_odcs_moves_toward_the_data(zone):
    nodes = [node("east", zone="east"), node("west", zone="west")]
    tasks = [task("t", data_zone=zone, data_mib=1000)]
    assert last_node("odcs", nodes, tasks, links=[{"zones": ("east", "west")}]) == zone


@pytest.mark.parametrize(("price_weight", "expected"), [(1, "free"), (0.1, "near")])
def test_odcs_leaves_a_priced_node_when_that_costs_more_than_the_transfer(price_weight, expected):
    # 8.4 s of transfer, against 4 cores at a price of 3.
    nodes = [node("near", zone="east", price=3.0), node("free", zone="west")]
    tasks = [task("t", cpu=4, data_zone="east", data_mib=1000)]
    settings = {"links": [{"zones": ("east", "west")}], "params": {"price_weight": price_weight}}
    assert last_node("odcs", nodes, tasks, **settings) == expected


@pytest.mark.parametrize(("rank", "expected"), [(True, "c"), (False, "a")])
def test_rccs_ranks_gpu_use_above_cpu_use(rank, expected):
    tasks = [pinned("b", cpu=6), pinned("c", gpus=1), task("t")]
    assert (
        last_node("rccs", labelled("a", "b", "c", gpus=2), tasks, params={"rank": rank}) == expected
    )


def test_rccs_tries_groups_upward_from_the_smallest_that_could_hold_the_task():
    sizes = {"large": 64, "larger": 66, "small": 2, "smaller": 1, "medium": 32}
    nodes = [node(name, cpu=cpu) for name, cpu in sizes.items()]
    trial = Scenario(nodes, [task("a"), task("b", cpu=20), task("c", cpu=20)], "rccs")
    assert trial.by_task("node") == {"a": "small", "b": "medium", "c": "large"}


@pytest.mark.filterwarnings("ignore:One of the clusters is empty")
@pytest.mark.parametrize("sizes", [4, 12, 1000])
@pytest.mark.parametrize("count", [1, 3, 9])
def test_rccs_groups_nodes_as_scipy_would(sizes, count):
    points = np.random.default_rng(sizes).integers(sizes, size=(200, 2)) / sizes
    random = np.random.default_rng(0)
    tries = [kmeans2(points, count, minit="++", rng=random) for _ in range(10)]
    errors = [round(((points - centres[labels]) ** 2).sum(), 9) for centres, labels in tries]
    assert _k_means(points, count).tolist() == tries[np.argmin(errors)][1].tolist()


def test_rccs_never_takes_another_gpu_model():
    tasks = [task("t", gpus=1, gpu_models="T4"), task("next")]
    settings = {"model": {"gpu_shortfall": "slow"}, "scheduling": {"backfill": "none"}}
    trial = Scenario([node("n", gpus=1)], tasks, "rccs", **settings)
    assert trial.by_task("reason_code") == {"t": 306, "next": None}


@pytest.mark.parametrize(
    ("policy", "params", "message"),
    [
        ("dics", {"weights": [1, 2]}, "weights of dics: the list should have at least 5"),
        ("rccs", {"groups": 0}, "groups of rccs"),
        ("odcs", {"price_wieght": 1}, "did you mean 'price_weight'"),
    ],
)
def test_bad_parameters_are_named(policy, params, message):
    with pytest.raises(InputError, match=message):
        Scenario([node("n")], [task("t")], policy, params)
