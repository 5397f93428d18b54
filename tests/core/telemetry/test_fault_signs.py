"""A fault shows on the right device at the right time, and in the fatal table."""

import numpy as np
import pytest

from schedlab_core.telemetry.dcgm import SHORT_NAMED
from schedlab_core.telemetry.fatal import FATAL, fatal_table
from tests.support.telemetry import fault, play

AROUND = [599.999, 600, 1199.999, 1200]  # a fault at 600 s, and its repair
DOUBLE_BIT = {"ECC_DBE_VOL_TOTAL": [0, 1, 1, 1], "ECC_DBE_AGG_TOTAL": [0, 1, 1, 1]}
REMAPPED = DOUBLE_BIT | {"UNCORRECTABLE_REMAPPED_ROWS": [0, 1, 1, 1]}
SIGNS = {
    13: {},
    31: {},
    43: {},
    48: REMAPPED,
    63: {
        "CORRECTABLE_REMAPPED_ROWS": [0, 1, 1, 1],
        "ECC_SBE_VOL_TOTAL": [0, 2, 2, 2],
        "ECC_SBE_AGG_TOTAL": [0, 2, 2, 2],
    },
    64: DOUBLE_BIT | {"ROW_REMAP_FAILURE": [0, 1, 1, 0]},
    74: {},
    94: REMAPPED,
    95: REMAPPED,
    119: {},
}


def fatal_rows(played):
    return fatal_table(played.tables, played.settings, played.seed).to_pylist()


@pytest.mark.parametrize("xid", SIGNS)
def test_an_xid_leaves_its_signs_on_its_gpu_alone(xid):
    played = play(events=[fault(f"xid_{xid}", "c", 600, gpu=1)])
    row = played.gpu_row("c", 1)
    seen = {
        (name, int(gpu)): values[gpu].tolist()
        for name, values in played.every_gpu(AROUND).items()
        if any(part in name for part in ("ECC", "REMAP", "XID", "REPLAY"))
        for gpu in np.flatnonzero((values > 0).any(axis=1))
    }
    expected = SIGNS[xid] | {"XID_ERRORS": [0, xid, xid, xid]}
    assert seen == {(name, row): values for name, values in expected.items()}


def test_a_failed_gpu_idles_while_its_task_resumes_on_another():
    played = play(events=[fault("xid_48", "c", 600, gpu=1)])
    assert (played.gpu("c", 1, [599, 601])["GPU_UTIL"] > 0).tolist() == [True, False]
    assert (played.gpu("c", 2, [599, 601])["GPU_UTIL"] > 0).tolist() == [False, True]


def test_the_xid_field_holds_the_last_code():
    played = play(events=[fault("xid_119", "c", 100, gpu=3), fault("xid_13", "c", 900, gpu=3)])
    assert played.gpu("c", 3, [0, 100, 899, 900])["XID_ERRORS"].tolist() == [0, 119, 119, 13]


@pytest.mark.parametrize("kind", ["node_crash", "xid_79"])
def test_a_lost_nodes_series_stop_until_repair(kind):
    played = play(events=[fault(kind, "c", 600, gpu=1)])
    gap = [False, True, True, False]
    on_node = played.node("c", AROUND)
    assert on_node.pop("kube_node_status_condition").tolist() == [1, 0, 0, 1]
    on_gpu = played.gpu("c", 1, AROUND)
    if kind == "xid_79":
        assert on_gpu.pop("XID_ERRORS").tolist() == [0, 79, 79, 79]
    for readings in on_node, on_gpu, played.gpu("c", 0, AROUND):
        for name, values in readings.items():
            assert np.isnan(values).tolist() == gap, name
    assert not np.isnan(list(played.gpu("b", 1, AROUND).values())).any()


def test_a_link_that_is_down_shows_on_its_port_and_carries_nothing():
    played = play(events=[fault("link_down", "a", 600)])
    down, peer = played.node("a", AROUND), played.node("b", AROUND)
    assert down["node_infiniband_state_id"].tolist() == [4, 1, 1, 4]
    assert down["node_infiniband_physical_state_id"].tolist() == [5, 2, 2, 5]
    assert down["node_infiniband_link_downed_total"].tolist() == [0, 1, 1, 1]
    sent = down["node_infiniband_port_data_transmitted_bytes_total"]
    assert 0 < sent[1] == sent[3]
    assert peer["node_infiniband_state_id"].tolist() == [4] * 4
    assert peer["node_infiniband_link_downed_total"].tolist() == [0] * 4


def test_the_fatal_table_has_the_last_sample_before_each_fault_that_stopped_a_task():
    played = play(
        events=[
            fault("xid_63", "c", 100, gpu=1),  # stops nothing
            fault("xid_48", "b", 200, gpu=3),  # on an idle GPU
            fault("xid_31", "t", 310),
            fault("xid_79", "c", 1005, gpu=1),  # at the very time of a sample
            fault("link_down", "a", 2000),
        ]
    )
    rows = fatal_rows(played)
    keys = ("time_s", "sample_s", "kind", "xid", "node", "gpu", "tasks_hit")
    assert [tuple(row[key] for key in keys) for row in rows] == [
        (310, 300, "xid_31", 31, "t", 0, ["half"]),
        (1005, 990, "xid_79", 79, "c", 1, ["solo", "late"]),
        (2000, 1995, "link_down", None, "a", None, ["train"]),
    ]
    names = [field.short_name for field in SHORT_NAMED]
    for row in rows[:2]:
        shown = played.gpu(row["node"], row["gpu"], [row["sample_s"]])
        in_table = np.array([row[name] for name in names], float)
        np.testing.assert_equal(in_table, [shown[name][0] for name in names])
        assert row["GPU_UTIL"] > 0
    assert [rows[2][name] for name in names] == [None] * 14


def test_a_trial_whose_faults_stop_nothing_has_an_empty_fatal_table():
    played = play(events=[fault("xid_63", "c", 100)])
    assert fatal_table(played.tables, played.settings, played.seed) == FATAL.empty_table()
