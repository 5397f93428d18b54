import schedlab

SMALL = {
    "name": "compose",
    "cluster": {"pools": [{"count": 12, "cpu": 32, "memory_mib": 131072, "gpus": 4}]},
    "workload": {
        "mix": [
            {"weight": 3, "cpu": 2, "memory_mib": 4096, "gpus": 0.5, "duration_s": 40},
            {"cpu": 8, "memory_mib": 16384, "gpus": 2, "duration_s": {"exponential": 60}},
        ],
        "arrivals": "poisson",
        "offered_load": 0.9,
        "tasks": 400,
    },
}


def digests_in_process(experiment, **options):
    return schedlab.run(experiment, jobs=1, **options).summary["digest"].to_pylist()
