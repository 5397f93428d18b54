"""What the count needs to know of a trial's nodes and tasks, whatever its seed."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.cluster import Cluster
from schedlab_core.experiment.edge import ACCELERATORS, LABEL_PAIRS
from schedlab_core.experiment.shapes import Shapes, integers
from schedlab_core.gpu_layouts import mixed_counts
from schedlab_core.model.rows import most_rows
from schedlab_core.records import UNLIMITED, Floats, Ints
from schedlab_core.tables import MAX_GPUS_PER_NODE, SHARED_GRES, further_columns, split_list
from schedlab_core.task_columns import SLURM_COLUMNS, TASK_COLUMNS
from schedlab_core.traces.slurm_columns import values as slurm_values
from schedlab_core.units import MILLI

_NUMBER = 12
"""What numbering adds to a name at most, as in `-copy1999999`."""
_TASK_TEXTS = tuple(column.name for column in TASK_COLUMNS if column.is_text)
_DEVIATIONS = 4


class Amount(NamedTuple):
    """Of one task, over the kinds of task that a trial draws from."""

    mean: float
    variance: float
    most: float

    def total(self, tasks: int, *, drawn: bool) -> float:
        """Where tasks are drawn, a sum that hardly any seed exceeds."""
        margin = _DEVIATIONS * math.sqrt(tasks * self.variance) + self.most if drawn else 0
        return min(tasks * self.mean + margin, tasks * self.most)


class NodeFacts(NamedTuple):
    """Counts of distinct values are upper bounds."""

    longest_name: int
    text: float
    """The bytes of a node's names and labels, on average."""
    longest_text: int
    """Of a name, a zone or a GPU model."""
    gpus: int
    """Of the widest node."""
    models: int
    model_text: int
    """The bytes of all GPU models' names."""
    zones: int
    label_sets: int
    is_mixed: bool = False
    """Whether any node has GPUs of several models."""


class TaskFacts(NamedTuple):
    """Counts of distinct values are upper bounds."""

    kinds: int
    text: Amount
    gpus: int
    """The most that a worker asks for."""
    queues: int
    images: int
    data_zones: int
    labels: int
    label_sets: int
    partition_text: int
    """The bytes of all partitions' names, which a node with no labels is given."""
    model_sets: int
    gpu_cpus: int
    """The amounts of CPU that are asked for beside a GPU."""
    shares: int
    columns: int
    """Those that plugins are given."""
    column_texts: tuple[tuple[int, int], ...]
    """For each of them that is text: its distinct values, and their bytes."""


class SlurmFacts(NamedTuple):
    """What matters to the scheduler `slurm` alone. Counts are upper bounds."""

    columns: int
    text: Amount
    """The bytes in those columns."""
    users: int
    """The ways in which jobs combine a user, an account, a QOS and partitions."""
    node_sets: int
    spare_workers: Amount
    exclusive_workers: Amount


class WorkerFacts(NamedTuple):
    workers: Amount
    placements: Amount
    """At most, in one segment."""
    gpus: Amount
    name_text: Amount


def listed_facts(nodes: pa.Table) -> NodeFacts:
    texts = ("node", "zone", "gpu_model", "labels", "features")
    lengths = {name: _lengths(nodes, name) for name in texts}
    models = _distinct(nodes, "gpu_model")
    of_mixed = sum(len(mixed_counts(text)) for text in models.to_pylist())
    return NodeFacts(
        longest_name=int(lengths["node"].max()),
        text=float(sum(each.mean() for each in lengths.values())),
        longest_text=int(max(lengths[name].max() for name in ("node", "zone", "gpu_model"))),
        gpus=int(integers(nodes, "gpus").max()),
        models=len(models) + of_mixed,
        model_text=_all_text(models),
        zones=len(pc.unique(nodes["zone"])),
        label_sets=len(pc.unique(nodes["labels"])),
        is_mixed=of_mixed > 0,
    )


def cluster_facts(cluster: Cluster, listed: NodeFacts | None, nodes: int) -> NodeFacts:
    """`listed` are those of its file, and `nodes` counts all of its nodes."""
    parts = [(listed, nodes - cluster.generated)] if listed else []
    if cluster.edge:
        text = sum(map(len, ACCELERATORS)) + len(ACCELERATORS)
        edge = NodeFacts(4, 20, 7, 1, len(ACCELERATORS), text, 1, len(LABEL_PAIRS))
        parts.append((edge, cluster.edge))
    seen: set[tuple[str, str]] = set()

    def is_new(kind: str, value: str) -> int:
        before = len(seen)
        seen.add((kind, value))
        return len(seen) - before

    for pool, name in zip(cluster.pools, cluster.pool_names, strict=True):
        labels = "|".join(pool.labels)
        sizes = [len(text.encode()) for text in (name, pool.zone, pool.gpu_model, labels)]
        model = is_new("model", pool.gpu_model) if pool.gpu_model else 0
        facts = NodeFacts(
            longest_name=sizes[0],
            text=sum(sizes) + len("|".join(pool.features).encode()),
            longest_text=max(sizes[:3]),
            gpus=pool.gpus,
            models=model * (1 + len(mixed_counts(pool.gpu_model))),
            model_text=model * (sizes[2] + 1),
            zones=is_new("zone", pool.zone),
            label_sets=is_new("labels", labels),
            is_mixed=bool(mixed_counts(pool.gpu_model)),
        )
        parts.append((facts, pool.count))
    every = [facts for facts, _ in parts]
    return NodeFacts(
        longest_name=max(each.longest_name for each in every) + _NUMBER,
        text=sum(facts.text * count for facts, count in parts) / nodes + _NUMBER,
        longest_text=max(each.longest_text for each in every) + _NUMBER,
        gpus=max(each.gpus for each in every),
        models=sum(each.models for each in every),
        model_text=sum(each.model_text for each in every),
        zones=min(sum(each.zones for each in every), nodes),
        label_sets=min(sum(each.label_sets for each in every), nodes),
        is_mixed=any(each.is_mixed for each in every),
    )


def task_facts(shapes: Shapes) -> TaskFacts:
    table = shapes.table
    gpu_milli = integers(table, "gpu_milli")
    # Matching turns a partition, and the holding of shards or MPS, into labels.
    gres = [name for name in SHARED_GRES if pc.max(table[name]).as_py()]
    partitions, labels = _distinct(table, "slurm_partition"), _distinct(table, "labels")
    text = sum(_lengths(table, name) for name in _TASK_TEXTS)
    text = text + _lengths(table, "slurm_partition")
    with_gpu = gpu_milli > 0
    if gres:
        with_gpu |= sum(integers(table, name) for name in gres) > 0
    shown = [table[column.stored] for column in TASK_COLUMNS if column.for_plugins]
    shown += further_columns(table).values()
    texts = [_texts(cells) for cells in shown if _is_text(cells.type)]
    return TaskFacts(
        kinds=table.num_rows,
        text=_amount(text, shapes.chances),
        gpus=min(-(-int(gpu_milli.max()) // MILLI), 2 * MAX_GPUS_PER_NODE),
        queues=len(pc.unique(table["queue"])),
        images=len(_distinct(table, "image")),
        data_zones=len(_distinct(table, "data_zone")),
        labels=len(split_list("|".join([*labels.to_pylist(), *partitions.to_pylist(), *gres]))),
        label_sets=(len(labels) + 1) * (len(partitions) + 1) * 2 ** len(gres),
        partition_text=_all_text(partitions),
        model_sets=len(_distinct(table, "gpu_models")),
        gpu_cpus=len(pc.unique(integers(table, "cpu_milli")[with_gpu])),
        shares=len(pc.unique(np.minimum(gpu_milli[with_gpu], MILLI))),
        columns=len(shown),
        column_texts=tuple((len(each), _all_text(each)) for each in texts),
    )


def worker_facts(
    shapes: Shapes,
    rows_limit: int | None,
    never_fit: Ints | None = None,
    room: Ints | int = UNLIMITED,
) -> WorkerFacts:
    """The rows in `never_fit` are rejected when they are submitted, and hold no workers.

    No task grows beyond its `room`.
    """
    asked, most = (integers(shapes.table, name) for name in ("workers", "max_workers"))
    workers = np.maximum(asked, np.minimum(most, room))
    if never_fit is not None:
        workers[never_fit] = 0
    gpus = np.minimum(-(-integers(shapes.table, "gpu_milli") // MILLI), MAX_GPUS_PER_NODE)
    rows = most_rows(workers, gpus, rows_limit).astype(np.float64)
    amounts = workers, rows, rows * gpus, rows * _lengths(shapes.table, "task")
    return WorkerFacts(*(_amount(each, shapes.chances) for each in amounts))


def slurm_facts(shapes: Shapes, nodes: int) -> SlurmFacts:
    table, workers = shapes.table, integers(shapes.table, "workers")
    own = [column for column in SLURM_COLUMNS if column.stored in table.column_names]
    text = sum((_lengths(table, each.stored) for each in own if each.is_text), 0 * workers)

    def combinations(*names: str) -> int:
        keys = [name for name in names if name in table.column_names]
        return table.group_by(keys, use_threads=False).aggregate([]).num_rows if keys else 0

    spare = (np.minimum(slurm_values(table, "slurm_max_nodes"), nodes) - workers).clip(0)
    return SlurmFacts(
        columns=len(own),
        text=_amount(text, shapes.chances),
        users=combinations("user", "queue", "slurm_qos", "slurm_partition", "slurm_partitions"),
        node_sets=combinations("slurm_constraint", "slurm_nodelist", "slurm_exclude"),
        spare_workers=_amount(spare, shapes.chances),
        exclusive_workers=_amount(
            np.minimum(workers, nodes) * slurm_values(table, "slurm_exclusive"), shapes.chances
        ),
    )


def _amount(values: Floats | Ints, chances: Floats | None) -> Amount:
    mean = float(np.average(values, weights=chances))
    variance = float(np.average((values - mean) ** 2, weights=chances))
    return Amount(mean, variance, float(values.max()))


def _lengths(table: pa.Table, column: str) -> Ints:
    return np.asarray(pc.binary_length(table[column]).to_numpy(), np.int64)


def _distinct(table: pa.Table, column: str) -> pa.Array:
    """A column's distinct values, without the blank one."""
    if not pc.max(pc.binary_length(table[column])).as_py():
        return pa.array([], pa.string())
    values = pc.unique(table[column])
    return values.filter(pc.not_equal(values, ""))


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_dictionary(kind))


def _texts(cells: pa.ChunkedArray) -> pa.Array:
    """The distinct values of a column of text."""
    if pa.types.is_string(cells.type) and not pc.max(pc.binary_length(cells)).as_py():
        return pa.array([""])  # most are blank, and hashing takes longer
    return pc.unique(cells).cast(pa.string())


def _all_text(values: pa.Array) -> int:
    return int(pc.sum(pc.binary_length(values)).as_py() or 0) + len(values)
