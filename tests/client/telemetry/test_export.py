"""`schedlab telemetry export`, read back by pandas, PyArrow and promtool."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from typer.testing import CliRunner

import schedlab
from schedlab._cli.main import app
from schedlab_core.telemetry import sampling
from schedlab_core.telemetry.dcgm import FIELDS
from tests.support.programs import program
from tests.support.servers import PrometheusServer, wait_until
from tests.support.telemetry import fault, node, parse_scrape, play, task, write_results

EVENTS = [fault("xid_79", "c", 610, gpu=1), fault("link_down", "a", 2000)]
FORMATS = ["acme", "parquet", "openmetrics", "fatal"]
ODD_NAMES = ["=1+1", "<script>", 'a"b\n', 'a"b\\n', "x\ny", '"} 1 # {,', "@é\t✓"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return write_results(tmp_path_factory.mktemp("faulty"), events=EVENTS)


@pytest.fixture(scope="module")
def played():
    return play(events=EVENTS)


def export(results, format, out, *flags, status=0):
    arguments = ["telemetry", "export", results, "--format", format, "--out", out, *flags]
    ended = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert ended.exit_code == status, ended.output
    return ended


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def backfilled(path):
    """A Prometheus that holds this OpenMetrics file, and is not yet started."""
    server = PrometheusServer()
    command = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", path, server.data]
    subprocess.run(command, check=True, capture_output=True)
    return server


def test_acme_files_have_the_traces_names_and_layout(results, played, tmp_path):
    assert "modelled" in export(results, "acme", tmp_path, "--trial", 0).output
    gpu_files = "FB_FREE FB_USED GPU_TEMP GPU_UTIL MEMORY_TEMP MEM_CLOCK MEM_COPY_UTIL POWER_USAGE"
    gpu_files += " XID_ERRORS DRAM_ACTIVE PIPE_TENSOR_ACTIVE SM_ACTIVE SM_OCCUPANCY"
    node_files = "NODE_CPU_UTILIZATION NODE_MEMORY_UTILIZATION NODE_IB_SEND NODE_IB_RECEIVE"
    assert {path.stem for path in tmp_path.glob("*.csv")} == {*f"{gpu_files} {node_files}".split()}
    assert "not measured" in (tmp_path / "telemetry.json").read_text()

    header, first, second, *rest = read_csv(tmp_path / "GPU_TEMP.csv")
    assert header == ["Time", *(f"{n}-{i}" for n in "abc" for i in range(4)), "t-0", "t-1"]
    assert (first[0], second[0]) == ("2023-07-01 08:00:00+08:00", "2023-07-01 08:00:15+08:00")
    assert read_csv(tmp_path / "NODE_IB_SEND.csv")[0] == ["Time", *"abctx"]

    times = 15 * np.arange(len(rest) + 2)
    assert times[-2] < played.record.end_s <= times[-1]
    expected = played.every_gpu(times) | played.every_node(times)
    for path in tmp_path.glob("*.csv"):
        scale = 100 if path.stem.endswith(("_ACTIVE", "_OCCUPANCY")) else 1
        written = pd.read_csv(path, index_col="Time").to_numpy().T
        np.testing.assert_allclose(written, scale * expected[path.stem], atol=1e-3, err_msg=path)


def test_parquet_has_every_field_and_its_energy_is_the_summarys(results, played, tmp_path):
    export(results, "parquet", tmp_path / "out.parquet")
    table = pd.read_parquet(tmp_path / "out.parquet")
    gpus, nodes = table[table.gpu.notna()], table[table.gpu.isna()]
    times = np.unique(table.time_s)
    assert (len(gpus), len(nodes)) == (14 * len(times), 5 * len(times))
    expected = played.every_gpu(times)
    for field in FIELDS:
        wide = gpus.pivot(index=["node", "gpu"], columns="time_s", values=field.name)
        np.testing.assert_equal(wide.to_numpy(), expected[field.short_name], field.name)
    row = gpus.query("node == 'b' and gpu == 1 and time_s == 60").iloc[0]
    assert (row.task, row.queue, row.gpu_model) == ("train", "research", "A100")
    assert row.time == datetime(2023, 7, 1, 0, 1, tzinfo=UTC)
    assert nodes.query("node_infiniband_state_id == 1").node.unique().tolist() == ["a"]

    energy = gpus.groupby(["node", "gpu"]).DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION
    summary = pd.read_csv(results / "summary.csv")
    counted = (energy.max() - energy.min()).sum() / 3.6e9
    assert counted == pytest.approx(summary.gpu_energy_kwh[0], rel=0.01)


def test_promtool_backfills_openmetrics_and_prometheus_shows_what_a_scrape_would(
    results, played, tmp_path
):
    start = int(time.time()) - 86400
    date = datetime.fromtimestamp(start, UTC).isoformat()
    export(results, "openmetrics", tmp_path / "out.om", "--start", date, "--step", "1m")
    with backfilled(tmp_path / "out.om") as prometheus:
        for time_s in 0, 600, 660, 1260, 2040, 3600:
            stored = prometheus.query('{__name__=~".+"}[30s]', time=start + time_s)
            scraped = {
                frozenset((k, v) for k, v in {**labels, "__name__": name}.items() if v): value
                for name, series in parse_scrape(played.scrape(time_s)).items()
                for labels, value in series
            }
            assert len(scraped) > 300
            assert scraped == {
                frozenset(series["metric"].items()): float(series["values"][0][1])
                for series in stored
            }


def test_openmetrics_satisfies_a_strict_parser_and_by_default_ends_three_hours_ago(results):
    text = export(results, "openmetrics", "-", "--step", "10m").stdout
    families = list(text_string_to_metric_families(text))
    assert len(families) == 46
    assert all("not measured" in family.documentation for family in families)
    last = max(float(sample.timestamp) for family in families for sample in family.samples)
    assert time.time() - last == pytest.approx(3 * 3600, abs=600)


def test_the_fatal_table_reaches_the_folder_the_api_and_a_csv_file(results, tmp_path):
    table = schedlab.Results(results).table("fatal")
    assert table == pq.ParquetFile(results / "fatal/000000.parquet").read()
    assert table["tasks_hit"].to_pylist() == [["solo"], ["train"]]
    export(results, "fatal", tmp_path / "short.csv")
    export(results, "fatal", tmp_path / "full.csv", "--full-names")
    short, full = pd.read_csv(tmp_path / "short.csv"), pd.read_csv(tmp_path / "full.csv")
    assert short.tasks_hit.tolist() == ["solo", "train"]
    assert short.POWER_USAGE[0] == full.DCGM_FI_DEV_POWER_USAGE[0] > 62
    assert short.POWER_USAGE[0] == table["POWER_USAGE"][0].as_py()


def test_flags_narrow_an_export_and_a_new_one_replaces_the_old(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export(results, "acme", ".")
    flags = ("--from", "10m", "--to", 720, "--step", "1m", "--start", "2030-01-02", "--full-names")
    export(results, "acme", ".", *flags, "--metric", "*TEMP", "--metric", "NODE_IB_SEND")
    assert sorted(os.listdir()) == [
        "DCGM_FI_DEV_GPU_TEMP.csv",
        "DCGM_FI_DEV_MEMORY_TEMP.csv",
        "NODE_IB_SEND.csv",
        "telemetry.json",
    ]
    times = [row[0] for row in read_csv(tmp_path / "NODE_IB_SEND.csv")[1:]]
    assert times == [f"2030-01-02 00:{minute}:00+00:00" for minute in (10, 11, 12)]


@pytest.mark.parametrize("format", FORMATS[:3])
def test_the_size_of_a_block_changes_no_value(results, tmp_path, monkeypatch, format):
    def written(name):
        out = tmp_path / name
        export(results, format, out, "--start", "2030-01-01", "--step", "5m")
        if format == "parquet":
            order = [(key, "ascending") for key in ("node", "gpu", "time_s")]
            return pq.read_table(out).sort_by(order)
        return [path.read_bytes() for path in sorted(out.glob("*")) or [out]]

    whole = written("whole")
    monkeypatch.setattr(sampling, "BLOCK", 25)
    assert written("pieces") == whole


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "scene",
    [
        {"nodes": [node("n", gpus=0)], "tasks": [task("t", "n", gpus=0, duration_s=60)]},
        {"nodes": [node("n")], "tasks": [task("never-fits", "n", gpus=8)]},
        {"nodes": [node("n")], "tasks": [task("endless", "n", submit_s=7.5, duration_s="inf")]},
        {"nodes": [node("n")], "tasks": [task("t", "n", 900)], "model": {"max_time_s": 60}},
    ],
    ids=["no GPU", "nothing placed", "no length", "nothing submitted"],
)
def test_a_trial_with_little_to_show_exports(tmp_path, scene, format):
    export(write_results(tmp_path, **scene), format, tmp_path / "out")
    if format == "acme":
        assert len(read_csv(tmp_path / "out/NODE_CPU_UTILIZATION.csv")) > 1
    elif format == "parquet":
        assert set(pq.read_table(tmp_path / "out")["node"].to_pylist()) == {"n"}
    elif format == "openmetrics":
        assert len(list(text_string_to_metric_families((tmp_path / "out").read_text()))) == 46
    else:
        assert len(read_csv(tmp_path / "out")) == 1


def test_odd_names_stay_text_in_every_format(tmp_path):
    nodes = [node(name, 1, "=MODEL", labels=f"l{i}") for i, name in enumerate(ODD_NAMES)]
    tasks = [task(n, f"l{i}", duration_s=60, queue=n, user=n) for i, n in enumerate(ODD_NAMES)]
    results = write_results(tmp_path, nodes, tasks, [fault("xid_13", "=1+1", 20)])
    # Readers trim the space around a cell.
    names = schedlab.Results(results).table("tasks")["task"].to_pylist()
    assert [name.strip() for name in names] == [name.strip() for name in ODD_NAMES]
    for format in FORMATS:
        export(results, format, tmp_path / format)

    guarded = [f"'{name}" if name[0] in "=@" else name for name in names]
    assert read_csv(tmp_path / "acme/GPU_UTIL.csv")[0] == ["Time", *(f"{n}-0" for n in guarded)]
    assert read_csv(tmp_path / "acme/NODE_IB_SEND.csv")[0] == ["Time", *guarded]
    (row,) = pd.read_csv(tmp_path / "fatal").itertuples()
    assert row.node == row.tasks_hit == "'=1+1"
    assert set(pq.read_table(tmp_path / "parquet")["task"].to_pylist()) == {*names, None}
    with backfilled(tmp_path / "openmetrics") as prometheus:
        for metric, labels in {
            'DCGM_FI_DEV_GPU_UTIL{pod!=""}': ("pod", "namespace", "Hostname", "instance"),
            "kube_pod_labels": ("pod", "label_task", "label_user"),
            "kube_pod_info": ("node",),
            "pf_metric_job_gpu_info": ("jobID",),
            "pf_metric_job_time": ("jobID", "queueName"),
            "pf_metric_queue_info": ("queueName",),
            "node_infiniband_state_id": ("instance",),
        }.items():
            stored = prometheus.query(f"{metric}[1d]")
            for label in labels:
                assert {series["metric"][label] for series in stored} == set(names), metric


@pytest.mark.parametrize(
    ("format", "flags", "message"),
    [
        ("acme", ["--trial", 7], "has no trial 7"),
        ("acme", ["--step", 0], "--step is 0 s"),
        ("acme", ["--step", "soon"], "--step: cannot read 'soon'"),
        ("acme", ["--step", "1ms"], "the limit is 2,500,000"),
        ("acme", ["--from", "9h"], "no sample lies between"),
        ("acme", ["--from=-5"], "--from: -5 is out of range"),
        ("acme", ["--start", "yesterday"], "--start: cannot use 'yesterday'"),
        ("acme", ["--start", "9999-12-31"], "--start: cannot use"),
        ("acme", ["--metric", "GPU_TMP"], "GPU_TEMP"),
        ("openmetrics", ["--metric", "nothing*"], "matches no metric"),
        ("fatal", ["--step", 60], "takes no --step"),
    ],
)
def test_bad_flags_are_named_and_nothing_is_written(results, tmp_path, format, flags, message):
    assert message in export(results, format, tmp_path / "out", *flags, status=2).stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("format", FORMATS)
def test_out_replaces_an_earlier_export_and_nothing_else(results, tmp_path, format):
    flags = () if format == "fatal" else ("--to", 60)
    for _ in range(2):
        export(results, format, tmp_path / "ours", *flags)
    export(results, "acme", tmp_path / "mixed", "--to", 60)
    (tmp_path / "mixed/notes.txt").write_text("mine")
    shutil.copy(results / "summary.parquet", tmp_path / "table.parquet")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    for name in "mixed", "mixed/notes.txt", "table.parquet":
        assert "is there already" in export(results, format, tmp_path / name, status=2).stderr
    assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}


def test_an_export_that_would_fill_the_disk_is_refused(results, tmp_path, monkeypatch):
    export(results, "openmetrics", tmp_path / "out")
    size = (tmp_path / "out").stat().st_size
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0.8 * size))
    assert "would take about" in export(results, "openmetrics", tmp_path / "out", status=2).stderr
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [size]
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1.2 * size))
    export(results, "openmetrics", tmp_path / "out")


def test_an_export_that_is_stopped_leaves_nothing(results, tmp_path):
    command = [sys.executable, "-m", "schedlab", "telemetry", "export", results]
    with subprocess.Popen([*command, "--step", "5ms", "--out", tmp_path / "out"]) as process:
        wait_until(lambda: any(tmp_path.rglob("*.csv")), "the export to begin")
        process.send_signal(signal.SIGTERM)
    assert process.returncode != 0
    assert not os.listdir(tmp_path)
