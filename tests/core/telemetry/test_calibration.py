"""Calibration, not validation: the LLM profile was fitted to these very quantiles."""

import csv

import numpy as np
import pytest

from tests.support.telemetry import play_experiment

HOUR = 3600
OURS = {
    "gpu_power": ("POWER_USAGE", 1),
    "gpu_temp": ("GPU_TEMP", 1),
    "gpu_mem_temp": ("MEMORY_TEMP", 1),
    "sm_active": ("SM_ACTIVE", 100),
    "gpu_mem_used": ("FB_USED", 100 / (80 * 1024)),
}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_two_thirds_allocated_a100_cluster_is_within_15_percent_of_kalos(test_data, seed):
    shape = {"cpu": 12, "memory_mib": 65536, "duration_s": {"exponential": HOUR}}
    pool = {"count": 60, "cpu": 128, "memory_mib": "2Ti", "gpus": 8, "gpu_model": "A100"}
    mix = [shape | {"gpus": 8}, shape | {"gpus": 8, "workers": 2}, shape | {"gpus": 4}]
    played = play_experiment(
        {
            "cluster": {"pools": [pool]},
            "workload": {"arrivals": "poisson", "offered_load": 2 / 3, "tasks": 2000, "mix": mix},
            "telemetry": {"profile": "llm-training"},
            "measure": {"from_s": 5 * HOUR, "to_s": 53 * HOUR},
            "policies": ["lrp"],
            "seeds": [seed],
        }
    )
    times = np.arange(5 * HOUR, 53 * HOUR, 1200)
    allocated = played.summary["gpu_util"]
    assert allocated == pytest.approx(2 / 3, abs=0.05)

    with (test_data / "acme/quantiles.csv").open() as file:
        kalos = {row["metric"]: row for row in csv.DictReader(file) if row["cluster"] == "kalos"}
    readings = played.every_gpu(times)
    for metric, (field, scale) in OURS.items():
        ours = np.percentile(scale * readings[field], [75, 95])
        theirs = [float(kalos[metric][column]) for column in ("p75", "p95")]
        print(f"{metric}: ours {ours.round(1)}, Kalos {theirs}, at {allocated:.3f} allocated")
        assert ours == pytest.approx(theirs, rel=0.15), metric
