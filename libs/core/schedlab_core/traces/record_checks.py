"""Where what a trace records cannot be squared with the cluster that it is set beside."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.gpu_layouts import models_in
from schedlab_core.tables import split_list
from schedlab_core.traces import summary
from schedlab_core.traces.matching import distinct_items, match
from schedlab_core.traces.shared_gpus import with_shares
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MILLI, NEVER

Capacity = dict[str, float | None]
_RESOURCES = {"cpu": "cores", "gpus": "GPUs", "memory_mib": "MiB of memory"}


def notes_on_pair(
    nodes: pa.Table, trace: Trace, listed: Trace | None, slurm: bool = False
) -> list[str]:
    """All there is to say of a trace on these nodes. `listed` is their file, if they have one."""
    tasks, notes = with_shares(trace.table, nodes)
    notes += match(nodes, tasks, listed and listed.table, slurm).notes
    if is_from_slurm(trace):
        notes += _notes_on_gpu_accounting(nodes, tasks)
    if listed:  # pools alone are as likely a what-if as the cluster that made the record
        notes += _notes_on_excess(nodes, tasks)
    return notes


def is_from_slurm(trace: Trace) -> bool:
    """Whether it is a sacct dump, or a converted copy of one."""
    has_partitions = bool(distinct_items(trace.table["slurm_partition"]))
    return (
        "slurm_recorded" in trace.table.column_names
        or has_partitions
        or bool(trace.complete_from_us)
    )


def _notes_on_gpu_accounting(nodes: pa.Table, tasks: pa.Table) -> Iterator[str]:
    """For a Slurm dump, which has only the resources that Slurm is told to record."""
    with_gpus = nodes.filter(pc.field("gpus") > 0)
    if with_gpus.num_rows and not pc.max(tasks["gpu_milli"]).as_py():
        yield (
            "The cluster has GPUs, and no job holds one. If some did, AccountingStorageTRES in "
            "slurm.conf lacks gres/gpu, and the dump cannot tell how busy the GPUs were."
        )
    elif len(models_in(with_gpus["gpu_model"])) > 1 and not distinct_items(tasks["gpu_models"]):
        yield (
            "The cluster has several GPU models, and no job asks for one. Slurm records that only "
            "for the types that AccountingStorageTRES lists, such as gres/gpu:a100."
        )


def _notes_on_excess(nodes: pa.Table, tasks: pa.Table) -> Iterator[str]:
    """If the tasks, at the times that they really ran, hold more than the nodes have."""
    ran = pc.and_(tasks["recorded_wait_us"].is_valid(), pc.greater(tasks["duration_us"], 0))
    tasks = tasks.filter(ran)  # an expression would import Arrow's query engine
    if not tasks.num_rows or tasks["submit_us"].null_count:
        return
    everywhere = np.zeros(tasks.num_rows, np.int32)
    found = _excesses(tasks, everywhere, {"a cluster of": summary.capacity(nodes)})
    if not found and distinct_items(tasks["slurm_partition"]):
        encoded = pc.dictionary_encode(tasks["slurm_partition"]).combine_chunks()
        capacities = _partition_capacities(nodes, encoded.dictionary.to_pylist())
        found = _excesses(tasks, np.asarray(encoded.indices), capacities)
    if found:
        yield (
            f"The record holds {'; '.join(found[:3])}. So the node list is not that of the "
            "period, or jobs shared what they held, and the replay will queue more than the "
            "cluster did."
        )


def _partition_capacities(nodes: pa.Table, partitions: list[str]) -> dict[str, Capacity]:
    """A node with no labels serves every partition. One with no node has no limit here."""
    encoded = pc.dictionary_encode(nodes["labels"]).combine_chunks()
    labels = [split_list(text) for text in encoded.dictionary.to_pylist()]
    capacities = {}
    for name in partitions:
        serves = np.array([not name or not each or name in each for each in labels])
        members = nodes.filter(serves[np.asarray(encoded.indices)])
        capacities[f"the partition {name}, of"] = summary.capacity(members) if len(members) else {}
    return capacities


def _excesses(tasks: pa.Table, groups: NDArray[np.int32], places: dict[str, Capacity]) -> list[str]:
    start = np.asarray(tasks["submit_us"]) + np.asarray(tasks["recorded_wait_us"])
    end = start + np.minimum(np.asarray(tasks["duration_us"]), NEVER)
    # Ends come first at one instant. Each group's changes add up to 0, so one sum serves for all.
    owners = np.tile(groups, 2)
    order = np.lexsort((np.concatenate([end, start]), owners))
    firsts = np.searchsorted(owners[order], np.arange(len(places)))
    found = []
    for resource, amounts in summary.demand(tasks).items():
        steps = np.rint(amounts * MILLI)
        peaks = np.maximum.reduceat(np.cumsum(np.concatenate([-steps, steps])[order]), firsts)
        for (place, capacity), peak in zip(places.items(), peaks / MILLI, strict=True):
            if (most := capacity.get(resource)) is not None and peak > most:
                found.append(f"{peak:,.10g} {_RESOURCES[resource]} at once on {place} {most:,.10g}")
    return found
