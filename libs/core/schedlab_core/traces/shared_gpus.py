"""Slurm's shards and MPS as shares of a GPU. Only the nodes tell how many make one GPU."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.gpu_layouts import model_counts
from schedlab_core.gpu_names import alike
from schedlab_core.plurals import counted
from schedlab_core.records import Floats
from schedlab_core.tables import SHARED_GRES, split_list
from schedlab_core.traces.read import with_column
from schedlab_core.units import MILLI

_FEWEST_PARTS = {"gres_shard": 1, "gres_mps": 100}
"""Of one GPU, where no node says. MPS is mostly set up in per cent."""
_MOST_GPU_MILLI = 1e9


class _Kind(NamedTuple):
    """Nodes that divide their GPUs alike."""

    parts_per_gpu: float
    gpus: int
    model: str
    labels: tuple[str, ...]


def shared_gres_in(tasks: pa.Table) -> list[str]:
    return [gres for gres in SHARED_GRES if pc.max(tasks[gres]).as_py()]


def slurm_name(gres: str) -> str:
    return gres.replace("_", "/")


def with_shares(tasks: pa.Table, nodes: pa.Table | None) -> tuple[pa.Table, list[str]]:
    """Gives the tasks that hold shards or MPS their share of a GPU. With notes."""
    notes: list[str] = []
    for gres in shared_gres_in(tasks):
        parts, gpu_milli = np.asarray(tasks[gres]), np.asarray(tasks["gpu_milli"]).copy()
        if len(rows := np.flatnonzero((parts > 0) & (gpu_milli == 0))):
            kinds = [] if nodes is None else _kinds(gres, nodes)
            per_gpu = _parts_per_gpu(gres, tasks.take(rows), kinds, notes)
            # Rounded down, so that the jobs which filled a GPU still fit it.
            share = np.floor(parts[rows] * MILLI / per_gpu).clip(1, _MOST_GPU_MILLI)
            gpu_milli[rows] = np.where(share > MILLI, np.ceil(share / MILLI) * MILLI, share)
            tasks = with_column(tasks, "gpu_milli", pa.array(gpu_milli))
    return tasks, notes


def _kinds(gres: str, nodes: pa.Table) -> list[_Kind]:
    divided = nodes.filter((pc.field(gres) > 0) & (pc.field("gpus") > 0))
    groups = divided.group_by([gres, "gpus", "gpu_model", "labels"], use_threads=False)
    return [
        _Kind(row[gres] / row["gpus"], gpus * row["count_all"], model, split_list(row["labels"]))
        for row in groups.aggregate([([], "count_all")]).to_pylist()
        for model, gpus in model_counts(row["gpu_model"], row["gpus"]).items()
    ]


def _parts_per_gpu(gres: str, tasks: pa.Table, kinds: list[_Kind], notes: list[str]) -> Floats:
    if not kinds:
        # Slurm lets a job that asks for more than any GPU has wait for ever, so that tells nothing.
        ran = tasks[gres].filter(tasks["duration_us"].is_valid())
        guess = max(pc.max(ran if len(ran) else tasks[gres]).as_py(), _FEWEST_PARTS[gres])
        notes.append(
            f"No node says how much {slurm_name(gres)} a GPU has, so that is taken to be {guess:,} "
            f"({counted(len(tasks), 'task')}). Give Slurm's node list, or a pool's {gres}."
        )
        return np.full(len(tasks), guess, float)
    asks = pc.binary_join_element_wise(tasks["slurm_partition"], tasks["gpu_models"], "\0")
    encoded = pc.dictionary_encode(asks).combine_chunks()
    choices = [_choices(ask, kinds) for ask in encoded.dictionary.to_pylist()]
    codes = np.asarray(encoded.indices)
    if doubtful := np.array([len(each) > 1 for each in choices])[codes].sum():
        notes.append(
            f"Where a task's nodes differ in the {slurm_name(gres)} that a GPU has, its share is "
            f"of the commonest kind ({counted(doubtful, 'task')})."
        )
    return np.take([each.most_common(1)[0][0] for each in choices], codes)


def _choices(ask: str, kinds: list[_Kind]) -> Counter[float]:
    """The GPUs that a task may take, by the parts that each has."""
    partition, _, models = ask.partition("\0")
    kinds = [kind for kind in kinds if partition in kind.labels or not kind.labels] or kinds
    known = {kind.model for kind in kinds}
    accepted = {model for name in split_list(models) for model in alike(name, known)} or known
    gpus: Counter[float] = Counter()
    for kind in kinds:
        if kind.model in accepted:
            gpus[kind.parts_per_gpu] += kind.gpus
    return gpus
