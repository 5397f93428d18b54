"""What the free part of a device is worth, given the shares that tasks ask for.

Packing shares into devices is a cutting-stock problem. Its dual prices each share by the part of
a device that it really costs: 0.81 costs a whole one if nothing small will fill the rest. A free
part is then worth the dearest set of shares that fits it. The prices come from iterative scaling
on a smoothed form of the problem (Darroch and Ratcliff, 1972), in which a device's pattern of
shares has a weight of exp(their prices / SMOOTHING).
"""

import math

import numpy as np

from schedlab_core.compiled import Struct, array, entry, kernel
from schedlab_core.records import Floats, Ints, Records
from schedlab_core.units import MILLI

SMOOTHING = 6.0
ROUNDS = 300
DAMPING = 0.3


class Packing(Struct):
    shares: Ints = array()  # ascending
    rates: Floats = array(np.float64)  # tasks with each share, for a unit of demand
    weights: Floats = array(np.float64)  # exp(price / SMOOTHING)
    used: Floats = array(np.float64)  # the mean number of each in a device
    patterns: Floats = array(np.float64)  # by free share: the weight of all ways to fill it
    reached: Floats = array(np.float64)  # by free share: the weight of all ways to leave it


def hole_values(profile: Records) -> Floats:
    """By free share, in thousandths of an empty device."""
    counts = np.bincount(profile["gpu_share"], profile["count"], MILLI + 1)
    shares = np.flatnonzero(counts[1:MILLI]) + 1
    if not len(shares):
        return np.arange(MILLI + 1.0)
    packing = Packing(
        shares=shares,
        rates=counts[shares] / (counts[shares] * shares).sum(),
        weights=np.array([math.exp(share / SMOOTHING) / len(shares) for share in shares]),
        used=np.zeros(len(shares)),
        patterns=np.ones(MILLI + 1),
        reached=np.zeros(MILLI + 1),
    )
    price_shares(packing)
    logs = np.log(packing.patterns)
    values: Floats = (logs / logs[-1] * MILLI).round(1)  # hides the last bits of any logarithm
    return values


@entry
def price_shares(packing: Packing) -> int:
    shares = packing.shares
    for _ in range(ROUNDS):
        _weigh_patterns(packing)
        filled = _count_use(packing)
        excess = math.log(packing.patterns[MILLI]) - MILLI / SMOOTHING
        for kind in range(len(shares)):
            # Toward the profile's mix, by a bounded step; and so that a device is worth 1,000.
            step = DAMPING * math.log(packing.rates[kind] * filled / packing.used[kind])
            step = min(max(step, -shares[kind] / 100), shares[kind] / 100)
            packing.weights[kind] *= math.exp(step - excess * shares[kind] / MILLI)
    return 0


@kernel
def _weigh_patterns(packing: Packing) -> None:
    for free in range(MILLI + 1):
        total = 1.0
        for kind in range(len(packing.shares)):
            if packing.shares[kind] <= free:
                total += packing.weights[kind] * packing.patterns[free - packing.shares[kind]]
        packing.patterns[free] = total


@kernel
def _count_use(packing: Packing) -> float:
    """Fills `used`, and returns the mean part of a device that is filled."""
    for free in range(MILLI):
        packing.reached[free] = 0.0
    packing.reached[MILLI] = 1 / packing.patterns[MILLI]
    for kind in range(len(packing.shares)):
        packing.used[kind] = 0.0
    filled = 0.0
    for free in range(MILLI, 0, -1):
        for kind in range(len(packing.shares)):
            left = free - packing.shares[kind]
            if left >= 0:
                weight = packing.reached[free] * packing.weights[kind]
                packing.reached[left] += weight
                packing.used[kind] += weight * packing.patterns[left]
                filled += weight * packing.patterns[left] * packing.shares[kind]
    return filled
