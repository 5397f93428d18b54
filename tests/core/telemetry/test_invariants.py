"""What holds on any trial: energy adds up, counters rise, values stay in range."""

import numpy as np
import pytest

from schedlab_core.settings.faults import EFFECTS
from schedlab_core.telemetry.dcgm import FIELDS
from schedlab_core.telemetry.nodes import NODE_FIELDS
from tests.support.telemetry import node, play, play_experiment, task

MJ_PER_KWH = 3.6e9
EXTREME = {
    "phases": [
        {"seconds": 0.2, "power": 1, "sm": 1, "tensor": 1, "occupancy": 1, "dram": 1, "cpu": 1},
        {"seconds": 900, "power": 0.1, "sm": 0.9, "util": 0.5, "encoder": 1, "cpu": 1},
    ],
    "gpu_memory": [0.9, 1],
    "host_memory": 1,
    "spread": 1,
    "ripple": 1,
}


def rough_cluster(seed=1, faults=True, **sections):
    """Mixed GPUs, shares, gangs, preemption and every kind of fault."""
    pool = {"cpu": 32, "memory_mib": 65536}
    shape = {"cpu": 4, "memory_mib": 8192, "duration_s": {"exponential": 500}}
    experiment = {
        "cluster": {
            "pools": [
                pool | {"count": 3, "gpus": 4, "gpu_model": "A100"},
                pool | {"count": 2, "gpus": 2, "gpu_model": "T4"},
                pool | {"count": 1, "gpus": 2, "gpu_model": "G2"},
                pool | {"count": 1, "gpus": 1, "gpu_model": "P100"},
                pool | {"count": 1},
            ],
            "reserved": {"cpu": 0.1, "memory": 0.1},
        },
        "workload": {
            "arrivals": "poisson",
            "offered_load": 1.3,
            "tasks": 150,
            "mix": [
                shape | {"gpus": 0.3, "queue": "serving", "priority": 2},
                shape | {"gpus": 1, "transmit_s": 30},
                shape | {"gpus": 2, "workers": 3, "weight": 0.3},
                shape | {"gpus": 1, "queue": "odd", "priority": 1},
                shape | {"gpus": 1, "duration_s": 0.5},
                shape | {"cpu": 12, "queue": "odd"},
            ],
        },
        "scheduling": {"preemption": "priority"},
        "checkpoints": {"interval_s": 120, "cost_s": 5, "restart_s": 20},
        "telemetry": {
            "queues": {"serving": "inference", "odd": "extreme"},
            "profiles": {"extreme": EXTREME},
        },
        "policies": ["lrp"],
        "seeds": [seed],
    }
    if faults:
        mix = dict.fromkeys(EFFECTS, 1)
        experiment["faults"] = {"per_1000_node_days": 80_000, "mix": mix, "repair_s": 100}
    return play_experiment(experiment | sections)


def counted_kwh(played, from_s, to_s):
    energy = played.every_gpu([from_s, to_s])["TOTAL_ENERGY_CONSUMPTION"]
    return np.diff(energy).sum() / MJ_PER_KWH


@pytest.fixture(scope="module", params=[2, 3, 4])
def rough(request):
    played = rough_cluster(request.param)
    assert played.summary["interruptions"] > 10
    assert played.summary["preemptions"] > 0
    times = np.append(np.arange(0, played.record.end_s, 3.7), played.record.end_s)
    return played, played.every_gpu(times), played.every_node(times)


def test_energy_counters_end_on_the_trials_gpu_energy(rough):
    played, gpus, _ = rough
    # A node that is down at the end has no sample there.
    counted = np.nanmax(gpus["TOTAL_ENERGY_CONSUMPTION"], axis=1).sum() / MJ_PER_KWH
    assert counted == pytest.approx(played.summary["gpu_energy_kwh"], rel=0.01)


@pytest.mark.parametrize(
    "sections",
    [{}, {"model": {"max_time_s": 1500}}, {"model": {"gpu_sharing": False}}, {"telemetry": None}],
    ids=["whole", "cut short", "no sharing", "no section"],
)
def test_with_every_node_up_the_energy_is_exact(sections):
    played = rough_cluster(faults=False, **sections)
    counted = counted_kwh(played, 0, played.record.end_s)
    assert counted == pytest.approx(played.summary["gpu_energy_kwh"], rel=1e-6)


def test_energy_counters_agree_over_a_measure_window():
    played = rough_cluster(faults=False, measure={"from_s": 500, "to_s": 2000})
    assert played.record.end_s > 2500
    counted = counted_kwh(played, 500, 2000)
    assert counted == pytest.approx(played.summary["gpu_energy_kwh"], rel=0.01)


@pytest.mark.parametrize("step_s", [12, 15])
def test_sampled_power_adds_up_to_the_same_energy(step_s):
    """12 s is the length of the profile's cycle, which a step must not beat against."""
    played = play([node("n")], [task(f"t{i}", "n", duration_s=2 * 86400) for i in range(4)])
    power_w = played.every_gpu(np.arange(played.record.start_s, played.record.end_s, step_s))
    kwh = power_w["POWER_USAGE"].sum() * step_s / 3.6e6
    assert kwh == pytest.approx(played.summary["gpu_energy_kwh"], rel=0.01)


def test_used_plus_free_memory_is_the_devices_memory(rough):
    _, gpus, _ = rough
    total = gpus["FB_USED"] + gpus["FB_FREE"]
    expected = [1024 * gib for gib in [80] * 12 + [16] * 4 + [32] * 2 + [16]]
    assert np.nanmin(total, axis=1).tolist() == np.nanmax(total, axis=1).tolist() == expected
    assert np.nanstd(gpus["FB_USED"], axis=1).all()


def test_values_stay_in_range(rough):
    _, gpus, nodes = rough
    for name, values in (gpus | nodes).items():
        assert np.nanmin(values) >= 0, name
        assert not np.isinf(values).any(), name
        if name.endswith(("_ACTIVE", "_OCCUPANCY", "_FAILURE")):
            assert np.nanmax(values) <= 1, name
        if name.endswith(("_UTIL", "_UTILIZATION", "_TEMP")):
            assert np.nanmax(values) <= 100, name
    for part, whole in ("PIPE_TENSOR_ACTIVE", "SM_ACTIVE"), ("SM_ACTIVE", "GR_ENGINE_ACTIVE"):
        assert not (gpus[part] > gpus[whole]).any(), part


def test_counters_only_rise(rough):
    _, gpus, nodes = rough
    counters = [
        gpus[f.short_name] for f in FIELDS if f.kind == "counter" and "NVLINK" not in f.name
    ]
    counters += [nodes[field.column] for field in NODE_FIELDS if field.kind == "counter"]
    assert len(counters) == 13
    for series in np.concatenate(counters):
        assert (np.diff(series[~np.isnan(series)]) >= 0).all()


def test_the_telemetry_section_changes_energy_and_no_digest():
    sections = (None, {}, {"profile": "idle"}, {"profile": "inference", "inlet_c": 60})
    summaries = [rough_cluster(telemetry=section).summary for section in sections]
    assert len({summary["digest"] for summary in summaries}) == 1
    assert len({summary["gpu_energy_kwh"] for summary in summaries}) == 3
