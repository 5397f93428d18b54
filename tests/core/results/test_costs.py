"""What nodes and energy cost: from the experiment and the node list to the results."""

import pytest

from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.trial import run_trial

HEADER = "node,cpu,memory_mib,gpus,gpu_model,hourly_cost\n"
NODES = f"{HEADER}a,8,,2,NVIDIA-A100-SXM4-80GB,\nb,8,,2,T4,\nc,8,,0,,\nd,8,,2,T4,0.5\n"
TASKS = "task,submit_s,duration_s,cpu,memory_mib\nt,0,7200,2,1\n"


@pytest.fixture
def build(tmp_path):
    def inputs(cluster, nodes=NODES, **more):
        files = {"nodes.csv": tmp_path / "nodes.csv", "tasks.csv": tmp_path / "tasks.csv"}
        files["nodes.csv"].write_text(nodes, encoding="utf-8")
        files["tasks.csv"].write_text(TASKS)
        plan = read_plan({"cluster": cluster, "workload": {"file": "tasks.csv"}, **more})
        return InputBuilder(files).build(plan[0])

    return inputs


@pytest.mark.parametrize("count", [1, 5])
def test_the_total_is_nodes_cores_and_energy(build, count):
    pool = {"count": count, "cpu": 8, "price": 0.25}
    free = run_trial(build({"pools": [pool]})).summary
    assert (free["hourly_cost"], free["total_cost"], free["cost"]) == (0, 1, 1)
    model = {"power": {"price_per_kwh": 10}}
    paid = run_trial(build({"pools": [pool | {"hourly_cost": 3}]}, model=model))
    kwh = (count * 8 * 4 + 2 * 1.6) * 2 / 1000
    assert paid.summary["total_cost"] == pytest.approx(count * 3 * 2 + 1 + 10 * kwh)
    assert (paid.summary["hourly_cost"], paid.summary["cost"]) == (count * 3, 1)
    assert paid.tables["nodes"]["hourly_cost"].to_pylist() == [3] * count
    assert paid.summary["digest"] == free["digest"]


def test_a_node_is_paid_for_in_downtime_and_repair_within_the_measured_span(build):
    cluster = {
        "pools": [{"name": "n", "count": 3, "cpu": 8, "hourly_cost": 1}],
        "downtime": [{"nodes": "n-1", "from_s": 0, "to_s": "1h"}],
    }
    faults = {"events": [{"time_s": 1, "kind": "node_crash", "node": "n-2"}], "repair_s": "9h"}
    inputs = build(cluster, faults=faults, measure={"to_s": "30m"})
    assert run_trial(inputs).summary["total_cost"] == 1.5


@pytest.mark.parametrize(
    ("stated", "costs"),
    [
        (None, [None, None, None, 0.5, None, 0]),
        (2, [2, 2, 2, 0.5, 2, 0]),
        ({"a100": 12, "T4": 3, "H100": 30, "default": 1}, [12, 3, 1, 0.5, 12, 0]),
        ({"T4": 3, "default": 1}, [1, 3, 1, 0.5, 3, 0]),
    ],
)
def test_the_cluster_prices_the_nodes_that_state_no_cost(build, stated, costs):
    pools = [
        {"count": 1, "cpu": 1, "gpu_model": "t4:2|a100:1"},
        {"count": 1, "cpu": 1, "hourly_cost": 0},
    ]
    nodes = build({"file": "nodes.csv", "pools": pools, "hourly_cost": stated}).nodes
    assert nodes["hourly_cost"].to_pylist() == costs


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"A100": 12, "T4": 3}, "no cost for the nodes with no GPU model; add one, or `default`"),
        ({"A100": 12, "T44": 3, "default": 1}, "GPU model T44; did you mean 'T4'"),
        ({"t4": 1, "T4": 2}, "names a model twice"),
        ({"T4": -1}, "T4: must be at least 0"),
        ("$3", "expected a number"),
        (True, "expected a number, not true"),
    ],
)
def test_a_cost_that_leaves_nodes_unpriced_is_refused(build, stated, message):
    with pytest.raises(InputError, match=f"cluster.hourly_cost.*{message}"):
        build({"file": "nodes.csv", "hourly_cost": stated})


@pytest.mark.parametrize(
    "cells", [("$12.50", "$1,250.00"), ("12,50\xa0€", "1.250,00 €"), ("CHF 12.5", "1250")]
)
def test_a_column_of_costs_may_have_a_currency(build, cells):
    rows = "".join(f"n{at};8;1;{cell}\n" for at, cell in enumerate(cells))
    cluster = {"file": "nodes.csv", "columns": {"hourly_cost": "Rent"}}
    nodes = build(cluster, f"node;cpu;memory_mib;Rent\n{rows}").nodes
    assert nodes["hourly_cost"].to_pylist() == [12.5, 1250]


def test_two_currencies_are_refused(build):
    with pytest.raises(InputError, match=r"line 3, column hourly_cost: '€2' is not in \$"):
        build({"file": "nodes.csv"}, f"{HEADER}a,8,1,0,,$1\nb,8,1,0,,€2\n")
