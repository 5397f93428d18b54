"""`gavel` through the services."""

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
        {"name": "gavel", "label": str(aware), "params": {"round_s": "20s", "heterogeneity": aware}}
        for aware in (True, False)
    ],
)


def test_it_gives_its_digests_with_faults_queues_and_downtime():
    with Platform() as platform:
        run_id = platform.submit(EXPERIMENT)
        digests = platform.digests(run_id)
        summaries = [trial.summary for trial in platform.trials(run_id)]
    assert digests == local_digests(EXPERIMENT)
    assert len(set(digests)) == 2
    assert all(summary.completed == 60 and summary.interruptions for summary in summaries)
