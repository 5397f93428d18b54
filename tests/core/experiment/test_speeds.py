"""`workload.speeds`, with files and with mixes."""

import numpy as np
import pytest

from schedlab_core.admission.check import Limits, admit
from schedlab_core.errors import InputError, TooLarge
from schedlab_core.experiment.idle_settings import idle_settings
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.experiment.trace_cache import TraceCache
from schedlab_core.memory import MIB, NO_LIMIT, MemoryLimit
from schedlab_core.units import MICROS, NEVER

FILES = {
    "speeds.csv": "kind,gpu_model,gpus,rate\nbert,A100,1,10\nbert,A100,4,34\nbert,T4,1,2\n",
    "doubtful.csv": "kind;gpus;rate\nbert;1;1,250\nbert;4;2\n",
    "points.csv": "kind,gpus,rate\nbert,1,1.250\nbert,4,2\n",
    "tasks.csv": "task,submit_s,cpu,memory_mib,gpus,workers,kind,work\n"
    "one,0,1,1,1,1,bert,100\nfour,5,1,1,1,4,bert,3400\n",
    "dense.csv": "kind,gpus,nodes,rate\n" + "".join(f"bert,{n},{n},1\n" for n in range(1, 501)),
}
ON_FILE = """\
cluster:
  pools: [{count: 2, cpu: 8, gpus: 4, gpu_model: A100}]
workload:
  file: tasks.csv
  speeds: speeds.csv
"""
ON_MIX = """\
cluster:
  pools: [{count: 2, cpu: 8, gpus: 4, gpu_model: A100}]
workload:
  arrivals: poisson
  tasks: 4000
  offered_load: 0.5
  speeds:
    - {kind: bert, gpu_model: a100, gpus: 1, rate: 10}
    - {kind: bert, gpu_model: a100, gpus: 4, rate: 34}
  mix:
    - {name: small, kind: bert, gpus: 1, work: {exponential: 1000}}
    - {name: large, kind: bert, gpus: 1, workers: 4, work: 3400}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speeds")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return {name: folder / name for name in FILES}


@pytest.fixture
def build(files):
    return lambda text, *overrides: InputBuilder(files).build(read_plan(text, overrides)[0])


@pytest.fixture
def notes(files):
    def notes(text, *overrides):
        plan, builder = read_plan(text, overrides), InputBuilder(files)
        admit(plan, builder, Limits(NO_LIMIT))
        return list(idle_settings(plan, builder))

    return notes


def seconds(inputs):
    """As the engine will have them, which must be as they are already."""
    assert inputs.speeds.with_durations(inputs.tasks) == inputs.tasks
    return inputs.tasks["duration_us"].to_numpy() / MICROS


def test_each_scenario_and_each_run_has_its_own_table(files):
    listed = "[{kind: bert, gpus: 1, rate: %s}, {kind: bert, gpus: 4, rate: 17}]"
    cache = TraceCache()
    for rate in (1, 4):
        plan = read_plan(ON_FILE, [f"sweep.workload.speeds=[speeds.csv, {listed % rate}]"])
        assert plan.files == ["tasks.csv", "speeds.csv"]
        builder = InputBuilder(files, cache=cache)
        found = [seconds(builder.build(spec)).tolist() for spec in plan]
        assert found == [[10, 100], [100 / rate, 200]]
    again = InputBuilder(files, cache=cache)
    again.build(plan[1])
    assert not again.has_parsed


def test_decimal_settles_only_a_doubt(build):
    for name in ("doubtful.csv", "points.csv"):
        assert seconds(build(ON_FILE, f"workload.speeds={name}", "workload.decimal=','"))[0] == 80
    with pytest.raises(InputError, match=r"doubtful\.csv, line 2, .* may be a decimal mark"):
        build(ON_FILE, "workload.speeds=doubtful.csv")


def test_a_cut_duration_takes_the_work_with_it(build):
    inputs = build(ON_FILE, "workload.max_duration_s=30")
    assert seconds(inputs).tolist() == [10, 30]
    assert inputs.tasks["work"].to_pylist() == pytest.approx([100, 1020])


def test_arrivals_that_make_their_own_durations_drop_a_files_work(build):
    fill = build(ON_FILE, "workload.arrivals=fill", "workload.demand=1")
    assert set(seconds(fill)) == {NEVER / MICROS}
    assert seconds(build(ON_FILE, "workload.arrivals=burst", "workload.tasks=9")).max() < 5
    poisson = ("workload.arrivals=poisson", "workload.tasks=30", "workload.rate_per_s=1")
    assert set(seconds(build(ON_FILE, *poisson))) == {10, 100}


@pytest.mark.parametrize(
    "changes",
    [
        [],
        ["workload.max_duration_s=50"],
        ["workload.mix.small.work={uniform: [1e3, 5e3]}"],
        [
            "workload.mix.small.work={lognormal: {median: 1e14, sigma: 1}}",
            "workload.speeds.0.rate=1e12",
        ],
    ],
)
def test_a_mix_of_work_offers_the_load_that_is_asked_for(build, changes):
    inputs = build(ON_MIX, *changes)
    tasks = inputs.tasks
    assert not tasks["work"].null_count
    span = tasks["submit_us"].to_numpy().max() / MICROS
    assert seconds(inputs) @ tasks["workers"].to_numpy() / span / 8 == pytest.approx(0.5, rel=0.05)


def test_a_mix_has_the_same_work_under_any_table_and_under_burst(build):
    work = build(ON_MIX).tasks["work"]
    assert build(ON_MIX, "workload.speeds.0.rate=3").tasks["work"] == work
    burst = build(ON_MIX, "workload.arrivals=burst", "workload.offered_load=null")
    is_large = burst.tasks["workers"].to_numpy() == 4
    assert set(seconds(burst)[is_large]) == {100}
    assert np.mean(seconds(burst)[~is_large]) == pytest.approx(100, rel=0.1)


def test_an_entry_that_no_model_runs_adds_no_load(build):
    entry = "workload.mix.large={kind: bert, gpus: 1, workers: 8, work: %s}"
    for work in ("5", "{exponential: 5}"):
        tasks = build(ON_MIX, entry % work).tasks
        assert tasks["submit_us"].to_numpy().max() / MICROS == pytest.approx(50_000, rel=0.05)


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ("rate: 34", "rate: -1", "9: workload.speeds.1.rate", "must be at least 0"),
        ("rate: 34", "rate: .inf", "9: workload.speeds.1.rate", "finite"),
        (", rate: 34", "", "9: workload.speeds.1.rate", "missing"),
        ("rate: 34", "rate: 1, nodes: 0", "9: workload.speeds.1.nodes", "must be at least 1"),
        ("rate: 34", "rate: 1, node: 1", "9: workload.speeds.1.node", "did you mean 'nodes'"),
        ("4, rate", "1, rate", "9: workload.speeds.1", "workload.speeds.0 gives 10.0"),
        ("large, kind: bert", "large, kind: bret", "12: workload.mix.1.kind", "you mean 'bert'"),
        ("large, kind: bert", "large", "12: workload.mix.1.work", "has no `kind`"),
        ("gpus: 1, workers", "workers", "12: workload.mix.1.work", "has no GPUs"),
        ("3400", "1, duration_s: 1", "12: workload.mix.1.work", "together with duration_s"),
        ("3400", "-1", "12: workload.mix.1.work", "must be at least 0"),
        ("3400", "1e20", "12: workload.mix.1.work", "over 300 years"),
        ("3400", "1, min_workers: 4, max_workers: 2", "12: workload.mix.1.min_workers", "max_w"),
        ("work: 3400}", "work: 1}\nschedulers: slurm", "7: workload.speeds", "scheduler slurm"),
        ("work: 3400}", "work: 1}\nmodel: {gpu_shortfall: slow}", "7: workload.speeds", "forbid"),
        ("a100, gpus", "a100-%s0gb, gpus", "7: workload.speeds", "A100-40GB or A100-80GB"),
    ],
)
def test_admission_refuses_with_the_line(notes, old, new, place, words):
    text = ON_MIX.replace(old, new)
    with pytest.raises(InputError, match=f"^experiment, line {place}: ") as error:
        notes(text % (4, 8) if "%s" in text else text)
    assert words in str(error.value)


def test_a_mix_of_work_needs_a_table(notes):
    with pytest.raises(InputError, match=r"line 11: workload\.mix\.0\.work: needs a speed table"):
        notes(ON_MIX, "workload.speeds=null")
    with pytest.raises(InputError, match="expected a file, or a list"):
        notes(ON_MIX, "workload.speeds={kind: bert, gpus: 1, rate: 2}")


def test_rates_count_once_for_each_of_the_clusters_models(files):
    def count(models):
        pools = [f"{{count: 1, cpu: 8, gpus: 4, gpu_model: M{n}}}" for n in range(models)]
        overrides = ["workload.speeds=dense.csv", f"cluster.pools=[{', '.join(pools)}]"]
        limits = Limits(MemoryLimit(500 * MIB, "the limit"))
        return admit(read_plan(ON_FILE, overrides), InputBuilder(files), limits)

    assert count(1)
    with pytest.raises(TooLarge, match=r"workload\.speeds: .* 5,250,000 rates over 20 GPU models"):
        count(20)


def test_notes_tell_what_the_table_leaves_out(notes):
    assert notes(ON_FILE) == notes(ON_MIX) == []
    assert notes(ON_FILE, "sweep={cluster.pools.0.gpu_model: [NVIDIA-A100-SXM4, Tesla T4]}") == [
        "In cluster.pools.0.gpu_model = Tesla T4: workload.speeds has no rate on this cluster for "
        "1 task, first 'four' ('bert' on 4 GPUs); such tasks are rejected."
    ]
    idle, rejected = notes(ON_MIX, "cluster.pools.0.gpu_model=K80")
    assert "has no rates on K80" in idle
    assert "for 2 mix entries, first 'small' ('bert' on 1 GPU)" in rejected
    assert "no rates on GPUs of no model" in notes(ON_FILE, "cluster.pools.0.gpu_model=null")[0]
    assert notes(ON_MIX, "workload.mix=[{gpus: 1, duration_s: 5}]") == [
        "workload.speeds has no effect: no task has both a `kind` and GPUs."
    ]
