"""A site's settings as kernels read them. Times are microseconds, and 0 is never "no limit"."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, real
from schedlab_core.protocol.node_rows import members_of
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import UNLIMITED, Floats, Ints
from schedlab_core.scheduling.slurm.tres import (
    CPU,
    FIRST_MODEL,
    GPUS,
    MEMORY,
    NODES,
    Tally,
    bill,
    scales,
    tres_row,
)
from schedlab_core.settings.slurm import SLURM, Site
from schedlab_core.units import MICROS, MILLI, NEVER, to_micros

CHAIN, KILL, REFUSE = range(3)
_FATES = {"chain": CHAIN, "kill": KILL, "reject": REFUSE}
_DEPTHS = (
    *("partition_job_depth", "sched_max_job_start", "bf_max_job_user", "bf_max_job_user_part"),
    *("bf_max_job_part", "bf_max_job_assoc", "bf_max_job_start", "bf_job_part_count_reserve"),
)
_AS_GIVEN = (
    *("backfill", "defer", "default_queue_depth", "assoc_limit_stop", "bf_max_job_test"),
    *("bf_max_job_array_resv", "bf_min_prio_reserve"),
)


class Rules(Struct):
    backfill: int = integer()
    defer: int = integer()
    batch_sched_delay: int = integer()
    sched_interval: int = integer()  # NEVER: there is no main pass at all
    default_queue_depth: int = integer()
    partition_job_depth: int = integer()
    sched_max_job_start: int = integer()
    assoc_limit_stop: int = integer()
    bf_interval: int = integer()
    bf_window: int = integer()
    bf_max_job_test: int = integer()
    bf_max_job_user: int = integer()
    bf_max_job_user_part: int = integer()
    bf_max_job_part: int = integer()
    bf_max_job_assoc: int = integer()
    bf_max_job_start: int = integer()
    bf_max_job_array_resv: int = integer()
    bf_min_age_reserve: int = integer()
    bf_min_prio_reserve: int = integer()
    bf_job_part_count_reserve: int = integer()

    youngest_first: int = integer()
    strict_order: int = integer()
    reorder_count: int = integer()
    preempt_pause: int = integer()
    requeue_delay: int = integer()
    over_time_limit: int = integer()
    rejects_when_full: int = integer()
    asks_policy: int = integer()  # the trial's policy is another than Slurm's own

    def __init__(self, opening: Opening, site: Site) -> None:
        passes, preemption = site.passes, site.preemption
        rejects, interval = opening.scheduling.when_full == "reject", passes.sched_interval
        super().__init__(
            **{name: getattr(passes, name) or UNLIMITED for name in _DEPTHS},
            **{name: int(getattr(passes, name)) for name in _AS_GIVEN},
            batch_sched_delay=0 if rejects else to_micros(passes.batch_sched_delay),
            sched_interval=NEVER if interval is None else max(to_micros(interval), MICROS),
            bf_interval=max(to_micros(passes.bf_interval), MICROS),
            bf_window=max(to_micros(passes.bf_window_s), 1),
            bf_min_age_reserve=to_micros(passes.bf_min_age_reserve),
            youngest_first=int(preemption.youngest_first),
            strict_order=int(preemption.strict_order),
            reorder_count=preemption.reorder_count,
            preempt_pause=to_micros(preemption.pause_s),
            requeue_delay=to_micros(preemption.requeue_delay_s),
            over_time_limit=_FATES[site.over_time_limit],
            rejects_when_full=int(rejects),
            asks_policy=int(opening.policy != SLURM),
        )


class Weights(Struct):
    """Of the factors of a priority. Under priority/basic all are 0."""

    multifactor: int = integer()
    age: float = real()
    fair_share: float = real()
    job_size: float = real()
    tres: Floats = array(np.float64, 2)  # [partition, TRES]: for each one that a job asks
    max_age: int = integer()
    calc_period: int = integer()
    favor_small: int = integer()
    small_relative_to_time: int = integer()
    accrue_always: int = integer()
    all_nodes: int = integer()
    all_cpus: int = integer()

    def __init__(self, opening: Opening, site: Site, tally: Tally) -> None:
        priority, count = site.priority, len(site.partitions)
        is_on = priority.multifactor
        totals = np.tile(scales(opening), (count, 1))
        if priority.weight_tres and "tres" not in priority.not_normalized:
            totals = np.array([_total(opening, site, tally, index) for index in range(count)])
        super().__init__(
            multifactor=int(is_on),
            age=priority.weight_age * is_on,
            fair_share=priority.weight_fairshare * is_on,
            job_size=priority.weight_job_size * is_on,
            tres=tres_row(opening, priority.weight_tres) * (totals > 0) / totals.clip(1),
            max_age=max(to_micros(priority.max_age_s), 1),
            calc_period=max(to_micros(priority.calc_period_s), MICROS),
            favor_small=int(priority.favor_small),
            small_relative_to_time=int(priority.small_relative_to_time),
            accrue_always=int(priority.accrue_always),
            all_nodes=len(opening.nodes),
            all_cpus=max(int(opening.nodes["cpu"].sum()), 1),
        )


def _total(opening: Opening, site: Site, tally: Tally, partition: int) -> Ints:
    """The TRES of all of a partition's nodes."""
    members = members_of(site.partitions[partition].nodes, len(opening.nodes))
    nodes, models, amounts = opening.nodes[members], tally.models[members], tally.amounts
    amounts[[CPU, NODES, GPUS]] = nodes["cpu"].sum(), len(nodes), nodes["gpus"].sum() * MILLI
    amounts[MEMORY] = nodes["memory"][nodes["memory"] < UNLIMITED].sum()
    amounts[FIRST_MODEL:] = np.bincount(models[models >= 0], None, len(opening.gpu_models)) * MILLI
    bill(tally, partition)
    return amounts.copy()
