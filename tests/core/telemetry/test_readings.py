"""Values follow what runs where."""

import csv
import re

import numpy as np
import pytest

from schedlab_core.telemetry.dcgm import FIELDS, SHORT_NAMED
from tests.support.telemetry import node, play, task

STEADY = {
    "profile": "steady",
    "profiles": {
        "steady": {
            "phases": [
                {"seconds": 10, "power": 0.5, "sm": 0.6, "tensor": 0.3, "dram": 0.2, "cpu": 0.5}
                | {"encoder": 0.1, "decoder": 0.7, "pcie_rx_mib_s": 3, "pcie_tx_mib_s": 5}
                | {"occupancy": 0.4, "util": 0.8, "nvlink_mib_s": 1000, "infiniband_mib_s": 100}
            ],
            "gpu_memory": [0.25, 0.25],
            "host_memory": 0.5,
            "spread": 0,
            "ripple": 0,
        }
    },
}


@pytest.fixture(scope="module")
def steady():
    return play(telemetry=STEADY)


def test_fields_have_the_exporters_names_and_types(test_data, steady):
    with (test_data / "acme/dcgm-fields.csv").open() as file:
        theirs = list(csv.DictReader(file))
    typed = re.findall(r"(?m)^# TYPE (DCGM\S+) (\w+)$", steady.scrape(60).decode())
    assert sorted(typed) == sorted((row["name"], row["prometheus_type"]) for row in theirs)
    assert len(FIELDS) == 30
    short_names = {row["name"]: row["short_name"] for row in theirs if row["short_name"]}
    assert {field.name: field.short_name for field in SHORT_NAMED} == short_names


def test_a_held_gpu_shows_its_profile_in_the_exporters_units(steady):
    expected = {
        "POWER_USAGE": 62 + 0.5 * (400 - 62),
        "TOTAL_ENERGY_CONSUMPTION": 231 * 600 * 1000,
        "GPU_UTIL": 80,
        "GR_ENGINE_ACTIVE": 0.8,
        "SM_ACTIVE": 0.6,
        "SM_OCCUPANCY": 0.4,
        "PIPE_TENSOR_ACTIVE": 0.3,
        "DRAM_ACTIVE": 0.2,
        "MEM_COPY_UTIL": 20,
        "ENC_UTIL": 10,
        "DEC_UTIL": 70,
        "PCIE_RX_BYTES": 3 * 2**20,
        "PCIE_TX_BYTES": 5 * 2**20,
        "NVLINK_BANDWIDTH_TOTAL": 1024,
        "FB_USED": 20480,
        "FB_FREE": 61440,
        "SM_CLOCK": 1410,
        "MEM_CLOCK": 1593,
    }
    seen = steady.gpu("c", 0, [600])
    assert {name: seen[name][0] for name in expected} == pytest.approx(expected)


def test_a_gpu_is_busy_from_its_tasks_start_up_to_its_end(steady):
    seen = steady.gpu("c", 2, [899.999, 900, 1799.999, 1800])
    assert seen["POWER_USAGE"].tolist() == [62, 231, 231, 62]
    assert seen["FB_USED"].tolist() == [0, 20480, 20480, 0]
    assert seen["SM_CLOCK"].tolist() == [210, 1410, 1410, 210]
    assert seen["NVLINK_BANDWIDTH_TOTAL"].tolist() == [0] * 4  # it has one GPU


def test_shares_of_one_device_add_up(steady):
    seen = steady.gpu("t", 0, [50, 500, 2000])
    assert seen["POWER_USAGE"].tolist() == [10 + share * 0.5 * 60 for share in (0.5, 0.75, 0.5)]
    assert seen["FB_USED"].tolist() == [2048, 3072, 2048]


def test_temperature_lags_power(steady):
    after = np.array([0, 5, 20, 60, 120, 800])
    warming = steady.gpu("c", 2, 900 + after)["GPU_TEMP"]
    cooling = steady.gpu("c", 2, 1800 + after)["GPU_TEMP"]
    idle, warm = steady.gpu("c", 2, [800, 1700])["GPU_TEMP"]
    assert warm - idle >= 8
    assert idle == warming[0] < warming[2] < warming[4] == warming[5] == warm
    assert warm == cooling[0] > cooling[2] > cooling[4] == cooling[5] == idle


def test_a_t4_lacks_the_fields_that_a_real_one_lacks(steady):
    seen = steady.gpu("t", 1, [60])
    assert {name for name, values in seen.items() if np.isnan(values[0])} == {
        "CORRECTABLE_REMAPPED_ROWS",
        "UNCORRECTABLE_REMAPPED_ROWS",
        "ROW_REMAP_FAILURE",
        "MEMORY_TEMP",
    }
    assert (seen["SM_CLOCK"][0], seen["MEM_CLOCK"][0]) == (300, 405)


def test_a_node_shows_the_cpu_and_memory_that_its_tasks_use(steady):
    seen = steady.node("c", [600, 1000])
    assert seen["NODE_CPU_UTILIZATION"].tolist() == [12.5, 25]
    assert seen["NODE_MEMORY_UTILIZATION"].tolist() == [6.25, 12.5]
    assert seen["node_memory_MemAvailable_bytes"].tolist() == [60 * 2**30, 56 * 2**30]
    assert seen["node_cpu_seconds_total_user"].tolist() == [75, 137.5]
    assert seen["node_cpu_seconds_total_idle"].tolist() == [525, 862.5]


def test_only_a_task_that_spans_nodes_uses_infiniband(steady):
    spanning, alone = steady.node("a", [600]), steady.node("c", [600])
    assert spanning["NODE_IB_SEND"] == spanning["NODE_IB_RECEIVE"] == 200
    assert spanning["node_infiniband_port_data_transmitted_bytes_total"] == 200 * 2**20 * 600
    assert alone["node_infiniband_port_data_received_bytes_total"] == 0


def test_reserved_load_shows_and_unlimited_memory_has_no_series():
    cluster = {
        "pools": [{"name": "n", "count": 1, "cpu": 10}, {"count": 1, "cpu": 1, "memory_mib": 100}],
        "reserved": {"cpu": 0.2, "memory": 0.5},
    }
    seen = play(tasks=[task("t", "", gpus=0, cpu=4)], cluster=cluster, telemetry=STEADY).every_node(
        [60]
    )
    assert seen["NODE_CPU_UTILIZATION"].ravel().tolist() == [40, 20]
    np.testing.assert_equal(seen["NODE_MEMORY_UTILIZATION"].ravel(), [np.nan, 50])


def test_queues_show_their_own_profiles_and_gpu_figures_can_be_overridden():
    played = play(
        [node("n")],
        [task("busy", "n"), task("forgotten", "n", queue="notebooks")],
        telemetry=STEADY | {"queues": {"notebooks": "idle"}},
        model={"gpus": {"A100": {"tdp_w": 300, "idle_w": 100, "memory_gib": 40}}},
    )
    seen = played.every_gpu([60])
    assert seen["POWER_USAGE"].ravel().tolist() == [200, 100, 100, 100]
    assert seen["GPU_UTIL"].ravel().tolist() == [80, 0, 0, 0]
    assert seen["FB_USED"][0] == 10240
    assert seen["FB_USED"][1] > seen["FB_USED"][2] == 0


def test_a_gangs_workers_keep_in_step():
    played, times = play(), np.arange(0, 3600, 15)
    first, second, other = (played.gpu(name, 0, times)["POWER_USAGE"] for name in "abc")
    assert np.corrcoef(first, second)[0, 1] > 0.95
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.3


def test_values_depend_on_the_seed_and_not_on_what_else_is_sampled():
    times = np.arange(0, 3600, 15)
    dense, sparse = play().every_gpu(times), play().every_gpu(times[3::7])
    for name, values in dense.items():
        np.testing.assert_equal(values[:, 3::7], sparse[name], err_msg=name)
    assert (play(seeds=[2]).every_gpu(times)["POWER_USAGE"] != dense["POWER_USAGE"]).any()
