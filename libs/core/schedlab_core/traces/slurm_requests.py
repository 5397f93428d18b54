"""What Slurm's jobs ask of a cluster, where the record tells only what they were given."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.gpu_layouts import model_counts
from schedlab_core.protocol.node_rows import named_in
from schedlab_core.records import NONE, Flags, Ints
from schedlab_core.tables import split_list
from schedlab_core.task_columns import RESOLVED
from schedlab_core.traces.allowed_nodes import Choices, allowed_nodes
from schedlab_core.traces.job_ids import codes_of
from schedlab_core.traces.slurm_columns import texts, values, with_slurm
from schedlab_core.units import MILLI

_EACH = ("cpu_milli", "memory_mib", "gpu_milli")
_TOTAL = ("slurm_total_cpu_milli", "slurm_total_memory_mib", "slurm_total_gpus")
_ASKED = ("slurm_asked_cpus", "slurm_asked_memory_mib", "slurm_asked_gpus")
_CPU, _MEMORY, _GPUS = range(3)
_NO_LIMIT = 2**40
_BY_ITS_RECORD = 2
"""In place of a flag: it is exclusive since it was given whole nodes, and no option says why."""
_SEEMS_EXCLUSIVE = "seems_exclusive"


class _Job(NamedTuple):
    """Amounts are millicores, MiB and thousandths of a GPU."""

    each: Ints
    total: Ints
    """0 for what is the same on every node."""
    asked: Ints
    """Negative, unless it was given more."""
    workers: int
    fewest: int
    most: int
    exclusive: int
    all_memory: int
    may_be_uneven: int

    @classmethod
    def of(cls, row: Ints) -> "_Job":
        return cls(row[:3], row[3:6], row[6:9], *row[9:].tolist())

    def as_row(self) -> Ints:
        return np.hstack(self)


def for_slurm(nodes: pa.Table, tasks: pa.Table, notes: list[str]) -> pa.Table:
    """With each job's partitions, nodes, array and request as the scheduler is told them."""
    several = texts(tasks, "slurm_partitions")
    named = pc.if_else(pc.equal(several, ""), tasks["slurm_partition"], several)
    tasks = with_slurm(tasks, slurm_partition=pc.replace_substring_regex(named, r" *[,|] *", ","))
    choices = allowed_nodes(nodes, tasks, notes)
    if any(choices.lists):
        lists = pa.DictionaryArray.from_arrays(choices.of_task, choices.lists)
        tasks = with_slurm(tasks, **{RESOLVED + "slurm_nodes": lists})
    return _with_requests(nodes, _with_arrays(tasks), choices)


def leave_exclusive_to(partitions: Collection[str], tasks: pa.Table) -> pa.Table:
    """Unmark jobs that had whole nodes only by these partitions, so a what-if can free them."""
    if not partitions or _SEEMS_EXCLUSIVE not in tasks.column_names:
        return tasks
    lists, codes = _distinct(tasks["slurm_partition"])
    is_in_one = np.array([any(name in partitions for name in each.split(",")) for each in lists])
    is_explained = values(tasks, _SEEMS_EXCLUSIVE) & is_in_one[codes]
    return with_slurm(tasks, slurm_exclusive=values(tasks, "slurm_exclusive") & ~is_explained)


def _with_arrays(tasks: pa.Table) -> pa.Table:
    """An array's tasks are named alike but for a last number: `12_3`, or `sweep-3` from a mix."""
    names = tasks["task"]
    is_in_one = np.asarray(pc.match_substring_regex(names, r"^\d+_\d+$"))
    if not (is_in_one := is_in_one | (values(tasks, "slurm_throttle") > 0)).any():
        return tasks
    arrays = np.full(tasks.num_rows, NONE)
    arrays[is_in_one] = codes_of(
        pc.replace_substring_regex(names.filter(is_in_one), r"[-_]\d+$", "")
    )
    return with_slurm(tasks, **{RESOLVED + "slurm_array": arrays})


def _with_requests(nodes: pa.Table, tasks: pa.Table, choices: Choices) -> pa.Table:
    workers = values(tasks, "workers")
    may_be_uneven = values(tasks, "slurm_recorded") & ~values(tasks, "slurm_pinned") & (workers > 1)
    special = {*_TOTAL, *_ASKED, "slurm_all_memory", "slurm_min_nodes", "slurm_max_nodes"}
    if not may_be_uneven.any() and not special & set(tasks.column_names):
        return tasks
    flags = ("slurm_min_nodes", "slurm_max_nodes", "slurm_exclusive", "slurm_all_memory")
    names = (*_EACH, *_TOTAL, *_ASKED, "workers", *flags)
    table = np.column_stack([*(values(tasks, name) for name in names), may_be_uneven])
    table[:, [5, 6, 8]] *= MILLI
    rows = np.flatnonzero((table[:, 3:9] > 0).any(axis=1) | table[:, [10, 11, 13, 14]].any(axis=1))
    for chosen, room in _by_nodes(nodes, tasks, rows, choices):
        distinct, places = np.unique(table[chosen], axis=0, return_inverse=True)
        table[chosen] = np.array([_as_asked(_Job.of(row), room).as_row() for row in distinct])[
            places
        ]
    table[:, 5] //= MILLI
    found = dict(zip(names, table.T, strict=False))
    is_uneven = table[:, 3:6].any(axis=1)
    if (seems_exclusive := found["slurm_exclusive"] == _BY_ITS_RECORD).any():
        tasks = tasks.append_column(_SEEMS_EXCLUSIVE, pa.array(seems_exclusive))
    gave_up_gpus = (found["gpu_milli"] == 0) & (found["slurm_asked_gpus"] == 0)
    return with_slurm(
        tasks,
        **{name: found[name] for name in (*_EACH, *_TOTAL, "workers")},
        gpu_models=pc.if_else(gave_up_gpus, "", tasks["gpu_models"]),
        slurm_exclusive=found["slurm_exclusive"] > 0,
        spread=values(tasks, "spread") | is_uneven,
        min_workers=np.where(is_uneven, found["slurm_min_nodes"], values(tasks, "min_workers")),
        max_workers=np.where(is_uneven, found["slurm_max_nodes"], values(tasks, "max_workers")),
    )


def _by_nodes(
    nodes: pa.Table, tasks: pa.Table, rows: Ints, choices: Choices
) -> Iterator[tuple[Ints, Ints]]:
    """Those of the rows that may take the same nodes, and what each of these nodes has."""
    capacity = np.column_stack(
        [nodes["cpu_milli"], nodes["memory_mib"].fill_null(_NO_LIMIT), np.asarray(nodes["gpus"])]
    )
    labels, label_codes = _distinct(nodes["labels"])
    gpus = pc.binary_join_element_wise(nodes["gpu_model"], nodes["gpus"].cast(pa.string()), "\0")
    kinds, kind_codes = _distinct(gpus)
    counts = [
        model_counts(text, int(n)) for text, _, n in (each.rpartition("\0") for each in kinds)
    ]
    partitions, models = tasks["slurm_partition"].take(rows), tasks["gpu_models"].take(rows)
    keys = np.column_stack([codes_of(partitions), codes_of(models), choices.of_task[rows]])
    _, groups = np.unique(keys, axis=0, return_inverse=True)
    order = np.argsort(groups, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(rows) else ():
        named = set(str(partitions[group[0]]).split(",")) - {""}
        serves = np.array([not each or bool(named & set(split_list(each))) for each in labels])
        usable: Flags = serves[label_codes] | (not serves.any() or not named)
        usable &= named_in(choices.lists[keys[group[0], 2]], nodes.num_rows)
        accepted = split_list(str(models[group[0]]))
        devices = [
            sum(count for model, count in each.items() if model in accepted or not accepted)
            for each in counts
        ]
        capacity[:, _GPUS] = np.take(devices, kind_codes) * MILLI
        yield rows[group], capacity[usable]


def _distinct(cells: pa.ChunkedArray) -> tuple[list[str], Ints]:
    return pc.unique(cells).to_pylist(), codes_of(cells)


def _as_asked(job: _Job, room: Ints) -> _Job:
    if not len(room):
        return job
    held = np.where(job.total > 0, job.total, job.each * job.workers)
    if job.asked[_CPU] > 0 and (job.exclusive or _is_whole_nodes(held[_CPU], job.workers, room)):
        held = np.where(job.total > 0, job.asked, job.asked // (job.fewest or job.workers))
        each, total = _shares(held, np.where(job.total > 0, job.workers, 1)), held * (job.total > 0)
        job = job._replace(each=each, total=total, exclusive=job.exclusive or _BY_ITS_RECORD)
    if job.all_memory:
        job = _with_all_memory(job, room)
    fits_evenly = (room >= job.each).all(axis=1).sum() >= job.workers
    if job.may_be_uneven and not fits_evenly and not _fits(job, room, job.workers):
        job = _loosened(job, room)
    if not job.total.any():
        return job
    fewest = job.fewest or job.workers
    most = max(min(job.most or job.workers, len(room)), fewest)
    # The record's number of nodes was its scheduler's choice.
    workers = _fewest_nodes(job, room, fewest, most) or min(max(job.workers, fewest), most)
    each = np.where(job.total > 0, _shares(job.total, workers), job.each)
    is_free = fewest < most
    return job._replace(each=each, workers=workers, fewest=fewest * is_free, most=most * is_free)


def _shares(total: Ints, workers: Ints | int) -> Ints:
    """One worker's share of the totals, rounded up, and GPUs to whole ones."""
    unit = np.array([1, 1, MILLI])
    return np.asarray(-(-total // (workers * unit)) * unit)


def _is_whole_nodes(cpu: int, workers: int, room: Ints) -> bool:
    """Whether so many nodes, of one size or of two, have just that much."""
    sizes = np.unique(room[:, _CPU])
    beyond, steps = cpu - workers * sizes[:, None], (sizes[None, :] - sizes[:, None]).clip(0)
    is_mixed = (beyond > 0) & (beyond < workers * steps) & (beyond % steps.clip(1) == 0)
    return bool((beyond == 0).any() or is_mixed.any())


def _with_all_memory(job: _Job, room: Ints) -> _Job:
    """--mem=0. Where nodes differ no amount says that, but it leaves as little to others."""
    could_serve = (room >= np.where(job.total > 0, 0, job.each * [1, 0, 1])).all(axis=1)
    sizes = room[could_serve, _MEMORY]
    if not len(sizes := sizes[sizes < _NO_LIMIT]):
        return job
    each, total = job.each.copy(), job.total.copy()
    each[_MEMORY], total[_MEMORY] = sizes.min(), 0
    return job._replace(
        each=each, total=total, exclusive=1 if sizes.min() < sizes.max() else job.exclusive
    )


def _loosened(job: _Job, room: Ints) -> _Job:
    """With totals for as few resources as let it fit, or unchanged if none do."""
    whole = np.where(job.total > 0, job.total, job.each * job.workers)
    whole[_GPUS] *= job.each[_GPUS] >= MILLI
    for loose in ((1, 0, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 0), (1, 1, 1)):
        other = job._replace(total=np.where(loose, whole, job.total))
        if _fits(other, room, job.workers):
            return other
    return job


def _fits(job: _Job, room: Ints, workers: int) -> bool:
    return _fewest_nodes(job, room, workers, workers) > 0


def _fewest_nodes(job: _Job, room: Ints, fewest: int, most: int) -> int:
    """Of the largest that have its share of what is even; 0 if even the most are too few."""
    least = np.where(job.total > 0, [1, 0, 1], job.each)
    held = np.cumsum(-np.sort(-room[(room >= least).all(axis=1)], axis=0), axis=0)
    enough = np.flatnonzero((held[fewest - 1 : most] >= job.total).all(axis=1))
    return fewest + int(enough[0]) if len(enough) else 0
