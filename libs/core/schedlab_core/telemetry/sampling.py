"""The times to sample at, and the blocks that keep memory bounded."""

import math
from collections.abc import Iterator

import numpy as np

from schedlab_core.errors import InputError
from schedlab_core.records import Floats, Ints
from schedlab_core.telemetry.record import Record

DEFAULT_STEP_S = 15
MAX_STEPS = 2_500_000
"""Samples a series: more than a year at the default step."""
BLOCK = 100_000
"""Points, or pairs of a point and a task that runs there, in memory at once."""


def sample_times(
    record: Record,
    step_s: float = DEFAULT_STEP_S,
    from_s: float | None = None,
    to_s: float | None = None,
) -> Floats:
    """List multiples of the step. By default they enclose the trial, so counters are whole."""
    if not 0.001 <= step_s <= 1e10:
        raise InputError(f"--step is {step_s:g} s; give at least 0.001 s, and a finite time")
    step_ms = round(step_s * 1000)
    first = math.floor(record.start_s * 1000 / step_ms)
    last = math.ceil(record.end_s * 1000 / step_ms)
    if from_s is not None:
        first = max(first, math.ceil(from_s * 1000 / step_ms))
    if to_s is not None:
        last = min(last, math.floor(to_s * 1000 / step_ms))
    if first > last:
        raise InputError(
            f"no sample lies between --from and --to; the trial lasts from {record.start_s:g} s "
            f"to {record.end_s:g} s"
        )
    if last - first >= MAX_STEPS:
        raise InputError(
            f"that makes {last - first + 1:,} samples a series, and the limit is {MAX_STEPS:,}; "
            "raise --step, or narrow the time with --from and --to"
        )
    return np.arange(first, last + 1) * step_ms / 1000


def blocks(count: int, cost: int) -> Iterator[range]:
    """Split the numbers up to `count` into blocks, where each number costs `cost` points."""
    size = max(BLOCK // max(cost, 1), 1)
    return (range(start, min(start + size, count)) for start in range(0, count, size))


def uneven_blocks(costs: Ints) -> Iterator[range]:
    """As `blocks`, for numbers that each have a cost of their own."""
    spent, start = np.cumsum(costs), 0
    while start < len(costs):
        fitting = int(np.searchsorted(spent, spent[start] - costs[start] + BLOCK, side="right"))
        block = range(start, max(fitting, start + 1))
        yield block
        start = block.stop
