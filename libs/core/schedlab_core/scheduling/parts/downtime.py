"""When nodes are down for maintenance, as a scheduler looks it up.

A node is *open until* the start of its first downtime that is not over, which is in the past while
it is down. A task may start there if its estimated end is no later. One that is *carried*, which
was running when the trial began, may start anywhere at time 0.

Invariant: `open_until` and `soonest` are as of the last `pass_time`. So between two ends of
downtimes, a task that a node is closed to stays shut out.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, kernel, nested, real
from schedlab_core.compiled.bisection import first_above
from schedlab_core.model.run_time import later, least_time, stretch
from schedlab_core.model.speed_queries import speed_extremes
from schedlab_core.protocol.decisions import WAKE
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Ints, Records
from schedlab_core.scheduling.parts.placer import note_freed
from schedlab_core.scheduling.parts.view import View, set_timer
from schedlab_core.units import NEVER


class Downtime(Struct):
    view: View = nested(View)
    nodes: Ints = array()  # those that have any
    firsts: Ints = array()  # by node: its first place in the next two; then their length
    starts: Ints = array()  # by node and time; none overlap
    ends: Ints = array()

    all_starts: Ints = array()  # distinct and rising, then NEVER
    all_ends: Ints = array()  # rising, then NEVER
    ending: Ints = array()  # the node of each of those
    earliest: Ints = array()  # the first start of the downtimes from each of those on
    passed: int = integer()  # how many of those are over

    open_until: Ints = array()  # by node
    soonest: int = integer()  # the least of those
    quickest: float = real()  # no task's factor is smaller, at the size that it asks for
    slowest: float = real()  # and none is larger
    overhead: int = integer()  # and none spends longer on the decision, its image and its data
    carried: Ints = array()  # by task: a flag; empty if none is, or if there is no downtime

    def __init__(self, opening: Opening, view: View) -> None:
        nodes, starts, ends = _merged(opening.downtime)
        count = len(opening.nodes) if len(nodes) else 0
        by_end, open_until = np.argsort(ends, kind="stable"), np.full(count, NEVER)
        np.minimum.at(open_until, nodes, starts)
        earliest = np.minimum.accumulate(np.append(starts[by_end], NEVER)[::-1])[::-1].copy()
        carried = opening.task_columns.get("slurm_running", ()) if count else ()
        speeds = speed_extremes(view.cluster, any_size=False)
        slowdown = 1.0 if opening.gpu_shortfall == "forbid" else float(opening.slowdown)
        super().__init__(
            view=view,
            nodes=np.unique(nodes),
            firsts=np.searchsorted(nodes, np.arange(count + 1)),
            starts=starts,
            ends=ends,
            all_starts=np.append(np.unique(starts), NEVER),
            all_ends=np.append(ends[by_end], NEVER),
            ending=nodes[by_end],
            earliest=earliest,
            open_until=open_until,
            soonest=int(earliest[0]),
            quickest=1 / speeds.max(initial=1),
            slowest=max(1 / speeds.min(initial=1), slowdown),
            overhead=_most_overhead(opening) if count else 0,
            carried=(np.asarray(carried) == 1).astype(np.int64),
        )


def _merged(downtime: Records) -> tuple[Ints, Ints, Ints]:
    """Nodes, starts and ends, with those that meet or overlap on a node joined."""
    nodes = np.tile(downtime["node"], 2)
    times = np.concatenate([downtime["start"], downtime["end"]]).clip(0, NEVER)
    steps = np.repeat([1, -1], len(downtime))
    order = np.lexsort((-steps, times, nodes))
    depths = steps[order].cumsum()
    opens, closes = order[(steps[order] == 1) & (depths == 1)], order[depths == 0]
    return nodes[opens], times[opens], times[closes]


def _most_overhead(opening: Opening) -> int:
    requests, routes, bits = opening.requests, opening.routes, 8.0 * 2**20
    pull = requests["image_mib"].max(initial=0) * bits / opening.nodes["bandwidth_mbps"].min()
    slowest = routes["bandwidth_mbps"].min(initial=np.inf)
    transfer = requests["data_mib"].max(initial=0) * bits / slowest
    total = opening.decision_delay + routes["latency"].max(initial=0) + pull + transfer
    return int(np.ceil(total)) + bool(pull and transfer) if total < NEVER else NEVER


@inline_kernel
def is_carried(downtime: Downtime, number: int, time: int) -> bool:
    """Whether a start at that time only continues a run from before the trial."""
    carried: bool = time == 0 and number < len(downtime.carried) and downtime.carried[number] != 0
    return carried


@kernel
def open_until(downtime: Downtime, index: int, time: int) -> int:
    """As seen from that time, on a node that has downtime."""
    last = downtime.firsts[index + 1]
    place = first_above(downtime.ends, downtime.firsts[index], last, time)
    start: int = NEVER if place == last else downtime.starts[place]
    return start


@kernel
def still_to_end(downtime: Downtime, time: int) -> int:
    """The place in `all_ends` and `earliest` of the first downtime that is not over by then."""
    return first_above(downtime.all_ends, downtime.passed, len(downtime.ending), time)


@inline_kernel
def soonest_end(downtime: Downtime, length: int) -> int:
    """No task of this set-up time plus estimate, started now, is expected to end sooner."""
    return later(downtime.view.now, least_time(length, downtime.quickest))


@kernel
def latest_end(downtime: Downtime, time: int, length: int) -> int:
    """No task of up to this set-up time plus estimate, started then, is expected to end later."""
    return later(time + downtime.overhead, stretch(length, downtime.slowest))


@inline_kernel
def may_meet(downtime: Downtime, length: int) -> bool:
    """False if no node is now closed to any task of up to this length."""
    soonest: int = downtime.soonest
    return soonest < NEVER and soonest < latest_end(downtime, downtime.view.now, length)


@kernel
def may_divide(downtime: Downtime, shortest: int, longest: int) -> bool:
    """False if tasks that differ only in length, between these, now have the same nodes open."""
    now, starts = downtime.view.now, downtime.all_starts
    start: int = starts[
        first_above(starts, 0, len(starts) - 1, soonest_end(downtime, shortest) - 1)
    ]
    return start < latest_end(downtime, now, longest)


@kernel
def pass_time(downtime: Downtime) -> None:
    """Open the nodes whose downtime is over. To the placer they are as good as freed."""
    view = downtime.view
    while downtime.all_ends[downtime.passed] <= view.now:
        index = downtime.ending[downtime.passed]
        downtime.open_until[index] = open_until(downtime, index, view.now)
        note_freed(view.placer, index)
        downtime.passed += 1
    downtime.soonest = downtime.earliest[downtime.passed]


@kernel
def wake_at_next_end(downtime: Downtime) -> None:
    """For a scheduler that sets no other timer. No event tells that a downtime is over."""
    view, end = downtime.view, downtime.all_ends[downtime.passed]
    if end < NEVER and end != view.cursor.agenda.timer:
        set_timer(view, WAKE, end)
