"""How each column that a trial's tables have gained is worked out from an earlier release's."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import Floats, Ints
from schedlab_core.results.fairness import fairness, mean_present, room_for
from schedlab_core.tables import split_list
from schedlab_core.units import MICROS, MILLI

Read = Callable[[str, Sequence[str]], pa.Table]
"""Some columns of one of a trial's tables, by their names."""


def _waits(read: Read) -> pa.Array:
    """A task's time in the trial, less its time on nodes."""
    tasks = read("tasks", ["state", "submit_s"])
    attempts = read("placements", ["task_row", "worker", "start_s", "end_s"])
    attempts = attempts.filter(pc.equal(attempts["worker"], 0))
    task, ends = attempts["task_row"].to_numpy(), _micros(attempts["end_s"])
    left = np.full(len(tasks), np.nan)
    np.fmax.at(left, task, ends)
    pending = pc.equal(tasks["state"], "pending").to_numpy()
    left[pending] = _micros(read("timeline", ["time_s"])["time_s"])[-1]
    held = np.bincount(task, ends - _micros(attempts["start_s"]), len(tasks))
    waits = (left - _micros(tasks["submit_s"]) - held) / MICROS
    return pa.array(waits, mask=~(waits >= 0))


def _micros(seconds: pa.ChunkedArray) -> Any:
    """Whole numbers, so that sums and differences are exact. Null is NaN."""
    return np.rint(seconds.to_numpy() * MICROS)


def _fairness(read: Read) -> pa.Array:
    """Tasks had one size. No table has `transmit_s`, so the first start-up that was paid counts."""
    tasks = read("tasks", ["state", "submit_s", "duration_s"])
    attempts = read("placements", ["task_row", "attempt", "end_s", "startup_s", "gpu_share"])
    task, states = attempts["task_row"].to_numpy(), tasks["state"].to_numpy()
    submit = _micros(tasks["submit_s"]).astype(np.int64)
    leave, start_up, held = submit.copy(), np.zeros(len(tasks), np.int64), np.zeros(len(tasks))
    np.maximum.at(leave, task, _micros(attempts["end_s"]).astype(np.int64))
    leave[states == "pending"] = np.maximum(submit[states == "pending"], leave.max(initial=0))
    is_first = attempts["attempt"].to_numpy() == 0
    start_up[task[is_first]] = _micros(attempts["startup_s"])[is_first]
    np.maximum.at(held, task, attempts["gpu_share"].to_numpy())
    speed = _speed_on_share(read, held, mean_present(submit, leave))
    ratios = fairness(leave - submit, _micros(tasks["duration_s"]), start_up, speed)
    return pa.array(ratios, mask=states != "completed")


def _speed_on_share(read: Read, held: Floats, present: Floats) -> Floats:
    """`held` is each task's share of a device, which `gpu_sharing` may have rounded up."""
    tasks = read("tasks", ["workers", "cpu", "memory_mib", "gpus", "gpu_models"])
    columns = ["cpu", "reserved_cpu", "memory_mib", "reserved_memory_mib", "gpus", "gpu_model"]
    nodes = read("nodes", columns)
    cpu = _milli(nodes["cpu"].to_numpy() - nodes["reserved_cpu"].to_numpy()).sum()
    memory = pc.sum(
        pc.subtract(nodes["memory_mib"], nodes["reserved_memory_mib"]), skip_nulls=False
    )
    by_model: Counter[str] = Counter()
    for model, count in zip(*nodes.select(["gpu_model", "gpus"]).to_pydict().values(), strict=True):
        by_model[model] += count
    lists = tasks["gpu_models"].combine_chunks().dictionary_encode()
    accepted = [
        sum(by_model[model] for model in split_list(text) or list(by_model))
        for text in lists.dictionary.to_pylist()
    ]
    gpus = np.array(accepted, float)[lists.indices.to_numpy()] * MILLI
    workers = tasks["workers"].to_numpy()
    resources = [
        (float(cpu), _milli(tasks["cpu"].to_numpy())),
        (memory.as_py() or np.inf, tasks["memory_mib"].to_numpy()),
        (gpus, _milli(np.maximum(tasks["gpus"].to_numpy(), held))),
    ]
    speed: Floats = np.minimum(workers, room_for(workers, resources) / present) / workers
    return speed


def _milli(amounts: Floats) -> Ints:
    return np.rint(amounts * MILLI).astype(np.int64)


def _all(table: str, value: float | str) -> Callable[[Read], pa.Array]:
    return lambda read: pa.repeat(value, len(read(table, ["trial"])))


RULES: dict[tuple[str, str], Callable[[Read], pa.Array]] = {
    ("tasks", "wait_s"): _waits,
    ("tasks", "kind"): _all("tasks", ""),
    ("tasks", "suspended_s"): _all("tasks", 0.0),  # nothing was suspended
    **{("tasks", name): _all("tasks", 0) for name in ("suspensions", "moves", "resizes")},
    ("tasks", "finish_time_fairness"): _fairness,
    ("placements", "segment"): _all("placements", 0),
    ("placements", "ineligible_s"): _all("placements", 0.0),  # a waiting task was always eligible
    ("placements", "worker_count"): _all("placements", 1),  # each worker had a row
    ("nodes", "hourly_cost"): _all("nodes", 0.0),  # an idle node cost nothing
}
