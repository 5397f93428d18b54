import pytest

from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.units import MICROS

POOLS = [{"name": "a100", "count": 4, "cpu": 8}, {"name": "cpu", "count": 2, "cpu": 8}]
LISTED = ["n01", "n02", "n03", "rack 1"]
A100 = ["a100-0", "a100-1", "a100-2", "a100-3"]


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    path = tmp_path_factory.mktemp("downtime") / "nodes.csv"
    path.write_text("node,cpu,memory_mib\n" + "".join(f"{name},8,64\n" for name in LISTED))
    return InputBuilder({"nodes.csv": path})


def plan_of(period, cluster=None, **more):
    periods = [{"from_s": "4h", "to_s": "5h"} | period]
    cluster = {"file": "nodes.csv", "pools": POOLS, "downtime": periods} | (cluster or {})
    workload = {"mix": [{"cpu": 1, "duration_s": 60}], "arrivals": "burst", "tasks": 1}
    return read_plan({"cluster": cluster, "workload": workload, "policies": ["lrp"]} | more)


def down(builder, spec):
    inputs = builder.build(spec)
    assert {*inputs.downtime[["start", "end"]].tolist()} <= {(14400 * MICROS, 18000 * MICROS)}
    return sorted(inputs.nodes["node"].take(inputs.downtime["node"]).to_pylist())


@pytest.mark.parametrize(
    ("period", "nodes"),
    [
        ({"nodes": "a100-[0-1,3]"}, ["a100-0", "a100-1", "a100-3"]),
        ({"nodes": "n[02-03], cpu-1"}, ["cpu-1", "n02", "n03"]),
        ({"nodes": ["a100", "a100-2", "rack 1"]}, [*A100, "rack 1"]),
        ({"nodes": "ALL"}, [*A100, "cpu-0", "cpu-1", *LISTED]),
        ({}, [*A100, "cpu-0", "cpu-1", *LISTED]),
    ],
)
def test_it_names_nodes_in_any_order_of_the_cluster(builder, period, nodes):
    assert down(builder, plan_of(period, {"shuffle": True})[0]) == nodes


def test_nodes_that_only_this_trial_lacks_are_passed_over(builder):
    assert down(builder, plan_of({"nodes": "n[02-03]"}, {"first": 2})[0]) == ["n02"]
    sampled = plan_of({"nodes": "n01"}, {"sample": 2}, seeds=8)
    assert {tuple(down(builder, spec)) for spec in sampled} == {(), ("n01",)}
    swept = plan_of({"nodes": "a100-[1-2]"}, sweep={"cluster.pools.a100.count": [0, 2, 4]})
    assert [down(builder, spec) for spec in swept] == [[], A100[1:2], A100[1:3]]


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ({"nodes": "a100-[0-4]"}, "0.nodes: there is no node 'a100-4'; .* ends at a100-3"),
        ({"nodes": "a100-[00-03]"}, "did you mean 'a100-0'"),
        ({"nodes": "n[2-3]"}, "did you mean 'n02'"),
        ({"nodes": "A100"}, "did you mean 'a100'"),
        ({"nodes": "a10-2"}, "did you mean 'a100-2'"),
        ({"nodes": "storage"}, "write a name such as 'n01', or all"),
        ({"nodes": "a100-[0-3"}, "is not a list of hosts"),
        ({"nodes": "n[0-99999999999]"}, "more than the limit"),
        ({"nodes": ","}, "names no node"),
        ({"nodes": []}, "needs at least 1"),
        ({"to_s": "1h"}, "0.to_s: must be after from_s"),
        ({"node": "n01"}, "did you mean 'nodes'"),
    ],
)
def test_a_mistake_is_named_before_any_trial(builder, period, message):
    with pytest.raises(InputError, match=message):
        builder.size(plan_of(period)[0])


def test_a_list_past_the_limit_is_refused_before_its_nodes_are_made(builder):
    pools = [{"count": 1_500_000, "cpu": 1}]
    cluster = {"pools": pools, "downtime": [{"from_s": 0, "to_s": 1}] * 2}
    with pytest.raises(InputError, match=r"downtime\.1\.nodes: takes the list past its limit"):
        builder.size(plan_of({}, cluster)[0])
