import numpy as np
import pyarrow.compute as pc
import pytest

from schedlab_core import unit_costs
from schedlab_core.admission.check import Limits, admit
from schedlab_core.engine.opening import describe_trial
from schedlab_core.errors import TooLarge, TrialError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.nodes import count_gpus
from schedlab_core.experiment.plan import read_plan
from schedlab_core.inputs import random_stream
from schedlab_core.memory import GIB, MIB, MemoryLimit, container_limits
from schedlab_core.model.cluster import Cluster
from schedlab_core.trial import run_trial
from schedlab_gateway.settings import GatewaySettings
from tests.support.oversized import GANGS, experiment, from_file, lines, with_column

DEFAULT = MemoryLimit(GatewaySettings.model_fields["max_trial_mib"].default * MIB, "the limit")


@pytest.fixture
def prepare(tmp_path):
    def prepare(content, files=None, limit=DEFAULT):
        for name, data in (files or {}).items():
            (tmp_path / name).write_bytes(data)
        paths = {name: tmp_path / name for name in files or {}}
        return read_plan(content), InputBuilder(paths, limit)

    return prepare


def count(plan, builder):
    return max(admit(plan, builder, Limits(DEFAULT)), key=lambda footprint: footprint.memory)


NEVER_FIT = {
    "too few cores": experiment(nodes=900, shape={"workers": 500_000}),
    "spread": experiment(shape={"workers": 500_000, "spread": True}),
    "a label": experiment(shape={"workers": 500_000, "labels": "rare"}),
    "a quota": GANGS | {"queues": {"default": {"max": {"cpu": 1000}}}},
    "reserved": GANGS | {"cluster": GANGS["cluster"] | {"reserved": {"cpu": 0.5}}},
}


@pytest.mark.parametrize("case", NEVER_FIT)
def test_gangs_that_never_fit_cost_nothing(prepare, case):
    plan, builder = prepare(NEVER_FIT[case])
    assert not count(plan, builder).is_large
    assert run_trial(builder.build(plan[0])).summary["rejected"] == 1000


def test_an_elastic_task_counts_no_more_workers_than_the_cluster_holds(prepare):
    shape = {"cpu": 0, "gpus": 1, "max_workers": 10_000_000, "duration_s": 10}
    content = {
        "cluster": {"pools": [{"name": "n", "count": 4, "cpu": 8, "gpus": 8}]},
        "workload": {"mix": [shape], "arrivals": "poisson", "rate_per_s": 0.001, "tasks": 50},
        "schedulers": ["optimus"],
    }
    plan, builder = prepare(content)
    assert not count(plan, builder).is_large
    assert run_trial(builder.build(plan[0])).summary["mean_run_s"] < 1


def test_a_gang_that_fits_the_nodes_of_only_one_seed_is_counted(prepare):
    nodes = lines("node,cpu,memory_mib", ["big,500000,1", *(f"n{n},1,1" for n in range(20))])
    content = GANGS | {"cluster": {"file": "nodes", "sample": 2}, "seeds": 100}
    plan, builder = prepare(content, {"nodes": nodes})
    assert "big" not in builder.build(plan[0]).nodes["node"].to_pylist()
    with pytest.raises(TooLarge, match="500,000,000 workers"):
        count(plan, builder)


@pytest.mark.parametrize(
    ("nodes", "policy", "is_small"), [(1, "lrp", True), (4, "best-fit", True), (4, "lrp", False)]
)
def test_workers_that_will_share_rows_are_counted_by_the_node(prepare, nodes, policy, is_small):
    content = experiment(shape={"workers": 1000}, policies=[policy])
    content["cluster"] = {"pools": [{"count": nodes, "cpu": 1000}]}
    assert count(*prepare(content)).is_large != is_small


def test_the_count_covers_the_workers_of_every_seed(prepare):
    content = experiment(tasks=200, seeds=40)
    content["workload"]["mix"] = [{"weight": 99, "cpu": 1}, {"cpu": 1, "workers": 400_000}]
    plan, builder = prepare(content)
    workers = [pc.sum(builder.build(spec).tasks["workers"]).as_py() for spec in plan]
    assert max(workers) > 2 * np.mean(workers)
    assert max(workers) < count(plan, builder).memory / unit_costs.PLACEMENT < 2 * max(workers)


def test_a_replay_of_the_first_tasks_counts_only_their_workers(prepare):
    data = with_column("workers", 1000, lambda n: 1 if n < 10 else 500_000)
    assert not count(*prepare(*from_file(data, tasks=10))).is_large
    assert count(*prepare(*from_file(data, tasks=11))).is_large


def test_the_queues_that_a_star_stands_for_are_counted(prepare):
    mix = [{"cpu": 1, "duration_s": 1, "queue": name} for name in "abc"]
    content = GANGS | {"workload": {"arrivals": "burst", "tasks": 50, "mix": mix}}
    assert count(*prepare(content | {"queues": {"*": {}, "idle": {}}})).queues == 4


def test_a_built_in_scheduler_in_python_is_counted_as_a_plugins_is(prepare):
    def memory(*schedulers):
        return count(*prepare(experiment(1000, tasks=10_000, schedulers=list(schedulers)))).memory

    more = 10_000 * unit_costs.PYTHON_TASK + 1000 * unit_costs.PYTHON_NODE
    assert memory("basic", "gavel") == memory("a_plugin") > memory("basic") + more


def test_slurm_is_counted_wherever_it_is_listed_and_spare_workers_cost_little(prepare):
    def memory(*schedulers, **shape):
        content = experiment(1000, tasks=10_000, shape=shape, schedulers=list(schedulers))
        return count(*prepare(content)).memory

    assert memory("basic", "slurm") == memory("slurm") > memory("basic") + 10_000 * 850
    free = memory("slurm", slurm_total_cpu=1, slurm_max_nodes=500_000) - memory("slurm")
    assert free == pytest.approx(10_000 * 999 * unit_costs.SPARE_WORKER, rel=0.01)


def test_workers_alone_make_a_trial_large(prepare):
    assert not count(*prepare(experiment(shape={"workers": 100}))).is_large
    assert count(*prepare(experiment(shape={"workers": 1000}))).is_large


def test_the_default_limit_admits_the_largest_trials_in_use(prepare):
    kcss = experiment(60_000, tasks=12, shape={"workers": 400_000}, policies=["kcss"])
    for content in (kcss, experiment(200_000, tasks=5_000_000)):
        assert count(*prepare(content)).memory > GIB


def test_the_default_limit_admits_the_real_logs(test_data):
    logs = sorted((test_data / "swf").glob("*.swf.gz"))
    plan = read_plan(experiment(5832, {"cpu": 16}, workload={"file": "log"}))
    largest = max(count(plan, InputBuilder({"log": log}, DEFAULT)).memory for log in logs)
    assert largest > 4 * GIB  # Curie's 12 million workers


def test_the_windows_that_a_sweep_keeps_are_counted(prepare):
    content, files = from_file(with_column("user", 20_000))
    sweep = {"workload.window.from_s": list(range(1000))}
    plan, builder = prepare(content | {"sweep": sweep}, files, MemoryLimit(50 * MIB, "the limit"))
    with pytest.raises(TooLarge, match="input: with it, the files and windows"):
        count(plan, builder)


@pytest.mark.parametrize("cluster", [{"sample": 5}, {"sample": 90, "edge": 30}, {"first": 7}])
def test_gpus_are_counted_as_they_are_drawn(prepare, cluster):
    nodes = lines("node,cpu,memory_mib,gpus", (f"n{n},1,1,{n}" for n in range(20)))
    cluster = {"file": "nodes", "pools": [{"count": 3, "cpu": 1, "gpus": 2}], **cluster}
    plan, builder = prepare(experiment(cluster=cluster), {"nodes": nodes})
    listed, random = builder.tables(plan[0]).nodes, random_stream(1, "cluster")
    drawn = pc.sum(builder.build(plan[0]).nodes["gpus"]).as_py()
    assert count_gpus(plan.experiment.cluster, listed, random) == drawn


def test_zones_cost_nothing_where_no_data_travels(prepare):
    nodes = lines("node,cpu,memory_mib,zone", (f"n{n},1,1,z{n}" for n in range(2000)))
    plan, builder = prepare(experiment(cluster={"file": "nodes"}), {"nodes": nodes})
    inputs = builder.build(plan[0])
    assert Cluster(describe_trial(inputs, inputs.tasks)[0]).route_mbps.size == 0


CRASHES = {"per_1000_node_days": 1e4, "mix": {"node_crash": 1}, "repair_s": 0, "max_retries": 50}
GROWING = {
    "retries": experiment(10, tasks=1, shape={"workers": 100, "duration_s": 1e7}, faults=CRASHES),
    "faults": experiment(
        1, tasks=1, shape={"duration_s": 2e7}, faults=CRASHES | {"mix": {"link_down": 1}}
    ),
    "preemptions": experiment(
        2,
        scheduling={"preemption": "priority"},
        workload={
            "arrivals": "poisson",
            "rate_per_s": 0.01,
            "tasks": 100,
            "mix": [
                {"weight": 0.1, "cpu": 1, "workers": 500, "duration_s": 1e5},
                {"cpu": 512, "workers": 2, "priority": 1, "duration_s": 1},
            ],
        },
    ),
    "timeline": experiment(tasks=1, measure={"interval_s": 0.001}),
}


@pytest.mark.parametrize("case", GROWING)
def test_what_piles_up_in_a_trial_is_bounded_whatever_its_windows(prepare, case):
    plan, builder = prepare(GROWING[case])
    run_trial(builder.build(plan[0]))

    plan, builder = prepare(GROWING[case] | {"model": {"max_history_mib": 1}})
    for max_instants in (1, None):
        with pytest.raises(TrialError, match=r"outgrew 1 MiB \(model.max_history_mib\)"):
            run_trial(builder.build(plan[0]), max_instants=max_instants)


GROUPS = {
    "version 2": ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "500"}),
    "version 1": ("3:cpu:/x\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "500"}),
    "the host's path": ("4:memory:/docker/c0ffee", {"memory/memory.limit_in_bytes": "500"}),
}


@pytest.mark.parametrize("case", GROUPS)
def test_a_containers_limit_is_found(tmp_path, case):
    groups, files = GROUPS[case]
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(container_limits(tmp_path)) == [500]
