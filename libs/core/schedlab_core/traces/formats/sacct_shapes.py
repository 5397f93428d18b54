"""How the jobs of a sacct dump may lie on nodes: evenly or not, on how many, and alone or not."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schedlab_core.records import Flags, Floats
from schedlab_core.traces.formats.sacct_options import JobOptions
from schedlab_core.traces.formats.slurm_values import Tres
from schedlab_core.traces.numbers import integers, matches
from schedlab_core.units import MILLI


class Held(NamedTuple):
    """A job's totals: what it was given, or what it asked for if it never started."""

    nodes: Floats
    cores: Floats
    memory_mib: Floats
    gpus: Floats


def uneven_totals(held: Held, cores: Any = False, memory: Any = False, gpus: Any = False) -> Any:
    """The totals that do not divide among a job's nodes, and those of the rows that are marked."""

    def total(amounts: Floats, marked: Flags) -> Floats:
        return np.where(marked | (amounts % held.nodes != 0), amounts, 0)

    return {
        "slurm_total_cpu_milli": integers(total(held.cores, cores), MILLI),
        "slurm_total_memory_mib": integers(total(np.floor(held.memory_mib), memory)),
        "slurm_total_gpus": integers(total(held.gpus, gpus)),
    }


def shape_columns(held: Held, asked: Tres, options: JobOptions) -> dict[str, Any]:
    tasks = options.number("ntasks")
    is_pinned = options.has("ntasks-per-node")
    by_gpu = options.has("gpus") & (held.gpus > 0)
    fewest, most = _node_range(held, asked, options, by_gpu)
    is_free, has_several = fewest < most, most > 1
    grew = held.nodes > np.nan_to_num(asked.nodes, nan=np.inf)

    def is_of_the_job(given: Floats, wanted: Floats) -> Flags:
        """Whether it got more nodes than it asked for, and not as much more of this."""
        return grew & (given * asked.nodes < wanted * held.nodes)

    loose_gpus = by_gpu | is_of_the_job(held.gpus, asked.gpus) | (held.gpus % held.nodes != 0)
    loose_cores = (
        ((tasks > 0) & ~is_pinned)
        | (loose_gpus & options.has("cpus-per-gpu", "ntasks-per-gpu", "gpus-per-task"))
        | is_of_the_job(held.cores, asked.cores)
        | (held.cores % held.nodes != 0)
    )
    loose_gpus |= loose_cores & options.has("gpus-per-task")
    is_per_node = options.has("mem") | (grew & ~is_of_the_job(held.memory_mib, asked.memory_mib))
    may_go_by_cpu = options.has("mem-per-cpu") | (held.memory_mib % np.fmax(held.cores, 1) == 0)
    loose_memory = np.where(
        options.has("mem-per-gpu"), loose_gpus, loose_cores & may_go_by_cpu & ~is_per_node
    )
    loose_cores, loose_memory, loose_gpus = (
        each & has_several for each in (loose_cores, loose_memory, loose_gpus)
    )
    # What is the same on every node would only grow with their number.
    is_free &= loose_cores | loose_gpus
    is_exclusive = options.has("exclusive") & ~matches(options.text("exclusive"), "user|mcs")
    got_more = (held.cores > asked.cores + held.nodes) | (held.gpus > np.nan_to_num(asked.gpus))
    keeps_both = (is_exclusive | got_more) & ~np.isnan(asked.cores)

    def as_asked(amounts: Floats) -> pa.Array:
        return integers(np.where(keeps_both, np.nan_to_num(amounts), np.nan))

    cores = np.where(is_exclusive & keeps_both, asked.cores, held.cores)
    return {
        **uneven_totals(held, loose_cores, loose_memory, loose_gpus),
        "slurm_cpus_per_task": integers(
            np.where(loose_cores, _cpus_per_task(cores, tasks, options), 1)
        ),
        "slurm_min_nodes": integers(np.where(is_free, fewest, 0)),
        "slurm_max_nodes": integers(np.where(is_free, most, 0)),
        "slurm_pinned": is_pinned & (held.nodes > 1) & ~loose_gpus,
        "slurm_exclusive": is_exclusive,
        "slurm_all_memory": matches(options.text("mem"), "^0+[KMGTkmgt]?[Bb]?$")
        & (held.memory_mib > 0),
        "slurm_asked_cpus": as_asked(asked.cores),
        "slurm_asked_memory_mib": as_asked(np.minimum(asked.memory_mib, held.memory_mib)),
        "slurm_asked_gpus": as_asked(asked.gpus),
    }


def _node_range(held: Held, asked: Tres, options: JobOptions, by_gpu: Flags) -> tuple[Any, Any]:
    """The fewest nodes that each job takes, and the most that it could use."""
    tasks = options.number("ntasks")
    low = options.number("nodes", r"^(?P<n>\d{1,7})-\d{1,7}$")
    high = options.number("nodes", r"^\d{1,7}-(?P<n>\d{1,7})$")
    fewest = np.fmax(np.fmin(np.where(np.isnan(low), asked.nodes, low), held.nodes), 1)
    # With more than one node in ReqTRES, and as many given, the script has likely set their number.
    is_open = (fewest < held.nodes) | ((fewest == 1) & ((tasks > 1) | by_gpu))
    is_open &= ~options.has("nodes", "ntasks-per-node")
    usable = np.fmin(np.where(tasks > 0, tasks, np.inf), np.where(by_gpu, held.gpus, np.inf))
    usable = np.where(np.isinf(usable) & np.isnan(high), np.fmax(held.cores, held.gpus), usable)
    most = np.where(is_open, usable, np.fmin(np.nan_to_num(high), usable))
    has_range = is_open | ~np.isnan(high)
    return np.where(has_range, fewest, held.nodes), np.fmax(np.fmin(most, 1e6), held.nodes)


def _cpus_per_task(cores: Floats, tasks: Floats, options: JobOptions) -> Floats:
    each = np.ones(len(cores))
    for size in (options.number("cpus-per-task"), cores / np.where(tasks > 0, tasks, np.nan)):
        size = np.where((size >= 1) & (size <= 1e6), size, np.nan)
        each = np.where((size % 1 == 0) & (cores % size == 0), size, each)
    return each
