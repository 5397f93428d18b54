"""Codes that put tasks with similar requests side by side in the waiting queue's tree.

A code interleaves the bits of several fields' ranks (Morton order). It affects speed alone. From
the top it holds the queue, the fields with few values, those with many, and the task's number.
"""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from schedlab_core.compiled import small_kernel
from schedlab_core.records import Ints, Records
from schedlab_core.scheduling.parts.shapes import varying_fields

_CODE_BITS = 62
_FEW_BITS = 6
_AMOUNTS = ("cpu", "memory", "disk", "workers", "priority")
_EXPONENT_BITS, _FRACTION_BITS = 6, 8
_LENGTH_BITS = _EXPONENT_BITS + _FRACTION_BITS


class Codes(NamedTuple):
    of_requests: Ints
    length_mask: int
    """The bits that are left for a task's estimated length."""
    queue_shift: int


def lay_out(requests: Records, fields: tuple[str, ...], tasks: int, by_length: bool) -> Codes:
    """Codes that tell these fields apart, and lengths if asked."""
    queue_bits = int(requests["queue"].max(initial=0)).bit_length() * ("queue" in fields)
    place = queue_shift = _CODE_BITS - queue_bits
    codes = requests["queue"] * ("queue" in fields) << queue_shift
    few: list[list[tuple[Ints | None, int]]] = []
    many: list[list[tuple[Ints | None, int]]] = []
    for name in varying_fields(requests):
        if name in fields and name != "queue":
            values, ranks = np.unique(requests[name], return_inverse=True)
            bits = (len(values) - 1).bit_length()
            ranks = (ranks << bits) // len(values)  # so that each bit halves the values
            digits: list[tuple[Ints | None, int]] = [(ranks, bit) for bit in range(bits)[::-1]]
            if bits <= _FEW_BITS or name == "gpu_share":
                few.append(digits)
            elif name in _AMOUNTS:
                many.append(digits)
    if by_length:
        many.append([(None, 0)] * _LENGTH_BITS)
    turns = [*zip_longest(*few), *zip_longest(*many)]
    length_mask = 0
    for source, bit in [each for turn in turns for each in turn if each][
        : place - tasks.bit_length()
    ]:
        place -= 1
        if source is None:
            length_mask |= 1 << place
        else:
            codes |= (source >> bit & 1) << place
    return Codes(codes, length_mask, queue_shift)


@small_kernel
def length_code(length: int, mask: int) -> int:
    """The leading bits of a length, written as a floating-point number, spread over the mask."""
    exponent = 0
    while length >> exponent >= 2 << _FRACTION_BITS:
        exponent += 1
    digits, code = (exponent << _FRACTION_BITS) + (length >> exponent), 0
    unused, rest = _LENGTH_BITS, mask
    while rest:
        unused, rest = unused - 1, rest & (rest - 1)
    digits >>= unused
    while mask:
        code |= (mask & -mask) * (digits & 1)
        digits, mask = digits >> 1, mask & (mask - 1)
    return code
