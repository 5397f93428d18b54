"""Making a task list and a cluster speak of the same GPU models and partitions."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.model.tables import split_list
from schedlab_core.plurals import counted
from schedlab_core.traces.gpu_names import alike
from schedlab_core.traces.numbers import map_text
from schedlab_core.traces.read import with_column


class Matched(NamedTuple):
    nodes: pa.Table
    tasks: pa.Table
    notes: tuple[str, ...]


def match(
    nodes: pa.Table, tasks: pa.Table, task_format: str, listed: pa.Table | None = None
) -> Matched:
    """`listed` is the node file's own table, where pools add to it.

    Names are matched with the file's models and with the added ones apart, so that adding a pool
    never takes a task's nodes away.
    """
    notes: list[str] = []
    in_file = distinct_items(listed["gpu_model"]) if listed is not None else []
    added = [model for model in distinct_items(nodes["gpu_model"]) if model not in in_file]
    tasks = _match_models(tasks, (in_file, added), notes)
    if task_format == "sacct":
        nodes, tasks = _match_partitions(nodes, tasks, notes)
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
    partitions = distinct_items(tasks["labels"])
    unlabelled = pc.equal(nodes["labels"], "")
    count = pc.sum(unlabelled).as_py()
    if not partitions or not count:
        return nodes, tasks
    if count == nodes.num_rows:
        notes.append("The nodes name no partitions, so any task may run on any node.")
        return nodes, with_column(tasks, "labels", pa.repeat("", tasks.num_rows))
    notes.append(f"A node with no labels serves every partition ({counted(count, 'node')}).")
    labels = pc.if_else(unlabelled, "|".join(partitions), nodes["labels"])
    return with_column(nodes, "labels", labels), tasks
