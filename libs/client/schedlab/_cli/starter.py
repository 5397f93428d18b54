"""The experiment that `schedlab init --nodes --tasks` writes for a user's own files."""

import json
import math
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.plurals import counted
from schedlab_core.tables import MAX_GPUS_PER_NODE, node_table, split_list
from schedlab_core.traces import summary
from schedlab_core.traces.datasets import find_file
from schedlab_core.traces.matching import distinct_items, match
from schedlab_core.traces.raw_table import as_floats
from schedlab_core.traces.read import read_trace
from schedlab_core.traces.record_checks import is_from_slurm
from schedlab_core.traces.shared_gpus import with_shares
from schedlab_core.traces.trace import Kind, Trace
from schedlab_core.traces.window import replayed
from schedlab_core.units import MICROS, MILLI

_BATCH_FORMATS = ("swf", "acme", "helios")
_GUESSED_LOAD = 0.8
_IDLE_LOAD = 0.1
_MOST_JITTER_S = 60


def starter_experiment(nodes: Path | None, tasks: Path, folder: Path) -> str:
    """`folder` is where the experiment will be saved, which its paths start from."""
    trace, listed = _read(tasks, "tasks"), nodes and _read(nodes, "nodes")
    rows, _ = with_shares(summary.usable(replayed(trace)), listed and listed.table)
    if listed:
        matched = match(listed.table, rows, listed.table)
        cluster, lines = listed.table, list(_listed_cluster(listed, matched.tasks, folder))
    else:
        cluster, lines = _guessed_cluster(trace, rows)
    load = max(filter(None, summary.offered_load(cluster, rows).values()), default=0)
    arrivals = _arrivals(trace, rows, cluster, load)
    return "\n".join(
        [
            f"name: {_scalar(tasks.name.partition('.')[0].strip() or 'experiment')}",
            "",
            "cluster:",
            *lines,
            "",
            "workload:",
            _file_line(trace, folder),
            *_workload(trace, rows, arrivals, load),
            "",
            *_scheduling(trace, arrivals),
            "",
            *_comparison(cluster, "more" if nodes else None),
            "",
        ]
    )


def _read(path: Path, kind: Kind) -> Trace:
    try:
        return read_trace(find_file(str(path)), name=str(path), kind=kind)
    except InputError as error:
        if " (--" not in str(error):
            raise
        raise InputError(
            f"{error}\nThe flag is one of `schedlab inspect`: with --out, it writes a clean "
            "copy of the file to start from."
        ) from None


def _scalar(text: str) -> str:
    """As YAML, in quotes unless it can only be read as text."""
    is_plain = re.fullmatch(r"(?!(?:true|false|null|inf|nan)$)[a-z][\w./=-]*", text, re.I | re.A)
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _file_line(trace: Trace, folder: Path) -> str:
    path = Path(trace.name)
    if path.exists() and not path.is_absolute():  # else it is a fetched file's name, or stays put
        path = Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))
    count = counted(trace.table.num_rows, trace.kind.removesuffix("s"))
    return f"  file: {_scalar(path.as_posix())}  # {count}, format {trace.format}"


def _pool(name: str, count: int, node: summary.Figures, labels: tuple[str, ...] = ()) -> list[str]:
    values = {
        "count": count,
        "cpu": f"{node['cpu_milli'] / MILLI:.12g}",
        "memory_mib": node["memory_mib"],
        "gpus": node["gpus"] or None,
        "gpu_model": _scalar(node["gpu_model"]) if node["gpus"] and node["gpu_model"] else None,
        "labels": f"[{', '.join(map(_scalar, labels))}]" if labels else None,
    }
    stated = (f"      {key}: {value}" for key, value in values.items() if value is not None)
    return [f"    - name: {name}", *stated]


def _listed_cluster(listed: Trace, tasks: pa.Table, folder: Path) -> Iterator[str]:
    nodes = listed.table
    if pc.max(nodes["gpus"]).as_py():
        nodes = nodes.filter(pc.greater(nodes["gpus"], 0))
    shape = ["cpu_milli", "memory_mib", "gpus", "gpu_model", "labels"]
    shapes = nodes.group_by(shape, use_threads=False).aggregate([([], "count_all")])
    commonest = max(shapes.to_pylist(), key=lambda row: row["count_all"])
    wanted = distinct_items(tasks["labels"])
    labels = tuple(label for label in split_list(commonest["labels"]) if label in wanted)
    yield _file_line(listed, folder)
    kind = "GPU node" if commonest["gpus"] else "node"
    yield f"  pools:  # nodes to add to the file's; this is its commonest {kind}"
    yield from _pool("more", 0, commonest, labels)


def _guessed_cluster(trace: Trace, tasks: pa.Table) -> tuple[pa.Table, list[str]]:
    if trace.processors:
        machine = node_table(node=["machine"], cpu_milli=[trace.processors * MILLI])
        remark = "  pools:  # the log's own machine; one node gives the same times as many"
        return machine, [remark, *_pool("machine", 1, machine.to_pylist()[0])]
    models = distinct_items(tasks["gpu_models"])
    if len(models) > 1:
        raise InputError(
            f"{trace.name}: its tasks ask for {len(models)} GPU models, so no one kind of node "
            "suits them; give the node list with --nodes"
        )
    largest = {key: pc.max(tasks[key]).as_py() for key in ("cpu_milli", "memory_mib", "gpu_milli")}
    node = node_table(
        node=["guess"],
        cpu_milli=[max(largest["cpu_milli"], MILLI)],
        memory_mib=[largest["memory_mib"] or None],
        gpus=[min(math.ceil(largest["gpu_milli"] / MILLI), MAX_GPUS_PER_NODE)],
        gpu_model=models or [""],
    )
    load = max(filter(None, summary.offered_load(node, tasks).values()), default=0)
    needed = min(math.ceil(load / _GUESSED_LOAD), pc.sum(tasks["workers"]).as_py())
    count = min(max(needed, pc.max(tasks["workers"]).as_py()), 100_000)
    labels = tuple(distinct_items(tasks["labels"]))
    return node.take(np.zeros(count, np.int64)), [
        "  # A GUESS, as no node list was given: nodes that hold the largest request, and enough",
        f"  # of them for the largest task and for a load of {_GUESSED_LOAD:.0%}. Put in your own.",
        "  pools:",
        *_pool("guess", count, node.to_pylist()[0], labels),
    ]


def _arrivals(trace: Trace, tasks: pa.Table, nodes: pa.Table, load: float) -> str:
    timed = not tasks["submit_us"].null_count and not tasks["duration_us"].null_count
    has_gpus = pc.max(nodes["gpus"]).as_py() and pc.max(tasks["gpu_milli"]).as_py()
    # Alibaba's lists sample a cluster's tasks: replayed on all its nodes, none of them waits.
    if has_gpus and (not timed or (trace.format == "openb" and load < _IDLE_LOAD)):
        return "fill"
    return "replay" if timed else "burst"


def _workload(trace: Trace, tasks: pa.Table, arrivals: str, load: float) -> Iterator[str]:
    loaded = f"  # Replayed, it asks for {summary.as_percent(load)} of the busiest resource"
    if arrivals != "replay":
        yield f"{loaded}, too little to compare by." if load else "  # It has no times to replay."
    if arrivals == "fill":
        yield "  arrivals: fill  # offer tasks that never end, to see how many GPUs get used"
        yield "  demand: 1.3  # until they ask for 130% of the cluster's GPUs"
        return
    if arrivals == "burst":
        yield "  arrivals: burst  # draw short tasks with its requests"
        yield f"  tasks: {tasks.num_rows}"
        return
    submit = as_floats(tasks["submit_us"]) / MICROS
    # No more than the usual gap between submissions, so that the trace keeps its shape.
    jitter = min(_MOST_JITTER_S, float(np.ptp(submit)) / len(submit))
    if load:
        yield f"{loaded}."
    yield "  arrivals: replay"
    yield f"  jitter_s: {jitter:.2g}  # each seed moves submissions by up to this, to expose chance"
    yield "  # load: 1.5  # the same tasks, arriving 1.5 times as fast"
    middle = float(np.median(submit)) + trace.complete_from_us / MICROS
    start = f"from_s: {middle:.0f}"
    if trace.origin:
        start = f"from_date: {trace.origin + timedelta(seconds=middle):%Y-%m-%d}"
    yield f"  # window: {{{start}}}  # a stretch; tasks alive at its start are carried in"
    if trace.format == "sacct":
        yield "  # queue_column: User  # by default each Account is a queue"


def _scheduling(trace: Trace, arrivals: str) -> Iterator[str]:
    yield "scheduling:"
    if arrivals == "fill":
        yield "  when_full: reject"
    elif trace.format == "spot":
        yield "  order: priority  # HP tasks go before Spot tasks,"
        yield "  preemption: priority  # and may evict them"
    else:
        yield "  order: fifo  # or sjf, priority, fair"
        if trace.format in _BATCH_FORMATS or is_from_slurm(trace):
            yield "  backfill: easy  # tasks may pass the first in line if they do not delay it"
        else:
            yield "  backfill: greedy  # any task that fits may start; or easy, none"


def _comparison(nodes: pa.Table, pool: str | None) -> Iterator[str]:
    if nodes.num_rows == 1:
        yield "policies: [best-fit]  # with one node, a policy has nothing to choose"
    else:
        policies = "best-fit, lrp" + (", fgd, least-waste" if pc.max(nodes["gpus"]).as_py() else "")
        yield f"policies: [{policies}]  # `schedlab policies` lists them all"
    yield "seeds: 5"
    yield ""
    if pool:
        yield "# What if? Each scenario is compared with the first."
        yield "# scenarios:"
        yield "#   today: {}"
        yield f"#   four-more: {{cluster.pools.{pool}.count: 4}}"
    else:
        mark = "" if nodes.num_rows == 1 else "# "
        yield f"{mark}scenarios:  # each is compared with the first"
        yield f"{mark}  as-above: {{}}"
        yield f"{mark}  no-backfill: {{scheduling.backfill: none}}"
        yield f"{mark}  shortest-first: {{scheduling.order: sjf}}"
