"""Sets of nodes as bits, since a backfill pass intersects thousands of them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from schedlab_core.compiled import inline_kernel, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.records import Ints

BITS = 63
"""To a word, so that none is negative."""


def word_count(nodes: int) -> int:
    return -(-nodes // BITS)


def node_set(members: NDArray[np.bool_]) -> Ints:
    padded = np.zeros(word_count(len(members)) * BITS, np.int64)
    padded[: len(members)] = members
    words: Ints = (padded.reshape(-1, BITS) << np.arange(BITS)).sum(axis=1)
    return words


def node_sets(each: Iterable[NDArray[np.bool_]], nodes: int) -> Ints:
    """Several sets of nodes, a row of words for each."""
    rows = [node_set(members) for members in each]
    return np.array(rows, np.int64).reshape(len(rows), word_count(nodes))


@inline_kernel
def has(nodes: Ints, node: int) -> bool:
    found: bool = nodes[node // BITS] >> (node % BITS) & 1 != 0
    return found


@inline_kernel
def put(nodes: Ints, node: int, is_in: bool) -> None:
    bit = 1 << (node % BITS)
    nodes[node // BITS] = nodes[node // BITS] | bit if is_in else nodes[node // BITS] & ~bit


@inline_kernel
def lowest_bit(word: int) -> int:
    return bit_count((word & -word) - 1)


@small_kernel
def common_count(one: Ints, other: Ints) -> int:
    count = 0
    for at in range(len(one)):
        count += bit_count(one[at] & other[at])
    return count
