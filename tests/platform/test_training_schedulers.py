"""The schedulers for training clusters, through the services."""

from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core import warm_up
from schedlab_core.compiled import Entry
from schedlab_core.experiment.plan import read_plan
from tests.support.platform import Platform, local_digests, small_experiment

RATES = {("x", "K80"): 1, ("x", "V100"): 4, ("y", "K80"): 2, ("y", "V100"): 3}
WORKER = {"cpu": 4, "gpus": 1, "work": {"exponential": 300}}
EXPERIMENT = small_experiment(
    cluster={
        "pools": [
            {"name": model, "count": 2, "cpu": 16, "gpus": 2, "gpu_model": model}
            for model in ("K80", "V100")
        ],
        "downtime": [{"nodes": "V100-0", "from_s": 200, "to_s": 300}],
    },
    workload={
        "arrivals": "poisson",
        "offered_load": 0.8,
        "tasks": 60,
        "mix": [
            WORKER | {"kind": "x", "queue": "a", "workers": 3},
            WORKER | {"kind": "y", "queue": "b", "weight": 3},
            {"cpu": 8, "duration_s": 50, "queue": "a"},
        ],
        "speeds": [
            {"kind": kind, "gpu_model": model, "gpus": gpus, "rate": rate * gpus}
            for (kind, model), rate in RATES.items()
            for gpus in (1, 4)
        ],
    },
    queues={"a": {}, "b": {"max": {"gpus": 4}}},
    faults={"per_1000_node_days": 50_000, "repair_s": 45},
    model={"resume_s": 2},
    schedulers=[
        {"name": "gavel", "params": {"round_s": "20s"}},
        {"name": "gavel", "label": "blind", "params": {"round_s": "20s", "heterogeneity": False}},
        {"name": "srtf"},
        {"name": "srtf", "label": "srsf", "params": {"by": "gpu_time", "round_s": 20}},
        {"name": "tiresias", "params": {"thresholds": [30, "2m"], "promote_after": 2}},
        {"name": "tiresias", "label": "rounds", "params": {"thresholds": [30], "round_s": 20}},
    ],
)


def test_they_are_hosted_and_give_their_digests_with_faults_queues_and_downtime():
    with Platform() as platform:
        run_id = platform.submit(EXPERIMENT)
        digests = platform.digests(run_id)
        summaries = [trial.summary for trial in platform.trials(run_id)]
        listed = platform.stub.ListSchedulers(wire.ListSchedulersRequest()).schedulers
    assert digests == local_digests(EXPERIMENT)
    assert len(set(digests)) == len(EXPERIMENT["schedulers"])
    assert all(summary.completed == 60 and summary.interruptions for summary in summaries)
    hosted = {each.name for each in listed if each.built_in and each.replicas}
    assert hosted >= {each["name"] for each in EXPERIMENT["schedulers"]}


def test_a_run_compiles_ahead_all_that_their_trials_use(monkeypatch):
    asked, compile_entry = [], Entry.compile
    monkeypatch.setattr(Entry, "compile", lambda entry: asked.append(entry) or compile_entry(entry))
    experiment = EXPERIMENT | {"schedulers": ["srtf", "tiresias", "gavel", "optimus", "soonest"]}
    warm_up.compile_kernels(warm_up.needed_by(read_plan(experiment)))
    ahead, count = {*asked}, len(asked)
    local_digests(experiment)
    assert set() < {*asked[count:]} <= ahead
