"""Looking up a rate in the opening's rows.

A *curve* is the rows of one kind on one GPU model. It is linear between its counts of nodes, and
then between its counts of GPUs.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, kernel
from schedlab_core.compiled.bisection import first_above
from schedlab_core.protocol.opening import SPEED, Opening
from schedlab_core.records import Floats, Ints, Records


class Rates(Struct):
    speeds: Records = array(SPEED)  # by a request's `speed`, so row 0 is of no use
    curves: Ints = array()  # by row, like the next three: kind × `stride` + model
    gpus: Ints = array()
    nodes: Ints = array()
    rates: Floats = array(np.float64)
    stride: int = integer()

    def __init__(self, opening: Opening) -> None:
        rows, stride = opening.rates, len(opening.gpu_models) + 1
        super().__init__(
            speeds=np.concatenate([np.zeros(1, SPEED), opening.speeds]),
            curves=rows["kind"] * stride + rows["gpu_model"] % stride,
            gpus=np.ascontiguousarray(rows["gpus"]),
            nodes=np.ascontiguousarray(rows["nodes"]),
            rates=np.ascontiguousarray(rows["rate"]),
            stride=stride,
        )


@kernel
def curve_rows(rates: Rates, speed: int, model: int) -> tuple[int, int]:
    curve = rates.speeds[speed]["kind"] * rates.stride + model
    first = first_above(rates.curves, 0, len(rates.curves), curve - 1)
    return first, first_above(rates.curves, first, len(rates.curves), curve)


@kernel
def rate_at(rates: Rates, first: int, end: int, gpus: int, nodes: int) -> float:
    """On the curve with these rows, for so many thousandths of a GPU; 0 if it cannot run."""
    above = first_above(rates.gpus, first, end, gpus)
    if above == first:
        return 0.0
    fewer = rates.gpus[above - 1]
    low = _on_nodes(rates, first_above(rates.gpus, first, above - 1, fewer - 1), above, nodes)
    if fewer == gpus:
        return low
    if above == end:
        return 0.0
    more = rates.gpus[above]
    high = _on_nodes(rates, above, first_above(rates.gpus, above + 1, end, more), nodes)
    return _between(low, high, (gpus - fewer) / (more - fewer))


@kernel
def _on_nodes(rates: Rates, first: int, end: int, nodes: int) -> float:
    """Among the rows of one count of GPUs. Beyond them, the nearest holds."""
    above = first_above(rates.nodes, first, end, nodes)
    if above in (first, end):
        return float(rates.rates[max(above - 1, first)])
    fewer, more = rates.nodes[above - 1], rates.nodes[above]
    return _between(rates.rates[above - 1], rates.rates[above], (nodes - fewer) / (more - fewer))


@inline_kernel
def _between(low: float, high: float, part: float) -> float:
    """A rate of 0 is a mark and no measurement, so nothing is interpolated from it."""
    return low + (high - low) * part if low > 0 and high > 0 else 0.0


@kernel
def rate_range(
    rates: Rates, first: int, end: int, least: int, most: int, most_nodes: int
) -> tuple[float, float]:
    """The lowest rate above 0 and the highest, between these counts of GPUs. With none, 0 last."""
    lowest, highest = np.inf, 0.0
    if first == end:
        return lowest, highest
    below = rates.gpus[max(first_above(rates.gpus, first, end, least) - 1, first)]
    for row in range(first_above(rates.gpus, first, end, below - 1), end):
        gpus = min(max(rates.gpus[row], least), most)
        rate = rate_at(rates, first, end, gpus, min(rates.nodes[row], most_nodes))
        if rate > 0:
            lowest, highest = min(lowest, rate), max(highest, rate)
        if rates.gpus[row] >= most and row + 1 < end and rates.gpus[row + 1] > rates.gpus[row]:
            break
    return lowest, highest
