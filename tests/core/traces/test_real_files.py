"""Public files, each beside a second reading by the standard library alone."""

import csv
import gzip
import json
import re
from datetime import datetime

import pytest

from schedlab_core.errors import InputError
from schedlab_core.traces.read import read_nodes, read_tasks, read_trace
from schedlab_core.traces.summary import describe_tasks
from tests.support.traces import column, counts, rows


def records(path, **dialect):
    with path.open() as file:
        return list(csv.DictReader(file, **dialect))


def between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


@pytest.mark.parametrize(("name", "count"), [("all", 1523), ("gpu", 1213)])
def test_openb_nodes(test_data, name, count):
    path = test_data / f"openb/openb_node_list_{name}_node.csv"
    trace = read_nodes(path)
    assert (trace.format, trace.rows_read, sum(column(trace, "gpus"))) == ("openb", count, 6212)
    assert rows(trace, "node cpu_milli memory_mib gpus gpu_model") == [
        (row["sn"], int(row["cpu_milli"]), int(row["memory_mib"]), int(row["gpu"]), row["model"])
        for row in records(path)
    ]


def test_openb_pods(test_data):
    paths = sorted(test_data.glob("openb/openb_pod_list_*.csv"))
    assert len(paths) == 17
    for path in paths:
        trace, expected = read_tasks(path), []
        for pod in records(path):
            gpus, start = int(pod["num_gpu"]), pod.get("scheduled_time")
            expected.append(
                (
                    pod["name"],
                    int(pod["cpu_milli"]),
                    int(pod["memory_mib"]),
                    int(pod["gpu_milli"]) if gpus == 1 else gpus * 1000,
                    "|".join(sorted(set(pod.get("gpu_spec", "").split("|")))),
                    float(pod["creation_time"]) if "creation_time" in pod else None,
                    float(pod["deletion_time"]) - float(start) if start else None,
                )
            )
        found = rows(trace, "task cpu_milli memory_mib gpu_milli gpu_models submit_s duration_s")
        assert found == expected, path.name
        assert sum(counts(trace.never_ran).values()) == sum(row[-1] is None for row in expected)


def test_spot(test_data):
    path = test_data / "spot2026/node_info_df.csv"
    nodes = read_nodes(path)
    assert (nodes.format, nodes.rows_read) == ("spot", 4278)
    assert rows(nodes, "node cpu_milli memory_mib gpus gpu_model") == [
        (row["node_name"], int(row["cpu_num"]) * 1000, None, int(row["gpu_capacity_num"]), model)
        for row in records(path)
        for model in [row["gpu_model"].upper()]
    ]
    tasks = read_tasks(test_data / "spot2026/job-rows.csv")
    assert rows(tasks, "task submit_s duration_s cpu_milli gpu_milli workers priority") == [
        ("239255", 0, 2764799, 20000, 1000, 1, 1),
        ("253689", 0, 15897599, 8000, 1000, 1, 1),
        ("437260", 9589663, 41060, 15000, 1000, 16, 0),
        ("437261", 9589663, 71718, 15000, 1000, 94, 0),
    ]


@pytest.mark.parametrize(
    ("name", "jobs", "processors"), [("KTH-SP2", 28481, 100), ("NASA-iPSC-1993", 18239, 128)]
)
def test_swf(test_data, name, jobs, processors):
    path = test_data / f"swf/{name}.swf.gz"
    trace = read_tasks(path)
    assert (trace.format, trace.table.num_rows, trace.processors) == ("swf", jobs, processors)
    with gzip.open(path, "rt") as file:
        lines = [[float(field) for field in line.split()] for line in file if line[0] != ";"]
    assert rows(trace, "submit_s duration_s workers estimate_s recorded_wait_s") == [
        (f[1], f[3], f[7] if f[7] > 0 else f[4], f[8] if f[8] > 0 else None, wait)
        for f in lines
        for wait in [f[2] if f[2] >= 0 else None]
    ]


@pytest.mark.parametrize(
    ("year", "read", "jobs", "running"), [(2024, 96, 29, 0), (2025, 301, 122, 32)]
)
def test_sacct(test_data, year, read, jobs, running):
    path = test_data / f"slurm/sacct-{year}.txt"
    trace = read_tasks(path)
    assert (trace.format, trace.rows_read, trace.table.num_rows) == ("sacct", read, jobs)
    assert counts(trace.skipped) == {"job step": read - jobs}
    assert sum(column(trace, "still_running")) == running
    listed = [row for row in records(path, delimiter="|") if "." not in row["JobID"]]
    assert rows(trace, "task queue user") == [(j["JobID"], j["Account"], j["User"]) for j in listed]
    found = rows(trace, "duration_s recorded_wait_s estimate_s workers cpu_milli gpu_milli")
    for job, (duration, wait, estimate, workers, cpu, gpus) in zip(listed, found, strict=True):
        if not job["AllocTRES"]:
            assert (duration, wait) == (None, None)
            continue
        given = dict(entry.split("=") for entry in job["AllocTRES"].split(","))
        assert duration == int(job["ElapsedRaw"])
        assert wait == between(job["Submit"], job["Start"])
        assert estimate == int(job["TimelimitRaw"]) * 60
        assert workers == int(given["node"])
        assert cpu == int(given["cpu"]) * 1000 // workers
        assert gpus * workers == int(given.get("gres/gpu", 0)) * 1000


def test_running_jobs_hold_most_of_the_2025_dump(test_data):
    found = describe_tasks(read_tasks(test_data / "slurm/sacct-2025.txt"))
    assert round(found["still_running"]["gpu_hours"] / found["demand"]["gpu_hours"], 2) == 0.97


def test_scontrol(test_data):
    path = test_data / "slurm/scontrol-nodes.txt"
    trace = read_nodes(path)
    assert column(trace, "node") == re.findall(r"NodeName=(\S+)", path.read_text())
    assert set(rows(trace, "cpu_milli memory_mib")) == {(80000, 386619)}
    assert rows(trace, "gpus gpu_model") == [
        (0, ""),
        (8, "RTX8000"),
        (8, "V100"),
        (8, "NOT-AN-EXISTING-GPU"),
        (0, ""),
    ]
    assert {len(labels.split("|")) for labels in column(trace, "labels")} == {8}


def test_kubernetes(test_data):
    path = test_data / "kubernetes/nodes.json"
    expected = []
    for node in json.loads(path.read_text())["items"]:
        free, labels = node["status"]["allocatable"], node["metadata"]["labels"]
        expected.append(
            (
                node["metadata"]["name"],
                int(free["cpu"][:-1]) if free["cpu"].endswith("m") else int(free["cpu"]) * 1000,
                int(free["memory"].removesuffix("Ki")) // 1024,
                int(free.get("nvidia.com/gpu", 0)),
                labels.get("nvidia.com/gpu.product", "").upper(),
            )
        )
    assert len(expected) == 4
    assert rows(read_nodes(path), "node cpu_milli memory_mib gpus gpu_model") == expected


def test_kalos(test_data):
    trace = read_tasks(test_data / "acme/kalos-rows.csv")
    assert rows(trace, "submit_s duration_s recorded_wait_s") == [(0, 8, 10), (1664, 70, 12)]
    assert set(rows(trace, "workers gpu_milli cpu_milli memory_mib")) == {
        (8, 8000, 120000, 1024000)
    }


@pytest.mark.parametrize(("name", "format"), [("seren", "acme"), ("helios", "helios")])
def test_seren_and_helios(test_data, name, format):
    path = test_data / f"acme/{name}-rows.csv"
    trace = read_tasks(path)
    assert trace.format == format
    # The reader works these out from the dates, so the file's own columns check it.
    assert rows(trace, "task duration_s recorded_wait_s gpu_milli queue") == [
        (
            j["job_id"],
            int(j["duration"]),
            int(j["queue"]),
            int(j["gpu_num"]) * 1000,
            j.get("vc", ""),
        )
        for j in records(path)
    ]


@pytest.mark.parametrize("name", ["quantiles", "dcgm-fields"])
def test_tables_of_telemetry_are_no_traces(test_data, name):
    with pytest.raises(InputError, match="is in no format that schedlab knows"):
        read_trace(test_data / f"acme/{name}.csv")
