"""Windows of time, and making a trace and a cluster use the same names."""

import pytest

from schedlab_core.errors import InputError
from schedlab_core.gpu_names import alike
from schedlab_core.tables import node_table, task_table
from schedlab_core.traces.matching import match
from schedlab_core.traces.options import Window
from schedlab_core.traces.window import cut
from schedlab_core.units import NEVER
from tests.support.traces import column, noted, rows, sample

TASKS = """task,submit_s,recorded_wait_s,duration_s,estimate_s,cpu,memory_mib,gpus
over,0,0,3600,,1,1,2
waiting,100,4000,50,60,1,1,1
running,200,3000,1000,1500,1,1,1
endless,300,0,inf,,1,1,0
first,3600,7,10,,1,1,1
dropped,4000,,,,1,1,1
late,7200,0,1800,,1,1,4
"""


def test_a_window_carries_in_what_was_alive_at_its_start(read):
    trace = cut(read(TASKS), Window(from_s="1h", to_s="2h"))
    assert rows(trace, "task submit_s recorded_wait_s duration_s estimate_s") == [
        ("endless", 0, 0, NEVER / 1e6, None),
        ("running", 0, 0, 600, 1100),
        ("waiting", 0, 500, 50, 60),
        ("first", 0, 7, 10, None),
        ("dropped", 400, None, None, None),
    ]
    assert trace.skipped == {"outside the window": (2, 4.0)}
    assert noted(trace, "2 running and 1 waiting")


def test_a_window_by_dates(read):
    trace = cut(
        read(sample("sacct.txt")), Window(from_date="2025-03-14", to_date="2025-03-14T10:15")
    )
    assert rows(trace, "task submit_s duration_s") == [("501", 0, 40200), ("502_4", 36000, 10800)]
    assert trace.origin.isoformat() == "2025-03-14T00:00:00"


def test_dates_with_no_offset_are_utc_for_a_trace_that_has_offsets(read):
    trace = read(sample("acme.csv"))
    for date in ("2023-06-13T00:45", "2023-06-13T08:45+08:00"):
        assert column(cut(trace, Window(from_date=date)), "task") == ["big", "dropped"]


@pytest.mark.parametrize(
    ("name", "window", "message"),
    [
        ("own-tasks.csv", {"from_s": 9, "to_s": 5}, "ends before it starts"),
        ("own-tasks.csv", {"from_date": "2025-01-01"}, "has no dates"),
        ("sacct.txt", {"from_date": "2025-03-14T00:00Z"}, "has local times"),
        ("sacct.txt", {"from_date": "2026-01-01"}, r"run from 0 s \(2025-03-13 09:00\)"),
        ("sacct.txt", {"to_date": "2024-01-01"}, r"run from 0 s \(2025-03-13 09:00\)"),
    ],
)
def test_bad_windows(read, name, window, message):
    with pytest.raises(InputError, match=message):
        cut(read(sample(name)), Window(**window))


MODELS = ["NVIDIA-A100-SXM4-80GB", "A100-PCIE-40GB", "A10", "TESLA-V100-SXM2-32GB", "G2"]
MODELS += ["NVIDIA-GEFORCE-RTX-3090-TI", "NVIDIA-A100-SXM4-40GB-MIG-1G.5GB", "NVIDIA-L40S"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("A100", MODELS[:2]),
        ("A100_80", MODELS[:1]),
        ("NVIDIA-A10", ["A10"]),
        ("V100M32", [MODELS[3]]),
        ("V100M16", []),
        ("RTX3090", []),
        ("RTX3090TI", [MODELS[5]]),
        ("L40", []),
        ("80GB", []),
    ],
)
def test_spellings_of_one_gpu_model(name, meant):
    assert alike(name, MODELS) == meant


def test_tasks_take_the_cluster_s_names_and_a_note_says_so():
    nodes = node_table(node=["a", "b"], gpu_model=["NVIDIA-A100-SXM4-80GB", "T4"])
    tasks = task_table(task=["x", "y", "z"], gpu_models=["A100|T4", "H100", ""])
    matched = match(nodes, tasks)
    assert matched.tasks["gpu_models"].to_pylist() == ["NVIDIA-A100-SXM4-80GB|T4", "H100", ""]
    assert matched.notes == ("Tasks that ask for the GPU model A100 take NVIDIA-A100-SXM4-80GB.",)


def test_an_added_pool_takes_no_nodes_away_from_a_task():
    nodes = node_table(node=["old", "new"], gpu_model=["NVIDIA-A100-SXM4-80GB", "A100"])
    tasks = task_table(task=["x"], gpu_models=["A100"])
    matched = match(nodes, tasks, listed=nodes.slice(0, 1))
    assert matched.tasks["gpu_models"].to_pylist() == ["A100|NVIDIA-A100-SXM4-80GB"]


def test_models_can_be_renamed_or_dropped(read):
    text = sample("own-tasks.csv")
    assert column(read(text, gpu_model_names={"t4": "L4"}), "gpu_models") == ["A100|L4", "L4", ""]
    assert column(read(text, gpu_model_names={"a100": ""}), "gpu_models") == ["", "T4", ""]


@pytest.mark.parametrize(
    ("given", "node_labels", "task_labels"),
    [
        (["gpu", "cpu"], ["gpu", "cpu"], ["gpu", "cpu"]),
        (["", ""], ["", ""], ["", ""]),
        (["gpu", ""], ["gpu", "cpu|gpu"], ["gpu", "cpu"]),
    ],
)
def test_partitions_bind_only_where_nodes_name_them(given, node_labels, task_labels):
    tasks = task_table(task=["x", "y"], slurm_partition=["gpu", "cpu"])
    matched = match(node_table(node=["a", "b"], labels=given), tasks)
    assert matched.nodes["labels"].to_pylist() == node_labels
    assert matched.tasks["labels"].to_pylist() == task_labels
