"""Compiling kernels ahead of their use. `python -m schedlab_core.warm_up` compiles them all."""

import sys
from collections.abc import Iterable
from typing import Any

from schedlab_core.compiled import Entry
from schedlab_core.engine.interruptions import apply_change, interrupt_tasks
from schedlab_core.engine.windows import build_window, close_attempts, settle_window
from schedlab_core.model.verdicts import judge_requests
from schedlab_core.policies.registry import BUILT_IN, built_in
from schedlab_core.results.sweep import add_spans, sweep_intervals
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS, built_in_order
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS, built_in_scheduler


def _entries(policies: Iterable[str]) -> list[Entry[Any]]:
    chosen = [built_in(name) for name in policies if name in BUILT_IN]
    return [
        *(entry for name in BUILT_IN_SCHEDULERS for entry in built_in_scheduler(name).entries),
        *(entry for name in BUILT_IN_ORDERS for entry in built_in_order(name).entries),
        *(build_window, settle_window, close_attempts, interrupt_tasks, apply_change),
        *(judge_requests, sweep_intervals, add_spans),
        *(entry for policy in chosen for entry in (policy.entry, *policy.helpers)),
    ]


def is_compiled(policies: Iterable[str]) -> bool:
    return all(entry.is_compiled for entry in _entries(policies))


def compile_kernels(policies: Iterable[str]) -> None:
    """Compile, or load from the cache, all that trials of these policies need."""
    for entry in _entries(policies):
        entry.compile()


if __name__ == "__main__":
    compile_kernels(sys.argv[1:] or BUILT_IN)
