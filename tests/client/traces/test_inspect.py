import csv
import json

import pytest

from tests.support.command import invoke
from tests.support.traces import SAMPLE_NAMES, SAMPLES

NODES = "node,cpu,memory_mib,gpus,gpu_model\nn1,10,1000,4,NVIDIA-A100-SXM4-80GB\nn2,10,1000,4,T4\n"
TASKS = """task,submit_s,duration_s,cpu,memory_mib,gpus,gpu_models,workers,queue,recorded_wait_s
share,0,7200,1,100,0.5,t4,1,red,0
gang,600,3600,2,100,2,a100,2,red,100
plain,1200,1800,4,100,0,,1,blue,500
absent,1800,3600,1,100,1,H100,1,blue,0
huge,2400,3600,1,100,4,,3,blue,0
last,3600,3600,1,100,1,,1,,0
unrun,3600,,1,100,8,,1,blue,
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nodes.csv").write_text(NODES)
    (tmp_path / "tasks.csv").write_text(TASKS)


def found(*arguments):
    ended = invoke("inspect", *arguments, "--json")
    assert ended.status == 0, ended.err
    return json.loads(ended.out, parse_constant=pytest.fail)


def picked(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_a_trace_s_figures():
    trace = found("tasks.csv")
    assert picked([trace], "format", "rows_read", "rows_kept", "ran") == [("schedlab", 7, 7, 6)]
    assert trace["never_ran"] == {"unknown run time": {"rows": 1, "gpu_hours": None}}
    assert picked([trace["span"]], "first_submit_s", "last_submit_s") == [(0, 3600)]
    assert picked([trace["demand"]], "gpu_hours", "core_hours") == [(19, 13)]
    assert picked(trace["by_size"], "size", "tasks", "gpu_hours") == [
        ("no GPU", 1, 0),
        ("under 1 GPU", 1, 1),
        ("1 GPU", 2, 2),
        ("3-4 GPUs", 1, 4),
        ("9-16 GPUs", 1, 12),
    ]
    assert picked(trace["by_gpu_model"], "gpu_model", "gpu_hours")[:2] == [("any", 13), ("A100", 4)]
    assert picked(trace["by_queue"], "queue", "recorded_mean_wait_s", "recorded_p95_wait_s") == [
        ("blue", pytest.approx(500 / 3), pytest.approx(450)),
        ("red", 50, 95),
        ("default", 0, 0),
    ]


def test_on_a_cluster_the_load_is_of_the_tasks_that_fit():
    cluster = found("tasks.csv", "--cluster", "nodes.csv")["cluster"]
    assert picked(cluster["never_fit"], "first_task", "tasks", "gpu_hours") == [
        ("absent", 1, 1),
        ("huge", 1, 12),
    ]
    assert cluster["offered_load"] == {"cpu": 9 / 20, "memory_mib": 550 / 2000, "gpus": 6 / 8}
    printed = invoke("inspect", "tasks.csv", "--cluster", "nodes.csv").out
    assert "Offered load: 75% of its GPUs, 45% of its cores" in printed
    assert "A100 take NVIDIA-A100-SXM4-80GB" in printed
    assert "has the GPUs" in printed


def test_a_node_list_s_figures():
    nodes = found("nodes.csv")
    assert picked([nodes], "kind", "nodes", "cpu", "memory_mib", "gpus") == [
        ("nodes", 2, 20, 2000, 8)
    ]
    assert picked(nodes["by_gpu_model"], "gpu_model", "gpus")[1] == ("T4", 4)


@pytest.mark.parametrize("name", SAMPLE_NAMES)
def test_out_holds_what_the_file_held(name):
    ended = invoke("inspect", SAMPLES / name, "--out", "ours.csv")
    assert ended.status == 0
    assert "Wrote ours.csv" in ended.out
    theirs, ours = found(SAMPLES / name), found("ours.csv")
    assert ours["format"] == "schedlab"
    figures = [key for key in theirs if key.startswith("by_")]
    assert picked([ours], "rows_kept", *figures) == picked([theirs], "rows_kept", *figures)


def test_flags_for_reading():
    trace = found(
        "tasks.csv", "--gpu-model-name", "h100=A100", "--queue-column", "task", "--to", "40m"
    )
    assert picked(trace["by_gpu_model"], "gpu_model", "tasks") == [("A100", 2), ("T4", 1)]
    assert picked(trace["by_queue"], "queue")[0] == ("gang",)
    assert trace["skipped"] == {"outside the window": {"rows": 3, "gpu_hours": 13}}
    dated = found(SAMPLES / "sacct.txt", "--from", "2025-03-14T12:00")
    assert dated["span"]["first_submit_date"] == "2025-03-14T12:00:00"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: no such file"),
        ("nodes.csv --cluster tasks.csv", "are the two files swapped?"),
        ("tasks.csv --format sact", "--format: unknown value 'sact'; did you mean 'sacct'?"),
        ("tasks.csv --column cpu", "--column cpu: expected"),
        ("tasks.csv --from soon", "--from: cannot read 'soon'"),
        ("tasks.csv --out nodes.csv", "nodes.csv: already exists"),
    ],
)
def test_bad_input(tmp_path, arguments, message):
    ended = invoke("inspect", *arguments.split())
    assert (ended.status, ended.out) == (2, "")
    assert message in ended.err
    assert (tmp_path / "nodes.csv").read_text() == NODES


def test_names_stay_text_on_the_screen_and_in_what_is_written(tmp_path):
    names = ["=1+1", "<script>", 'a"b\n', "[bold]x", "\x1b[2J", "'=1"]
    with open("odd.csv", "w", newline="") as file:
        header = ["task", "queue", "submit_s", "duration_s", "cpu", "memory_mib"]
        # The file of a user who wrote '=1 by hand would mean =1, so this one is guarded.
        rows = ([name.replace("'", "''")] * 2 + [0, 1, 99, 1] for name in names)
        csv.writer(file).writerows([header, *rows])
    printed = invoke("inspect", "odd.csv", "--cluster", "nodes.csv", "--out", "ours.csv").out
    assert all(repr(name)[1:-1] in printed for name in names)
    assert "\x1b" not in printed
    with open("ours.csv", newline="") as file:
        assert [row["task"] for row in csv.DictReader(file)] == ["'=1+1", *names[1:-1], "''=1"]
    assert [row["queue"] for row in found("ours.csv")["by_queue"]] == names
