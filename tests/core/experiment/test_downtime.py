import pytest

from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.trial import run_trial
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


OWN = "task,submit_s,duration_s,cpu,memory_mib\n1,0,5000,1,1\n2,1500,60,1,1\n"
SWF = "; Version: 2.2\n" + "".join(
    f"{job} {at} 0 {runs} 1 -1 -1 1 {runs} -1 1 1 1 -1 1 -1 -1 -1\n"
    for job, at, runs in [(1, 0, 5000), (2, 1500, 60)]
)
SACCT = """JobID|Submit|Start|End|State|AllocTRES
1|2024-01-01T00:00:00|2024-01-01T00:00:00|2024-01-01T01:23:20|COMPLETED|cpu=1,node=1
2|2024-01-01T00:25:00|2024-01-01T00:25:00|2024-01-01T00:26:00|COMPLETED|cpu=1,node=1
"""
TRACES = {"t.csv": OWN, "t.swf": SWF, "t.txt": SACCT}


@pytest.mark.parametrize("schedulers", [["basic"], ["basic", "slurm"]])
@pytest.mark.parametrize("name", TRACES)
def test_a_task_that_a_window_carries_in_runs_on(tmp_path, name, schedulers):
    (tmp_path / name).write_text(TRACES[name])
    cluster = {"pools": POOLS, "downtime": [{"from_s": 0, "to_s": "1h"}]}
    workload = {"file": name, "window": {"from_s": 1000}}
    plan = read_plan(
        {"cluster": cluster, "workload": workload, "policies": ["lrp"], "schedulers": schedulers}
    )
    builder = InputBuilder({name: tmp_path / name})
    for spec in plan:
        carried, new = run_trial(builder.build(spec)).tables["tasks"]["start_s"].to_pylist()
        assert (carried, new >= 3600) == (0, True)


@pytest.mark.parametrize(
    ("workload", "moved"),
    [
        ({}, [(300, 500)]),
        ({"load": 2}, [(200, 300)]),
        ({"window": {"from_s": 400}}, [(0, 100)]),
        ({"window": {"from_s": 100}, "load": 2}, [(100, 200)]),
        ({"window": {"from_s": 500}}, []),
    ],
)
def test_recorded_downtime_moves_with_the_tasks_and_no_other_does(tmp_path, workload, moved):
    path = tmp_path / "tasks.csv"
    path.write_text("task,submit_s,duration_s,cpu,memory_mib\na,100,1,1,1\nb,900,1,1,1\n")
    periods = [{"from_s": 300, "to_s": 500, "recorded": True}, {"from_s": 700, "to_s": 800}]
    cluster = {"pools": [{"count": 1, "cpu": 1}], "downtime": periods}
    plan = read_plan({"cluster": cluster, "workload": {"file": "tasks.csv"} | workload})
    spans = InputBuilder({"tasks.csv": path}).build(plan[0]).downtime[["start", "end"]].tolist()
    assert [(start / MICROS, end / MICROS) for start, end in spans] == [*moved, (700, 800)]
