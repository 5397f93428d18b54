"""Numbers kept in order of falling key, then of rising tie, and then of rising number."""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, small_kernel
from schedlab_core.records import Floats, Ints


class Line(Struct):
    """An array with room at both ends, so a change moves only what lies nearer to one of them."""

    keys: Floats = array(np.float64)  # by number
    ties: Ints = array()  # likewise; like a key, one may change only while its item is out
    items: Ints = array()
    head: int = integer()
    length: int = integer()

    def __init__(self, size: int) -> None:
        ties, items = np.zeros(size, np.int64), np.zeros(2 * size + 4, np.int64)
        super().__init__(keys=np.zeros(size), ties=ties, items=items, head=size + 2)


@inline_kernel
def item_at(line: Line, rank: int) -> int:
    item: int = line.items[line.head + rank]
    return item


@inline_kernel
def _is_before(keys: Floats, ties: Ints, one: int, other: int) -> bool:
    if keys[one] != keys[other]:
        return bool(keys[one] > keys[other])
    return bool(ties[one] < ties[other] if len(ties) and ties[one] != ties[other] else one < other)


@small_kernel
def rank_of(line: Line, item: int) -> int:
    """Where it is, or would be with the key that it had last."""
    low, high = 0, line.length
    while low < high:
        middle = (low + high) >> 1
        if _is_before(line.keys, line.ties, item_at(line, middle), item):
            low = middle + 1
        else:
            high = middle
    return low


@small_kernel
def insert(line: Line, item: int, key: float) -> None:
    line.keys[item] = key
    if line.head == 0 or line.head + line.length == len(line.items):
        middle = (len(line.items) - line.length) >> 1
        _move(line.items, line.head, line.length, middle)
        line.head = middle
    rank = rank_of(line, item)
    if 2 * rank < line.length:
        _move(line.items, line.head, rank, line.head - 1)
        line.head -= 1
    else:
        _move(line.items, line.head + rank, line.length - rank, line.head + rank + 1)
    line.items[line.head + rank] = item
    line.length += 1


@small_kernel
def remove(line: Line, item: int) -> None:
    rank = rank_of(line, item)
    line.length -= 1
    if 2 * rank < line.length:
        _move(line.items, line.head, rank, line.head + 1)
        line.head += 1
    else:
        _move(line.items, line.head + rank + 1, line.length - rank, line.head + rank)


@small_kernel
def _move(items: Ints, source: int, count: int, target: int) -> None:
    if target < source:
        for at in range(count):
            items[target + at] = items[source + at]
    else:
        for at in range(count - 1, -1, -1):
            items[target + at] = items[source + at]


@small_kernel
def sort(keys: Floats, items: Ints, spare: Ints, first: int, stop: int) -> bool:
    return sort_with_ties(keys, spare[:0], items, spare, first, stop)


@small_kernel
def sort_with_ties(
    keys: Floats, ties: Ints, items: Ints, spare: Ints, first: int, stop: int
) -> bool:
    """Put a stretch of items in a line's order by merging, and return whether any moved."""
    moved, width = False, 1
    while width < stop - first:
        for left in range(first, stop - width, 2 * width):
            right, end = left + width, min(left + 2 * width, stop)
            if _is_before(keys, ties, items[right], items[right - 1]):
                moved = True
                for at in range(width):
                    spare[at] = items[left + at]
                at, target = 0, left
                while at < width:
                    if right < end and _is_before(keys, ties, items[right], spare[at]):
                        items[target], right = items[right], right + 1
                    else:
                        items[target], at = spare[at], at + 1
                    target += 1
        width *= 2
    return moved
