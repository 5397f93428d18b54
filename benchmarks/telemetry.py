"""The memory that exporting a day of 2,400 GPUs at 15 s takes, in each format."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import pyarrow.parquet as pq

from benchmarks.commands import SCHEDLAB, peak_memory, run_command, write_experiment
from benchmarks.harness import Options, require_same

NODES, GPUS, STEP_S, DAY_S = 300, 8, 15, 86400
_METRIC = b"DCGM_FI_DEV_GPU_TEMP{"


def run(options: Options) -> None:
    steps = options.scaled(DAY_S // STEP_S)
    shape = {"cpu": 12, "memory_mib": 65536, "duration_s": {"exponential": 3600}}
    pool = {"count": NODES, "cpu": 128, "memory_mib": "2Ti", "gpus": GPUS, "gpu_model": "A100"}
    experiment = {
        "cluster": {"pools": [pool]},
        "workload": {
            "mix": [shape | {"gpus": 1}, shape | {"gpus": 8}, shape | {"gpus": 8, "workers": 2}],
            "arrivals": "poisson",
            "offered_load": 2 / 3,
            "tasks": 6000,
        },
        # Faults that silence no series, so that the samples can be counted.
        "faults": {"per_1000_node_days": 50, "mix": {"xid_48": 1, "link_down": 1}},
        "telemetry": {"profile": "llm-training"},
        "policies": ["lrp"],
    }
    path = write_experiment(experiment, options)
    run_command(path)
    out = options.scratch / "export"
    # From 1 h on, when the cluster has filled.
    window = ("--from", 3600, "--to", 3600 + (steps - 1) * STEP_S)
    command = (*SCHEDLAB, "telemetry", "export", path.with_name("results"), *window)

    formats: dict[str, tuple[Path | str, Callable[[IO[bytes]], tuple[int, int]]]] = {
        "acme": (out / "acme", lambda _: _acme_samples(out / "acme")),
        "parquet": (out / "all.parquet", lambda _: _parquet_samples(out / "all.parquet")),
        "openmetrics": ("-", _printed_samples),  # too large to keep
    }
    for name, (target, count) in formats.items():
        arguments = [str(part) for part in (*command, "--format", name, "--out", target)]
        began = time.perf_counter()
        with peak_memory() as peaks, subprocess.Popen(arguments, stdout=subprocess.PIPE) as child:
            assert child.stdout
            if target != "-":
                child.stdout.read()
            samples, size = count(child.stdout)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, arguments)
        require_same("the samples of a metric written and due", samples, NODES * GPUS * steps)
        what = f"{name}, {NODES * GPUS:,} GPUs × {steps:,} samples"
        options.show(f"{what}: peak memory", peaks[child.pid], "MB", at_most=1000)
        options.show("  written", size / 1e9, "GB")
        options.show("  in", time.perf_counter() - began, "s")


def _acme_samples(folder: Path) -> tuple[int, int]:
    _, _, rows = (folder / "GPU_TEMP.csv").read_bytes().partition(b"\n")
    return rows.count(b",") - rows.count(b",,"), sum(p.stat().st_size for p in folder.iterdir())


def _parquet_samples(path: Path) -> tuple[int, int]:
    (column,) = pq.read_table(path, columns=[_METRIC[:-1].decode()]).columns
    return len(column) - column.null_count, path.stat().st_size


def _printed_samples(stream: IO[bytes]) -> tuple[int, int]:
    samples, size, tail = 0, 0, b""
    while text := stream.read(2**22):
        samples += text.count(_METRIC) + (tail + text[: len(_METRIC) - 1]).count(_METRIC)
        size, tail = size + len(text), text[1 - len(_METRIC) :]
    return samples, size
