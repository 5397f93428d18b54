"""Making a task list and a cluster speak of the same GPU models and partitions."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.gpu_layouts import models_in
from schedlab_core.gpu_names import alike
from schedlab_core.plurals import counted
from schedlab_core.tables import split_list
from schedlab_core.traces.numbers import map_text
from schedlab_core.traces.read import with_column
from schedlab_core.traces.shared_gpus import shared_gres_in, slurm_name
from schedlab_core.traces.slurm_requests import for_slurm


class Matched(NamedTuple):
    nodes: pa.Table
    tasks: pa.Table
    notes: tuple[str, ...]


def match(
    nodes: pa.Table, tasks: pa.Table, listed: pa.Table | None = None, slurm: bool = False
) -> Matched:
    """`listed` is the node file's own table, where pools add to it.

    Names are matched with the file's models and with the added ones apart, so that adding a pool
    never takes a task's nodes away.
    """
    notes: list[str] = []
    in_file = models_in(listed["gpu_model"]) if listed is not None else []
    added = [model for model in models_in(nodes["gpu_model"]) if model not in in_file]
    tasks = _match_models(tasks, (in_file, added), notes)
    if slurm:  # it knows partitions itself
        tasks = for_slurm(nodes, tasks, notes)
    else:
        nodes, tasks = _match_partitions(nodes, tasks, notes)
    for gres in shared_gres_in(tasks):
        nodes, tasks = _match_shared_gres(nodes, tasks, gres)
    return Matched(nodes, tasks, tuple(notes))


def distinct_items(lists: pa.ChunkedArray) -> list[str]:
    return list(split_list("|".join(pc.unique(lists).to_pylist())))


def _match_models(tasks: pa.Table, groups: tuple[list[str], ...], notes: list[str]) -> pa.Table:
    meanings = {}
    for name in distinct_items(tasks["gpu_models"]):
        models = sorted(model for group in groups for model in alike(name, group))
        if models and models != [name]:
            meanings[name] = "|".join(models)
            notes.append(f"Tasks that ask for the GPU model {name} take {' or '.join(models)}.")
    if not meanings:
        return tasks

    def respell(text: str) -> str:
        meant = "|".join(meanings.get(name, name) for name in split_list(text))
        return "|".join(split_list(meant))

    return with_column(tasks, "gpu_models", map_text(tasks["gpu_models"], respell))


def _match_partitions(
    nodes: pa.Table, tasks: pa.Table, notes: list[str]
) -> tuple[pa.Table, pa.Table]:
    if not pc.max(pc.binary_length(tasks["slurm_partition"])).as_py():
        return nodes, tasks
    unlabelled = pc.equal(nodes["labels"], "")
    count = pc.sum(unlabelled).as_py()
    if count == nodes.num_rows:
        notes.append("The nodes name no partitions, so any task may run on any node.")
        return nodes, tasks
    if count:
        notes.append(f"A node with no labels serves every partition ({counted(count, 'node')}).")
        every = "|".join(distinct_items(tasks["slurm_partition"]))
        nodes = _labelled(nodes, pc.if_else(unlabelled, every, ""))
    return nodes, _labelled(tasks, tasks["slurm_partition"])


def _match_shared_gres(nodes: pa.Table, tasks: pa.Table, gres: str) -> tuple[pa.Table, pa.Table]:
    """Keeps the tasks that hold shards, or MPS, off the GPUs that are said to have none."""
    if not pc.max(nodes[gres]).as_py():
        return nodes, tasks
    label = slurm_name(gres)
    has_it = pc.fill_null(pc.greater(nodes[gres], 0), True)
    return (
        _labelled(nodes, pc.if_else(has_it, label, "")),
        _labelled(tasks, pc.if_else(pc.greater(tasks[gres], 0), label, "")),
    )


def _labelled(table: pa.Table, more: pa.ChunkedArray) -> pa.Table:
    labels = pc.binary_join_element_wise(table["labels"], more, "|")
    return with_column(table, "labels", map_text(labels, lambda text: "|".join(split_list(text))))
