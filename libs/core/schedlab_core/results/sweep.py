"""One compiled sweep over a trial's placements, for all that is measured interval by interval."""

import math

import numpy as np

from schedlab_core.compiled import Struct, array, entry, integer, kernel, nested
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import Cluster, hold_amounts
from schedlab_core.model.fragmentation import Demand, fragment
from schedlab_core.records import NONE, Floats, Ints, Records, record
from schedlab_core.units import MILLI

STAY = record("request node devices cpu memory start end still_there first_starts")
"""A placement. `first_starts` counts its workers, if this is their task's first start."""
POINT = record("allocated fragments", "load_cv")
"""At an interval's end: GPU shares held, and ΣF × the profile's rows."""


class Sweep(Struct):
    cluster: Cluster = nested(Cluster)
    demand: Demand = nested(Demand)
    stays: Records = array(STAY)  # in order of start
    origin: int = integer()
    step: int = integer()
    points: Records = array(POINT)
    last_leaving: Ints = array()  # by interval: a chain of the stays that end in it
    next_leaving: Ints = array()  # by stay
    fragments: Ints = array()  # by node
    starts: Ints = array()  # by node, in the interval under way
    touched: Ints = array()  # the nodes that changed in it
    touched_in: Ints = array()  # by node: the last interval in which it did
    touched_count: int = integer()


def sweep_stays(
    cluster: Cluster, demand: Demand, stays: Records, origin: int, step: int, intervals: int
) -> Records:
    """A POINT for each interval. An interval includes its end, and the first its start too."""
    nodes = len(cluster.nodes)
    sweep = Sweep(
        cluster=cluster,
        demand=demand,
        stays=stays,
        origin=origin,
        step=step,
        points=np.zeros(intervals, POINT),
        last_leaving=np.full(intervals, NONE),
        next_leaving=np.empty(len(stays), np.int64),
        fragments=np.zeros(nodes, np.int64),
        starts=np.zeros(nodes, np.int64),
        touched=np.arange(nodes),
        touched_in=np.zeros(nodes, np.int64),
        touched_count=nodes,
    )
    sweep_intervals(sweep)
    return sweep.points


@entry
def sweep_intervals(sweep: Sweep) -> int:
    stays, row = sweep.stays, 0
    allocated = fragments = 0
    for interval in range(len(sweep.points)):
        end = sweep.origin + (interval + 1) * sweep.step
        leaving = sweep.last_leaving[interval]
        while leaving != NONE:
            allocated += _shift(sweep, leaving, -1, interval)
            leaving = sweep.next_leaving[leaving]
        while row < len(stays) and stays[row]["start"] <= end:
            stay = stays[row]
            _touch(sweep, stay["node"], interval)
            sweep.starts[stay["node"]] += stay["first_starts"]
            if stay["still_there"] or stay["end"] > end:
                allocated += _shift(sweep, row, 1, interval)
                if not stay["still_there"]:
                    last = (stay["end"] - sweep.origin - 1) // sweep.step
                    sweep.next_leaving[row], sweep.last_leaving[last] = (
                        sweep.last_leaving[last],
                        row,
                    )
            row += 1
        started = squares = 0
        for at in range(sweep.touched_count):
            index = sweep.touched[at]
            fragments -= sweep.fragments[index]
            sweep.fragments[index] = fragment(sweep.demand, sweep.cluster, index)
            fragments += sweep.fragments[index]
            started += sweep.starts[index]
            squares += sweep.starts[index] * sweep.starts[index]
            sweep.starts[index] = 0
        sweep.touched_count = 0
        point = sweep.points[interval]
        point["allocated"], point["fragments"], point["load_cv"] = allocated, fragments, math.nan
        if started:
            spread = len(sweep.starts) * float(squares) - float(started) * started
            point["load_cv"] = math.sqrt(max(spread, 0.0)) / started
    return 0


@kernel
def _touch(sweep: Sweep, index: int, interval: int) -> None:
    if sweep.touched_in[index] != interval:
        sweep.touched_in[index] = interval
        sweep.touched[sweep.touched_count] = index
        sweep.touched_count += 1


@kernel
def _shift(sweep: Sweep, row: int, sign: int, interval: int) -> int:
    """Put a stay on the cluster or take it off. Returns the change in GPU shares held."""
    stay = sweep.stays[row]
    request = sweep.cluster.requests[stay["request"]]
    node, devices = stay["node"], stay["devices"]
    hold_amounts(sweep.cluster, node, request, devices, sign, stay["cpu"], stay["memory"])
    _touch(sweep, node, interval)
    held: int = bit_count(devices) * (request["gpu_share"] or MILLI)
    return sign * held


class Spans(Struct):
    starts: Ints = array()
    ends: Ints = array()
    weights: Floats = array(np.float64, 2)  # [series, span]
    origin: int = integer()
    step: int = integer()
    partial: Floats = array(np.float64, 2)  # [interval, series]
    slopes: Floats = array(np.float64, 2)  # the change in weight that covers whole intervals


def integrate(
    starts: Ints, ends: Ints, weights: Floats, origin: int, step: int, intervals: int
) -> Floats:
    """Integrate the spans' weights exactly over each interval, as [series, interval]."""
    partial, slopes = np.zeros((2, intervals + 2, len(weights)))
    spans = Spans(
        starts=np.ascontiguousarray(starts),
        ends=np.ascontiguousarray(ends),
        weights=weights,
        origin=origin,
        step=step,
        partial=partial,
        slopes=slopes,
    )
    add_spans(spans)
    integrals: Floats = (partial + slopes.cumsum(axis=0) * step)[:intervals].T.clip(0)
    return integrals


@entry
def add_spans(spans: Spans) -> int:
    step = spans.step
    for span in range(len(spans.starts)):
        start, end = spans.starts[span] - spans.origin, spans.ends[span] - spans.origin
        if end <= start:
            continue
        first, last = start // step, end // step
        head, tail = (first + 1) * step - start, (last + 1) * step - end
        for series in range(len(spans.weights)):
            weight = spans.weights[series, span]
            spans.partial[first, series] += weight * head
            spans.partial[last, series] -= weight * tail
            spans.slopes[first + 1, series] += weight
            spans.slopes[last + 1, series] -= weight
    return 0
