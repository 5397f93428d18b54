"""What a loop of runs gains from the files and processes that `schedlab.run` keeps."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

import schedlab
from benchmarks.commands import call
from benchmarks.harness import Options, require_same
from schedlab._api.run import _local_runner

RUNS = 20
PLUGIN = Path(__file__).parents[1] / "examples/policies/my_lrp.py"


def write_trace(path: Path, tasks: int) -> Path:
    """A task a minute, which keeps about 100 GPUs busy."""
    random = np.random.default_rng(0)
    columns = {
        "task": [f"job{number}" for number in range(tasks)],
        "submit_s": np.sort(random.integers(0, tasks * 60, tasks)),
        "duration_s": random.integers(60, 7200, tasks),
        "cpu": random.integers(1, 16, tasks),
        "memory_mib": random.integers(1, 64, tasks) * 1024,
        "gpus": random.choice([0, 1, 2, 4], tasks),
    }
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path


def run(options: Options) -> None:
    rows = options.scaled(500_000, least=2000)
    trace = write_trace(options.scratch / "tasks.csv", rows)
    for policy in ("lrp", "my_lrp"):
        # Each in an interpreter of its own: one that has started gRPC would not fork.
        command = (sys.executable, "-m", "benchmarks.sequence", trace, policy)
        afresh, kept = (json.loads(call(*command, how)) for how in ("afresh", "kept"))
        require_same("digests", afresh["digests"], kept["digests"])
        what = "a plugin's file" if policy == "my_lrp" else "a built-in policy"
        options.show(f"{RUNS} runs of a day of {rows:,} rows, {what}", kept["wall_s"], "s")
        options.show("  with nothing kept ÷ that", afresh["wall_s"] / kept["wall_s"], "×")
        options.show("  the same in CPU time", afresh["cpu_s"] / kept["cpu_s"], "×")


def _sequence(trace: str, policy: str, keeps: bool) -> dict[str, object]:
    def one(nodes: int) -> list[str]:
        experiment = {
            "cluster": {"pools": [{"count": nodes, "cpu": 64, "memory_mib": "512Gi", "gpus": 8}]},
            "workload": {"file": trace, "window": {"to_s": "1d"}},
            "policies": [policy, "best-fit"],
        }
        results = schedlab.run(experiment, jobs=2, plugins=[PLUGIN] * (policy == "my_lrp"))
        if not keeps:
            _local_runner().close()
        return list(results.summary["digest"].to_pylist())

    def cpu_s() -> float:
        _local_runner().close()  # a process's time is counted once it has ended
        return float(sum(psutil.Process().cpu_times()[:4]))

    one(10)  # imports and kernels
    cpu_before, began = cpu_s(), time.perf_counter()
    digests = [one(10 + more) for more in range(RUNS)]
    wall_s = time.perf_counter() - began
    return {"digests": digests, "wall_s": wall_s, "cpu_s": cpu_s() - cpu_before}


if __name__ == "__main__":
    print(json.dumps(_sequence(sys.argv[1], sys.argv[2], sys.argv[3] == "kept")))
