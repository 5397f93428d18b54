"""The plans of one backfill pass: time in slices, each with the nodes that no plan has taken."""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.records import Ints
from schedlab_core.scheduling.slurm.node_sets import BITS
from schedlab_core.units import NEVER


class Plans(Struct):
    starts: Ints = array()  # of the slices in order, and then the end of the last
    rows: Ints = array()  # by slice: its row of `free`
    free: Ints = array(ndim=2)
    count: int = integer()
    resolution: int = integer()
    phase: int = integer()  # Slurm rounds by the wall clock, which is not the trial's
    at: int = integer()  # the first slice that has not been taken out of the nodes in hand
    permitted: Ints = array()

    def __init__(self, most_plans: int, words: int, resolution: int, phase: int) -> None:
        slices = 2 * most_plans + 1
        super().__init__(
            starts=np.zeros(slices + 1, np.int64),
            rows=np.zeros(slices, np.int64),
            free=np.zeros((slices, words), np.int64),
            resolution=resolution,
            phase=phase,
            permitted=np.zeros(words, np.int64),
        )


@small_kernel
def clear_plans(plans: Plans, now: int, end: int) -> None:
    plans.count, plans.starts[0], plans.starts[1], plans.rows[0] = 1, now, end, 0
    for word in range(len(plans.permitted)):
        plans.free[0, word] = (1 << BITS) - 1


@inline_kernel
def rounded(plans: Plans, time: int) -> int:
    return time - (time + plans.phase) % plans.resolution


@small_kernel
def seek(plans: Plans, time: int) -> int:
    """Make the slice of that time the next, and return it."""
    low, high = 0, plans.count
    while low < high:
        middle = (low + high) >> 1
        if plans.starts[middle + 1] <= time:
            low = middle + 1
        else:
            high = middle
    plans.at = low
    return low


@small_kernel
def next_chance(plans: Plans, nodes: Ints, end: int) -> int:
    """Take planned nodes out, slice by slice, until one begins that has a node which is lost.

    Return when that is, or NEVER. It is the next time at which the job could do better.
    """
    for word in range(len(nodes)):
        plans.permitted[word] = nodes[word]
    while plans.at + 1 < plans.count:
        this, following, gained = plans.rows[plans.at], plans.rows[plans.at + 1], 0
        for word in range(len(nodes)):
            kept = nodes[word] & plans.free[this, word]
            gained |= plans.permitted[word] & plans.free[following, word] & ~kept
        if gained:
            return int(plans.starts[plans.at + 1])
        if plans.starts[plans.at] > end:
            break
        for word in range(len(nodes)):
            nodes[word] &= plans.free[this, word]
        plans.at += 1
    return NEVER


@small_kernel
def drop_planned(plans: Plans, nodes: Ints, end: int, among: Ints, least: int) -> bool:
    """Take out the nodes that are planned for others up to `end`.

    Give up, and return False, once fewer than `least` of them are `among` those.
    """
    for at in range(plans.at, plans.count):
        if plans.starts[at] > end:
            break
        row, left = plans.rows[at], 0
        for word in range(len(nodes)):
            kept = nodes[word] = nodes[word] & plans.free[row, word]
            left += bit_count(kept & among[word])
        if left < least:
            return False
    return True


@small_kernel
def clashes(plans: Plans, nodes: Ints, start: int, end: int) -> bool:
    for at in range(seek(plans, start), plans.count):
        if plans.starts[at] >= end:
            break
        taken = 0
        for word in range(len(nodes)):
            taken |= nodes[word] & ~plans.free[plans.rows[at], word]
        if taken:
            return True
    return False


@small_kernel
def add_plan(plans: Plans, nodes: Ints, start: int, end: int) -> None:
    start, end = max(start, plans.starts[0]), min(end, plans.starts[plans.count])
    if start < end and plans.count + 2 <= len(plans.rows):
        first = _split(plans, start)
        for at in range(first, _split(plans, end)):
            for word in range(len(nodes)):
                plans.free[plans.rows[at], word] &= ~nodes[word]


@small_kernel
def _split(plans: Plans, time: int) -> int:
    """Return the slice that starts then, which may be new."""
    at, count = seek(plans, time), plans.count
    if plans.starts[at] == time:
        return at
    for word in range(len(plans.permitted)):
        plans.free[count, word] = plans.free[plans.rows[at], word]
    plans.starts[count + 1] = plans.starts[count]
    for later in range(count, at + 1, -1):
        plans.starts[later], plans.rows[later] = plans.starts[later - 1], plans.rows[later - 1]
    plans.starts[at + 1], plans.rows[at + 1], plans.count = time, count, count + 1
    return at + 1
