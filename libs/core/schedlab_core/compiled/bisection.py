"""Searching a rising array."""

from schedlab_core.compiled.kernels import kernel
from schedlab_core.records import Ints


@kernel
def first_above(values: Ints, low: int, high: int, value: int) -> int:
    """The first place from `low` whose value is greater, or else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low
