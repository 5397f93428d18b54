"""Compiling kernels ahead of their use. `python -m schedlab_core.warm_up` compiles them all."""

import signal
import sys
from collections.abc import Collection
from subprocess import DEVNULL, Popen
from typing import TYPE_CHECKING, Any

from schedlab_core.compiled import Entry
from schedlab_core.engine.interruptions import apply_change, interrupt_tasks
from schedlab_core.engine.windows import build_window, close_segments, settle_window
from schedlab_core.model.speed_queries import find_extremes, find_speeds
from schedlab_core.model.verdicts import judge_requests
from schedlab_core.policies.registry import BUILT_IN, built_in
from schedlab_core.results.sweep import add_spans, sweep_intervals
from schedlab_core.scheduling.basic.forecast import make_forecast
from schedlab_core.scheduling.basic.reclaimable import answer_claim
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS, built_in_order
from schedlab_core.scheduling.parts.answers import answer
from schedlab_core.scheduling.registry import (
    BUILT_IN_SCHEDULERS,
    scheduler_entries,
    scheduler_names,
)

if TYPE_CHECKING:
    from schedlab_core.experiment.plan import Plan

ANY_PLUGIN = "*"
"""Stands for a scheduler from a plugin, whatever its name."""
EASY = "easy"
"""Stands for `backfill: easy`, which a trial compiles for itself if it must."""
RECLAIM = "reclaim"
"""Likewise for `preemption: reclaim`."""
FAULTS = "faults"
"""Likewise for faults."""
PLANNER = "planner"
"""Likewise for downtime, heterogeneous jobs, uneven tasks and speed tables."""
_FEATURES: dict[str, tuple[Entry[Any], ...]] = {
    EASY: (make_forecast,),
    RECLAIM: (answer_claim,),
    FAULTS: (interrupt_tasks, apply_change),
    PLANNER: (answer, find_extremes, find_speeds),
}
EVERYTHING = (*_FEATURES, *BUILT_IN, *BUILT_IN_ORDERS, *BUILT_IN_SCHEDULERS, ANY_PLUGIN)


def needed_by(plan: "Plan") -> list[str]:
    """What its experiments show that its trials need. Any more, the first to need it compiles."""
    experiments = [point.experiment for point in plan.points]
    settings = [each.scheduling_under(choice) for each in experiments for choice in each.schedulers]
    uses = {
        EASY: any(each.backfill == EASY for each in settings),
        RECLAIM: any(each.preemption == RECLAIM for each in settings),
        FAULTS: any(each.faults for each in experiments),
        PLANNER: any(each.workload.speeds or each.cluster.downtime for each in experiments),
    }
    return [
        *(name if name in BUILT_IN_SCHEDULERS else ANY_PLUGIN for name in plan.scheduler_names),
        # The policy `slurm` must not bring in the scheduler of that name.
        *(name for name in plan.policy_names if name not in BUILT_IN_SCHEDULERS),
        *plan.order_names,
        *(feature for feature, is_used in uses.items() if is_used),
    ]


def _entries(names: Collection[str]) -> list[Entry[Any]]:
    chosen = [built_in(name) for name in names if name in BUILT_IN]
    orders = [built_in_order(name) for name in names if name in BUILT_IN_ORDERS]
    schedulers = [name for name in (*scheduler_names(), ANY_PLUGIN) if name in names]
    return [
        *(entry for name in schedulers for entry in scheduler_entries(name)),
        *(entry for each in orders for entry in each.entries),
        *(entry for name in names for entry in _FEATURES.get(name, ())),
        *(build_window, settle_window, close_segments),
        *(judge_requests, sweep_intervals, add_spans),
        *(entry for policy in chosen for entry in (policy.entry, *policy.helpers)),
    ]


def is_compiled(names: Collection[str]) -> bool:
    return all(entry.is_compiled for entry in _entries(names))


def compile_kernels(names: Collection[str]) -> None:
    """Compile, or load from the cache, all that these policies, orders and schedulers need."""
    for entry in _entries(names):
        entry.compile()


def compile_on_two_cores(names: Collection[str]) -> None:
    """Do the same from the list's end, while another process works from its start."""
    flags = "-PB" if sys.dont_write_bytecode else "-P"
    command = [sys.executable, flags, "-m", __spec__.name, *names]
    with Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL) as other:
        try:
            for entry in reversed(_entries(names)):
                entry.compile()  # or waits for the other, which holds that entry's lock
        finally:
            other.kill()


if __name__ == "__main__":
    if sys.argv[1:]:
        compile_kernels(sys.argv[1:])
    else:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # to end the other process too
        if not is_compiled(EVERYTHING):
            compile_on_two_cores(EVERYTHING)
        # No run needs these, only the Gymnasium environment and reports.
        from schedlab_core.scheduling.agent.scheduler import AgentScheduler
        from schedlab_core.scheduling.slurm.fair_share import rank_shares
        from schedlab_core.scheduling.slurm.history import bill_segments

        for each in (*AgentScheduler.entries, bill_segments, rank_shares):
            each.compile()
