"""Reading large traces, beside PyArrow's bare read of the same file."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from benchmarks.harness import Options, least_time, least_wall_time, require_same
from schedlab_core.traces.read import read_tasks

ROWS = 1_000_000
_START = np.datetime64("2025-01-01T00:00:00")
_PEAK_GROWTH = """
import re, sys
from schedlab_core.traces.read import read_tasks
def peak_kib():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak_kib()
read_tasks(sys.argv[1])
print(peak_kib() - before)
"""


class _Jobs:
    """A year of random jobs, which each writer spells in its own format."""

    def __init__(self, count: int) -> None:
        self._random = random = np.random.default_rng(1)
        self.ids = np.arange(count) + 1_000_000
        self.submit = np.sort(random.integers(365 * 86400, size=count))
        self.wait = random.exponential(1800, count).astype(int)
        self.duration = random.lognormal(7, 2, count).clip(1, 14 * 86400).astype(int)
        self.gpus = random.choice([0, 1, 2, 4, 8], count)
        self.cores = random.integers(1, 65, count)
        self.gib = random.integers(1, 513, count)
        self.team = _text("team", random.integers(40, size=count))
        self.user = _text("user", random.integers(2000, size=count))
        self.ran = random.random(count) > 0.05

    def pick(self, *choices: object) -> pa.Array:
        return pa.array(choices).take(self._random.integers(len(choices), size=len(self.ids)))


def _text(*parts: Any) -> pa.Array:
    texts = [part if isinstance(part, str) else pa.array(part).cast("string") for part in parts]
    return pc.binary_join_element_wise(*texts, "")


def _write(path: Path, separator: str, columns: dict[str, Any]) -> None:
    cells = [pc.fill_null(pa.array(values).cast("string"), "") for values in columns.values()]
    lines = pc.binary_join_element_wise(*cells, separator).to_pylist()
    path.write_text("\n".join([separator.join(columns), *lines, ""]))


def write_own(path: Path, rows: int) -> None:
    jobs = _Jobs(rows)
    columns = {
        "task": _text("task-", jobs.ids),
        "submit_s": jobs.submit,
        "duration_s": jobs.duration + 0.25,
        "cpu": jobs.cores,
        "memory_mib": jobs.gib * 1024,
        "gpus": jobs.pick(0, 0.25, 0.5, 1, 2, 8),
        "gpu_models": jobs.pick("", "", "A100", "T4|V100"),
        "workers": jobs.pick(1, 1, 1, 4),
        "queue": jobs.team,
        "user": jobs.user,
    }
    _write(path, ",", columns)


def write_openb(path: Path, rows: int) -> None:
    jobs = _Jobs(rows)
    columns = {
        "name": _text("openb-pod-", jobs.ids),
        "cpu_milli": jobs.cores * 1000,
        "memory_mib": jobs.gib * 1024,
        "num_gpu": jobs.gpus,
        "gpu_milli": pc.if_else(
            jobs.gpus == 1, jobs.pick(250, 460, 1000), jobs.gpus.clip(0, 1) * 1000
        ),
        "gpu_spec": jobs.pick("", "", "T4", "V100M16|V100M32"),
        "qos": jobs.pick("LS", "BE"),
        "pod_phase": pc.if_else(jobs.ran, "Running", "Pending"),
        "creation_time": jobs.submit,
        "deletion_time": jobs.submit + jobs.wait + jobs.duration,
        "scheduled_time": pa.array(jobs.submit + jobs.wait, mask=~jobs.ran),
    }
    _write(path, ",", columns)


def _sacct_columns(count: int) -> dict[str, Any]:
    jobs = _Jobs(count)

    def date(seconds: Any) -> pa.Array:
        return pc.replace_substring(pa.array(_START + seconds).cast("string"), " ", "T")

    def tres(gpus: pa.Array) -> pa.Array:
        gpus = pc.if_else(jobs.gpus > 0, gpus, "")
        return _text(
            "billing=", jobs.cores, ",cpu=", jobs.cores, gpus, ",mem=", jobs.gib, "G,node=1"
        )

    start = jobs.submit + jobs.wait
    given = tres(_text(",gres/gpu:a100=", jobs.gpus, ",gres/gpu=", jobs.gpus))
    return {
        "JobID": _text(jobs.ids),
        "User": jobs.user,
        "Account": jobs.team,
        "Partition": pc.if_else(jobs.gpus > 0, "gpu", "cpu"),
        "State": pc.if_else(jobs.ran, jobs.pick("COMPLETED", "FAILED"), "CANCELLED by 1234"),
        "Submit": date(jobs.submit),
        "Eligible": date(jobs.submit),
        "Start": pc.if_else(jobs.ran, date(start), "None"),
        "End": date(start + jobs.duration),
        "ElapsedRaw": jobs.duration * jobs.ran,
        "TimelimitRaw": jobs.pick("60", "1440", "20160", "UNLIMITED"),
        "Priority": jobs.wait + 1000,
        "ReqTRES": tres(_text(",gres/gpu=", jobs.gpus)),
        "AllocTRES": pc.if_else(jobs.ran, given, ""),
    }


def write_sacct(path: Path, rows: int) -> None:
    """As docs/slurm-export.md exports it: a row a job."""
    _write(path, "|", _sacct_columns(rows))


def write_sacct_with_steps(path: Path, rows: int) -> None:
    """Each job has a name and two steps."""
    jobs = np.arange(rows) // 3
    columns = {
        key: pa.array(values).take(jobs) for key, values in _sacct_columns(rows // 3 + 1).items()
    }
    steps = np.arange(rows) % 3
    columns["JobID"] = _text(columns["JobID"], pa.array(["", ".batch", ".extern"]).take(steps))
    columns["JobName"] = pa.array(["train", "batch", "extern"]).take(steps)
    _write(path, "|", columns)


def run(options: Options) -> None:
    rows = options.scaled(ROWS, least=1000)
    for title, write, separator, target in (
        ("our own CSV", write_own, ",", 3),
        ("openb's CSV", write_openb, ",", 3),
        ("sacct, a row a job", write_sacct, "|", 10),
        ("sacct with steps and names", write_sacct_with_steps, "|", 10),
    ):
        _compare(options, title, write, separator, target, rows)


def _compare(
    options: Options,
    title: str,
    write: Callable[[Path, int], None],
    separator: str,
    target: float,
    rows: int,
) -> None:
    large, small = options.scratch / "large.txt", options.scratch / "small.txt"
    write(large, rows)
    write(small, rows // 4)

    def bare() -> int:
        parsing = arrow_csv.ParseOptions(delimiter=separator)
        return int(arrow_csv.read_csv(large, parse_options=parsing).num_rows)

    def ours(path: Path = large) -> int:
        return read_tasks(path).rows_read

    (bare_cpu, bare_rows), (our_cpu, our_rows) = least_time(bare, 5), least_time(ours, 5)
    require_same("the rows read", our_rows, bare_rows)
    options.show(f"{title}: {rows:,} rows, {large.stat().st_size / 1e6:.0f} MB", our_cpu, "CPU s")
    options.show("CPU time, over PyArrow's bare read", our_cpu / bare_cpu, "×", at_most=target)
    wall = least_wall_time(ours, 5)[0] / least_wall_time(bare, 5)[0]
    options.show("wall time, over PyArrow's on all cores", wall, "×", at_most=target)
    growth = our_cpu / least_time(lambda: ours(small), 5)[0]
    options.show("CPU time, over that of a quarter of the rows", growth, "×", at_most=5)
    if sys.platform == "linux":
        peak = _peak_mib(large)
        options.show("peak memory", peak, "MiB")
        options.show(
            "peak memory, over that of a quarter of the rows",
            peak / _peak_mib(small),
            "×",
            at_most=5,
        )


def _peak_mib(path: Path) -> float:
    command = [sys.executable, "-c", _PEAK_GROWTH, str(path)]
    return int(subprocess.run(command, check=True, capture_output=True, text=True).stdout) / 1024
