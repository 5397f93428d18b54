"""The section `cluster`: a node list with a pool to add to it, or a stand-in for a missing list."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab._starter import training
from schedlab._starter.exports import Exports
from schedlab._starter.lines import comment, file_line, flow_list, scalar
from schedlab._starter.recorded_nodes import infer_nodes
from schedlab_core.errors import InputError
from schedlab_core.tables import MAX_GPUS_PER_NODE, node_table, split_list
from schedlab_core.traces import summary
from schedlab_core.traces.matching import distinct_items
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MILLI

MORE = "more"
_GUESSED_LOAD = 0.8
_SHAPE = (
    *("cpu_milli", "memory_mib", "gpus", "gpu_model", "labels"),
    *("weight", "features", "gres_shard", "gres_mps", "hourly_cost"),
)


class Guess(NamedTuple):
    nodes: pa.Table
    lines: list[str]
    note: str = ""


def listed_cluster(listed: Trace, more: summary.Figures, folder: Path) -> list[str]:
    kind = "GPU node" if more["gpus"] else "node"
    return [
        file_line(listed, folder),
        f"  pools:  # nodes to add to the file's; this is its commonest {kind}",
        *pool_lines(MORE, 0, more),
    ]


def commonest_node(nodes: pa.Table) -> summary.Figures:
    """The commonest size of node; among those with GPUs, if any has them."""
    if pc.max(nodes["gpus"]).as_py():
        nodes = nodes.filter(pc.greater(nodes["gpus"], 0))
    shapes = nodes.group_by(list(_SHAPE), use_threads=False).aggregate([([], "count_all")])
    commonest: summary.Figures = max(shapes.to_pylist(), key=lambda row: row["count_all"])
    return commonest


def with_labels_in_use(node: summary.Figures, tasks: pa.Table) -> summary.Figures:
    wanted = distinct_items(tasks["labels"])
    return node | {
        "labels": "|".join(each for each in split_list(node["labels"]) if each in wanted)
    }


def pool_lines(name: str, count: int, node: summary.Figures) -> Iterator[str]:
    def listed(key: str) -> str | None:
        return flow_list(split_list(node[key])) if node.get(key) else None

    values = {
        "count": count,
        "cpu": f"{node['cpu_milli'] / MILLI:.12g}",
        "memory_mib": node["memory_mib"],
        "gpus": node["gpus"] or None,
        "gpu_model": scalar(node["gpu_model"]) if node["gpus"] and node["gpu_model"] else None,
        "gres_shard": node.get("gres_shard"),
        "gres_mps": node.get("gres_mps"),
        "labels": listed("labels"),
        "features": listed("features"),
        "weight": node.get("weight"),
        "hourly_cost": node.get("hourly_cost") or None,
    }
    yield f"    - name: {scalar(name)}"
    yield from (f"      {key}: {value}" for key, value in values.items() if value is not None)


def recorded_cluster(trace: Trace) -> Guess:
    """Guess the cluster from a sacct dump that came with no node list."""
    pools, how = infer_nodes(trace)
    rows = [node for _, count, node in pools for _ in range(count)]
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    note = f"There is no node list, so the cluster is A GUESS. {how}"
    lines = [*comment(note, "  "), "  pools:"]
    for pool in pools:
        lines += pool_lines(*pool)
    return Guess(node_table(node=[""] * len(rows), **columns), lines, note)


def guessed_cluster(exports: Exports, tasks: pa.Table) -> Guess:
    trace, speeds = exports.tasks, exports.speeds
    if trace.processors:
        machine = node_table(node=["machine"], cpu_milli=[trace.processors * MILLI])
        remark = "  pools:  # the log's own machine; one node gives the same times as many"
        return Guess(machine, [remark, *pool_lines("machine", 1, machine.to_pylist()[0])])
    models = distinct_items(tasks["gpu_models"])
    if len(models) > 1:
        raise InputError(
            f"{trace.name}: its tasks ask for {len(models)} GPU models, so no one kind of node "
            "suits them; give the node list with --nodes"
        )
    if speeds and not models:  # a GPU of no model may have no rates
        models = [training.best_model(speeds, tasks)]
    largest = {key: pc.max(tasks[key]).as_py() for key in ("cpu_milli", "memory_mib", "gpu_milli")}
    gpus, each = min(math.ceil(largest["gpu_milli"] / MILLI), MAX_GPUS_PER_NODE), 1
    if gpus and training.is_training(exports) and not pc.any(tasks["spread"]).as_py():
        # With a node for each worker, every gang would be spread as far as it can be.
        each = max(min(training.gpus_a_node(speeds), MAX_GPUS_PER_NODE) // gpus, 1)
    node = node_table(
        node=["guess"],
        cpu_milli=[max(largest["cpu_milli"], MILLI) * each],
        memory_mib=[largest["memory_mib"] * each or None],
        gpus=[gpus * each],
        gpu_model=models or [""],
        labels=["|".join(distinct_items(tasks["labels"]))],
    )
    load = max(filter(None, summary.offered_load(node, tasks).values()), default=0)
    needed = min(math.ceil(load / _GUESSED_LOAD), pc.sum(tasks["workers"]).as_py())
    count = min(max(needed, math.ceil(pc.max(tasks["workers"]).as_py() / each)), 100_000)
    lines = [
        "  # A GUESS, as no node list was given: nodes that hold the largest request, and enough",
        f"  # of them for the largest task and for a load of {_GUESSED_LOAD:.0%}. Put in your own.",
        "  pools:",
        *pool_lines("guess", count, node.to_pylist()[0]),
    ]
    return Guess(node.take(np.zeros(count, np.int64)), lines)
