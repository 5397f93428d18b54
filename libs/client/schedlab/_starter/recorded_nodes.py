"""The nodes that a sacct dump gives away, for when there is no node list."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.records import Ints
from schedlab_core.tables import MAX_GPUS_PER_NODE, canonical_gpu_model, split_list
from schedlab_core.traces.datasets import find_file
from schedlab_core.traces.formats.slurm_values import expand_hosts, read_tres
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.read import read_tasks
from schedlab_core.traces.shared_gpus import with_shares
from schedlab_core.traces.summary import Figures
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MILLI, NEVER

_AMOUNTS = ("cpu_milli", "memory_mib", "gpu_milli")


class Inferred(NamedTuple):
    pools: list[tuple[str, int, Figures]]
    """Each one's name, count and node."""
    how: str


@dataclass
class _Jobs:
    """Those that ran. Amounts are for each node of a job, by `_AMOUNTS`."""

    start: Ints
    end: Ints
    workers: Ints
    amounts: Ints
    partitions: list[str]
    models: list[str]
    """The GPU model that each was given."""
    hosts: list[str] | None

    def peak(self, rows: Ints, amounts: Ints) -> Ints:
        """The most that these jobs held at once. Ends come first at one instant."""
        order = np.argsort(np.concatenate([self.end[rows], self.start[rows]]), kind="stable")
        held = np.cumsum(np.concatenate([-amounts, amounts])[order], axis=0)
        return np.asarray(held.max(axis=0, initial=0))


@dataclass
class _Kind:
    """Nodes that are taken to be of one size."""

    size: Ints = field(default_factory=lambda: np.zeros(len(_AMOUNTS), np.int64))
    counts: Counter[tuple[str, ...]] = field(default_factory=Counter)
    """By their partitions."""


_Kinds = dict[tuple[str, str | None], _Kind]
"""By the stem of their names, and their GPU model: None with no GPUs, or blank if unknown."""


def infer_nodes(trace: Trace) -> Inferred:
    jobs = _jobs(trace)
    if jobs.hosts and (kinds := _by_node_list(jobs, jobs.hosts)):
        how = (
            "Its nodes are those in the jobs' NodeList, each as large as the most that a node of "
            "its name and GPU model held at once. Nodes that ran nothing are missing, and those "
            "that were never full are too small."
        )
    else:
        kinds = _by_peak(jobs)
        how = (
            "The jobs have no NodeList, so its nodes hold the largest request, and are as many "
            "as the record's busiest moment needs. Real nodes are often larger and fewer."
        )
    pools: list[tuple[str, int, Figures]] = []
    uses: Counter[str] = Counter()
    for (stem, model), kind in kinds.items():
        cpu_milli, memory_mib, gpu_milli = kind.size.tolist()
        for partitions, count in kind.counts.items():
            node = {
                "cpu_milli": max(cpu_milli, MILLI),
                "memory_mib": memory_mib or None,
                "gpus": min(math.ceil(gpu_milli / MILLI), MAX_GPUS_PER_NODE),
                "gpu_model": model,
                "labels": "|".join(partitions),
            }
            name = re.sub(r"[^a-z]", "", stem.lower()) or "node"
            uses[name] += 1
            pools.append((f"{name}{uses[name]}" if uses[name] > 1 else name, count, node))
    return Inferred(pools, how)


def _column(trace: Trace, name: str) -> pa.ChunkedArray | None:
    """Read the file again for a column that the table of tasks does not keep."""
    try:
        options = ReadOptions(queue_column=name)
        return read_tasks(find_file(trace.name), options, trace.name).table["queue"]
    except InputError:
        return None


def _jobs(trace: Trace) -> _Jobs:
    ran = trace.table["duration_us"].is_valid()
    tasks = with_shares(trace.table, None)[0].filter(ran)
    models, hosts = tasks["gpu_models"], _column(trace, "NodeList")
    if (given := _column(trace, "AllocTRES")) is not None:
        models = read_tres(given.filter(ran).combine_chunks()).models

    def numbers(name: str) -> Ints:
        return np.asarray(pc.fill_null(tasks[name], 0))

    start = numbers("submit_us") + numbers("recorded_wait_us")
    return _Jobs(
        start=start,
        end=start + np.minimum(numbers("duration_us"), NEVER),
        workers=numbers("workers"),
        amounts=np.column_stack([numbers(name) for name in _AMOUNTS]),
        partitions=[text.partition(",")[0] for text in tasks["slurm_partition"].to_pylist()],
        # A job with several does not tell which node has which.
        models=["" if "|" in text else canonical_gpu_model(text) for text in models.to_pylist()],
        hosts=None if hosts is None else hosts.filter(ran).to_pylist(),
    )


@cache
def _hosts(text: str) -> list[str]:
    try:
        return [] if text.lower() in ("none assigned", "(null)") else expand_hosts(text)
    except ValueError:  # cut short
        return []


def _by_node_list(jobs: _Jobs, lists: list[str]) -> _Kinds:
    rows_on = defaultdict(list)
    for row, text in enumerate(lists):
        for host in _hosts(text):
            rows_on[host].append(row)
    kinds: _Kinds = defaultdict(_Kind)
    for host in sorted(rows_on, key=lambda host: re.sub(r"\d+", lambda n: n[0].zfill(9), host)):
        rows = np.array(rows_on[host])
        # A job on several nodes may be spread unevenly, so its share is not added to others.
        alone = rows[jobs.workers[rows] == 1]
        size = np.maximum(jobs.peak(alone, jobs.amounts[alone]), jobs.amounts[rows].max(axis=0))
        model = _commonest(jobs.models[row] for row in rows) if size[-1] else None
        if len(counts := _gpus_by_model(jobs, alone)) > 1:
            model = "|".join(f"{name}:{count}" for name, count in counts.items())
            size[-1] = sum(counts.values()) * MILLI
        kind = kinds[re.sub(r"\d+$", "", host), model]
        kind.size = np.maximum(kind.size, size)
        kind.counts[_partitions(jobs, rows)] += 1
    return kinds


def _gpus_by_model(jobs: _Jobs, rows: Ints) -> dict[str, int]:
    models = np.array([jobs.models[row] for row in rows])
    having = {model: rows[models == model] for model in sorted(set(models.tolist()) - {""})}
    peaks = {model: jobs.peak(its, jobs.amounts[its])[-1] for model, its in having.items()}
    return {model: max(math.ceil(peak / MILLI), 1) for model, peak in peaks.items()}


def _by_peak(jobs: _Jobs) -> _Kinds:
    """A kind for each GPU model, and one for the partitions that ran no job with a GPU."""
    has_gpus = jobs.amounts[:, -1] > 0
    seen = defaultdict(list)
    for row in np.flatnonzero(has_gpus).tolist():
        seen[jobs.partitions[row]].append(jobs.models[row])
    usual = {partition: _commonest(models) for partition, models in seen.items()}
    rows_of = defaultdict(list)
    for row, partition in enumerate(jobs.partitions):
        stem = "gpu" if partition in usual else "cpu"
        rows_of[stem, jobs.models[row] or usual.get(partition, "")].append(row)
    kinds: _Kinds = {}
    for key, listed in rows_of.items():
        rows = np.array(listed)
        size = jobs.amounts[rows].max(axis=0)
        size[-1] = math.ceil(size[-1] / MILLI) * MILLI
        peak = jobs.peak(rows, jobs.amounts[rows] * jobs.workers[rows, None])
        count = max(math.ceil((peak / np.maximum(size, 1)).max()), int(jobs.workers[rows].max()))
        kinds[key] = _Kind(size, Counter({_partitions(jobs, rows): count}))
    return kinds


def _partitions(jobs: _Jobs, rows: Ints) -> tuple[str, ...]:
    return split_list("|".join({jobs.partitions[row] for row in rows}))


def _commonest(models: Iterable[str]) -> str:
    counts = Counter(filter(None, models))
    return max(counts, key=counts.__getitem__, default="")
