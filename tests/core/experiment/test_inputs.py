from collections import Counter

import numpy as np
import pytest

from schedlab_core.errors import InputError
from schedlab_core.experiment.distribution import Distribution
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.notes import input_notes
from schedlab_core.experiment.plan import read_plan
from schedlab_core.tables import NODE_SCHEMA, TASK_SCHEMA
from schedlab_core.traces.slurm_columns import without
from schedlab_core.units import MICROS, NEVER

FILES = {
    "nodes.csv": "node,cpu,memory_mib,gpus,gpu_model\n"
    + "".join(f"n{n},8,1024,2,NVIDIA-A100-SXM4-80GB\n" for n in range(10)),
    "tasks.csv": "task,submit_s,duration_s,cpu,memory_mib,gpus,gpu_models,estimate_s\n"
    "a,100,50,1,1,1,a100,500\nb,130,900,2,1,0.5,,1000\nc,400,10,4,1,0,,20\n",
    # Alibaba's columns; the second pod never started.
    "pods.csv": "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,"
    "creation_time,deletion_time,scheduled_time\n"
    "ran,1000,1,1,1000,,LS,Running,0,60,0\nwaited,2000,1,1,500,,LS,Pending,5,9,\n",
    "shapes.csv": "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
    + "".join(f"p{n},1000,1,1,1000\n" for n in range(30)),
}
ONE_MINUTE = {"cpu": 1, "duration_s": 60}


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return InputBuilder({name: folder / name for name in FILES})


def plan_of(cluster=None, workload=None, **more):
    return read_plan(
        {
            "cluster": cluster or {"file": "nodes.csv"},
            "workload": workload or {"file": "tasks.csv"},
            "policies": ["lrp"],
        }
        | more
    )


@pytest.fixture
def build(builder):
    def build(cluster=None, workload=None, seed=1, **more):
        inputs = builder.build(plan_of(cluster, workload, seeds=[seed], **more)[0])
        tasks = without(inputs.tasks, "slurm_running")  # which a window adds
        assert (inputs.nodes.schema, tasks.schema) == (NODE_SCHEMA, TASK_SCHEMA)
        return inputs

    return build


def names(inputs):
    return inputs.nodes["node"].to_pylist()


def seconds(inputs, column):
    return inputs.tasks[column].to_numpy() / MICROS


def test_pools_add_to_a_files_first_nodes(build):
    pools = [{"count": 0, "cpu": 1}, {"count": 2, "cpu": 4, "labels": ["b", "a"], "gpus": 1}]
    inputs = build({"file": "nodes.csv", "first": 2, "pools": pools})
    assert names(inputs) == ["n0", "n1", "pool1-0", "pool1-1"]
    added = inputs.nodes.to_pylist()[-1]
    assert (added["cpu_milli"], added["memory_mib"], added["labels"]) == (4000, None, "a|b")


def test_a_sample_repeats_nodes_only_past_the_files_size(build):
    samples = [names(build({"file": "nodes.csv", "sample": 5}, seed=seed)) for seed in (1, 2)]
    assert [len(set(sample)) for sample in samples] == [5, 5]
    assert samples[0] != samples[1]
    grown = names(build({"file": "nodes.csv", "sample": 25}))
    assert grown[:10] == names(build())
    assert len(set(grown)) == 25


def test_shuffle_gives_each_seed_an_order(build):
    orders = [names(build({"file": "nodes.csv", "shuffle": True}, seed=seed)) for seed in (1, 2)]
    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1]) == names(build())


def test_an_edge_cluster_and_its_tasks(build):
    inputs = build({"edge": 200}, {"arrivals": "burst", "tasks": 3000})
    nodes = inputs.nodes.to_pylist()
    sizes = Counter((node["cpu_milli"] > 4000) + (node["cpu_milli"] > 16000) for node in nodes)
    assert sizes == {0: 120, 1: 60, 2: 20}
    for node in nodes:
        assert node["gpus"] == bool(node["gpu_model"]) == (node["cpu_milli"] > 4000)
        assert node["disk_mib"] == 10 * node["memory_mib"]
        assert len(node["labels"].split("|")) == 2
    tasks = inputs.tasks.to_pydict()
    assert set(tasks["cpu_milli"]) == {1000, 2000}
    assert 200 <= min(tasks["memory_mib"]) < 210 < 1526 < max(tasks["memory_mib"]) <= 1536
    assert set(tasks["gpu_models"]) == {node["gpu_model"] for node in nodes} - {""}


def test_policies_meet_the_same_tasks_and_the_cluster_changes_none(builder, build):
    workload = {"file": "tasks.csv", "arrivals": "burst", "tasks": 50}
    plan = plan_of(workload=workload, policies=["lrp", "bra"], seeds=2)
    lrp, bra, next_seed = (builder.build(plan[trial]).tasks for trial in range(3))
    assert lrp is bra
    assert not lrp.equals(next_seed)
    assert lrp.equals(build({"file": "nodes.csv", "sample": 3, "shuffle": True}, workload).tasks)
    assert lrp.equals(InputBuilder(builder.files).build(plan[0]).tasks)


def test_replay_keeps_the_files_times_and_load_divides_the_gaps(build):
    assert list(seconds(build(), "submit_us")) == [100, 130, 400]
    faster = build(workload={"file": "tasks.csv", "load": 1.5})
    assert list(seconds(faster, "submit_us")) == [100, 120, 300]
    assert list(seconds(faster, "duration_us")) == [50, 900, 10]
    assert build(workload={"file": "tasks.csv", "tasks": 2}).tasks["task"].to_pylist() == ["a", "b"]


def test_jitter_moves_submissions_both_ways_within_its_bound(build):
    workload = {"file": "tasks.csv", "jitter_s": 20}
    moves = [
        seconds(build(workload=workload, seed=seed), "submit_us")[2] - 400 for seed in range(20)
    ]
    assert -20 <= min(moves) < -5 < 5 < max(moves) <= 20


def test_a_window_carries_in_what_was_running(build):
    inputs = build(workload={"file": "tasks.csv", "window": {"from_s": 200}})
    assert list(seconds(inputs, "submit_us")) == [0, 200]
    assert list(seconds(inputs, "duration_us")) == [830, 10]


def test_durations_are_capped_and_estimates_made_exact(build):
    capped = build(workload={"file": "tasks.csv", "max_duration_s": "1m"})
    assert list(seconds(capped, "duration_us")) == [50, 60, 10]
    assert list(seconds(capped, "estimate_us")) == [60, 60, 20]
    exact = build(workload={"file": "tasks.csv", "estimates": "exact", "max_duration_s": 60})
    assert exact.tasks["estimate_us"].null_count == 3


def test_gpu_models_are_matched_and_renamed(build, builder):
    assert build().tasks["gpu_models"][0].as_py() == "NVIDIA-A100-SXM4-80GB"
    assert "take NVIDIA-A100-SXM4-80GB" in next(input_notes(builder.reports(plan_of())))
    renamed = build(workload={"file": "tasks.csv", "gpu_model_names": {"a100": "t4"}})
    assert renamed.tasks["gpu_models"][0].as_py() == "T4"


def test_tasks_that_never_ran_are_left_out_and_counted_but_fill_uses_them(build, builder):
    replayed = {"file": "pods.csv"}
    assert build(workload=replayed).tasks["task"].to_pylist() == ["ran"]
    assert build(workload=replayed).profile.num_rows == 2
    assert list(input_notes(builder.reports(plan_of(workload=replayed)))) == [
        "pods.csv: 1 of 2 rows are left out (never started: 1)."
    ]
    burst = replayed | {"arrivals": "burst", "tasks": 20}
    assert set(build(workload=burst).tasks["cpu_milli"].to_pylist()) == {1000}
    fill = replayed | {"arrivals": "fill", "demand": 1}
    assert set(build(workload=fill).tasks["cpu_milli"].to_pylist()) == {1000, 2000}
    assert not list(input_notes(builder.reports(plan_of(workload=fill))))


def test_the_profile_can_come_from_another_file(build):
    assert build(workload={"file": "tasks.csv", "profile": "shapes.csv"}).profile.num_rows == 30


def test_burst_times(build):
    inputs = build(workload={"file": "tasks.csv", "arrivals": "burst", "tasks": 20_000})
    submit = seconds(inputs, "submit_us")
    assert 1 <= submit[0] < 1.1 < 99.9 < submit[-1] <= 100
    assert (np.diff(submit) >= 0).all()
    assert seconds(inputs, "duration_us").mean() == pytest.approx(0.57165 * 2.294, rel=0.02)
    assert seconds(inputs, "transmit_us").mean() == pytest.approx(0.94555, rel=0.02)
    assert len(set(inputs.tasks["task"].to_pylist())) == 20_000


def test_a_burst_keeps_the_times_that_a_mix_states(build):
    mix = [ONE_MINUTE | {"transmit_s": 0}]
    inputs = build(workload={"mix": mix, "arrivals": "burst", "tasks": 3})
    assert list(seconds(inputs, "duration_us")) == [60] * 3
    assert list(seconds(inputs, "transmit_us")) == [0] * 3


def test_poisson_has_its_rate_and_the_mix_its_weights(build):
    mix = [ONE_MINUTE | {"weight": 3}, {"cpu": 2, "duration_s": {"exponential": 10}}]
    inputs = build(workload={"mix": mix, "arrivals": "poisson", "tasks": 40_000, "rate_per_s": 4})
    gaps = np.diff(seconds(inputs, "submit_us"))
    assert (gaps.mean(), gaps.std()) == pytest.approx((0.25, 0.25), rel=0.02)
    rare = inputs.tasks["cpu_milli"].to_numpy() == 2000
    assert rare.mean() == pytest.approx(0.25, abs=0.01)
    assert seconds(inputs, "duration_us")[rare].mean() == pytest.approx(10, rel=0.03)


LONG_TAILED = {"cpu": 1, "duration_s": {"lognormal": {"median": 60, "sigma": 2}}}
# The shape, other keys, and the busiest resource with the amount of it that a task may have.
LOADS = {
    "CPU": (ONE_MINUTE, [], "cpu_milli", 80_000),
    "reserved CPU": (ONE_MINUTE, ["cluster.reserved.cpu=0.5"], "cpu_milli", 40_000),
    "memory": (ONE_MINUTE | {"memory_mib": 512}, [], "memory_mib", 10_240),
    "gangs": (ONE_MINUTE | {"gpus": 1, "workers": 4}, [], "gpu_milli", 20_000 / 4),
    "whole devices": (ONE_MINUTE | {"gpus": 0.5}, ["model.gpu_sharing=false"], "gpu_milli", 10_000),
    "capped": (LONG_TAILED, ["workload.max_duration_s=200"], "cpu_milli", 80_000),
}


@pytest.mark.parametrize(("shape", "overrides", "column", "capacity"), LOADS.values(), ids=LOADS)
def test_offered_load_is_that_of_the_busiest_resource(builder, shape, overrides, column, capacity):
    workload = {"mix": [shape], "arrivals": "poisson", "tasks": 40_000, "offered_load": 0.8}
    inputs = builder.build(read_plan(plan_of(workload=workload).text, overrides)[0])
    work = inputs.tasks[column].to_numpy() @ seconds(inputs, "duration_us")
    assert work / capacity / seconds(inputs, "submit_us")[-1] == pytest.approx(0.8, rel=0.02)


@pytest.mark.parametrize("cap", [1, 5, 1e10])
@pytest.mark.parametrize(
    "given", [{"exponential": 4}, {"uniform": [2, 8]}, {"lognormal": {"median": 3, "sigma": 1}}]
)
def test_a_distributions_capped_mean_is_that_of_its_draws(given, cap):
    distribution = Distribution(**given)
    draws = distribution.draw(np.random.default_rng(1), 200_000)
    assert distribution.capped_mean(cap) == pytest.approx(np.minimum(draws, cap).mean(), rel=0.01)


@pytest.mark.parametrize(("demand", "count"), [(0.55, 11), (1.5, 30), (4.03, 80)])
def test_fill_stops_at_its_demand_and_repeats_rows_only_when_they_run_out(build, demand, count):
    inputs = build(workload={"file": "shapes.csv", "arrivals": "fill", "demand": demand})
    rows = [name.rpartition("-")[0] for name in inputs.tasks["task"].to_pylist()]
    assert len(rows) == count
    assert len(set(rows[:30])) == min(count, 30)
    assert rows[:11] != [f"p{n}" for n in range(11)]
    assert list(seconds(inputs, "submit_us")) == list(range(count))
    assert set(inputs.tasks["duration_us"].to_pylist()) == {NEVER}


def test_size_is_known_without_drawing(builder):
    workload = {"file": "shapes.csv", "arrivals": "fill", "demand": 2}
    assert builder.size(plan_of(workload=workload, sweep={"cluster.sample": [4, 50]})[1]) == (
        50,
        200,
    )
    huge = {"mix": [ONE_MINUTE], "arrivals": "burst", "tasks": 20_000_000}
    assert builder.size(plan_of({"edge": 2_000_000}, huge)[0]) == (2_000_000, 20_000_000)


POISSON = {"arrivals": "poisson", "tasks": 5, "offered_load": 1}
MISFITS = {
    "a file not given": ({"file": "/etc/hostname"}, None, "names this file, but it was not given"),
    "too few nodes": ({"file": "nodes.csv", "first": 11}, None, "cluster.first: .*only 10 nodes"),
    "no times": (None, {"file": "shapes.csv"}, "workload.arrivals: shapes.csv lacks the times"),
    "endless load": (None, POISSON | {"mix": [{"cpu": 1, "duration_s": "inf"}]}, "never end"),
    "no load": (None, POISSON | {"mix": [{"duration_s": 1}]}, "use nothing that the cluster"),
    "no GPU asked": (None, {"mix": [ONE_MINUTE], "arrivals": "fill", "demand": 1}, "no task asks"),
    "centuries": (None, {"file": "tasks.csv", "load": 1e-9}, "workload.load: .*300 years"),
}


@pytest.mark.parametrize(("cluster", "workload", "message"), MISFITS.values(), ids=MISFITS)
def test_inputs_that_do_not_suit_their_use_are_refused(build, cluster, workload, message):
    with pytest.raises(InputError, match=message):
        build(cluster, workload)
