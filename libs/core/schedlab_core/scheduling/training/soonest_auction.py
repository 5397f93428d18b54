"""Sharing out GPUs of several models by a Dutch auction.

A model's price falls while any of it is unsold. At each price the bidders, in turn, change to the
bid that leaves them the most, if it fits in what is unsold. It ends when no better bid fits.
"""

import numpy as np
from numpy.typing import NDArray

from schedlab_core.compiled import Struct, array, entry, kernel
from schedlab_core.records import NONE, Floats, Ints

_FALL = 0.9
_LEAST_GAIN = 1.001


class Auction(Struct):
    # By bid:
    model: Ints = array()
    gpus: Ints = array()
    charged: Floats = array(np.float64)  # the GPUs that it pays for
    value: Floats = array(np.float64)
    # By bidder:
    first: Ints = array()  # its first bid; and one more, for the end
    won: Ints = array()  # a bid, or NONE
    # By model:
    unsold: Ints = array()
    prices: Floats = array(np.float64)
    limits: Floats = array(np.float64)  # the most that a better bid which fits could pay


def auction(
    bidder: Ints, model: Ints, gpus: Ints, value: Floats, is_held: NDArray[np.bool_], supply: Ints
) -> Ints:
    """The bids that win, at most one a bidder. Bidders rise, and values are above 0."""
    # A price is right only to a step. Holders pay that much less, so that none moves for it.
    charged = gpus * np.where(is_held, _FALL, 1)
    state = Auction(
        model=np.ascontiguousarray(model),
        gpus=np.ascontiguousarray(gpus),
        charged=charged,
        value=value,
        first=bidder.searchsorted(np.arange(bidder[-1] + 2)),
        won=np.full(bidder[-1] + 1, NONE),
        unsold=supply.copy(),
        prices=np.full(len(supply), (value / np.maximum(charged, 1)).max()),
        limits=np.zeros(len(supply)),
    )
    sell(state)
    return np.compress(state.won != NONE, state.won)


@entry
def sell(state: Auction) -> int:
    while True:
        has_changed, highest = False, 0.0
        for bidder in range(len(state.won)):
            has_changed |= _take_turn(state, bidder)
        for limit in state.limits:
            highest = max(highest, limit)
        if not (highest or has_changed):
            return 0
        for model in range(len(state.prices)):
            if highest and (state.unsold[model] or state.limits[model]):
                state.prices[model] = min(state.prices[model] * _FALL, highest)
            state.limits[model] = 0


@kernel
def _take_turn(state: Auction, bidder: int) -> bool:
    own = best = state.won[bidder]
    most = enough = 0.0
    if own != NONE:
        state.unsold[state.model[own]] += state.gpus[own]
        most = state.value[own] - state.prices[state.model[own]] * state.charged[own]
        enough = state.value[own] * _LEAST_GAIN
    for bid in range(state.first[bidder], state.first[bidder + 1]):
        model, value, charged = state.model[bid], state.value[bid], state.charged[bid]
        if state.gpus[bid] <= state.unsold[model]:
            if value - state.prices[model] * charged > most:
                best, most = bid, value - state.prices[model] * charged
            if value > enough and value > state.limits[model] * max(charged, 1):
                state.limits[model] = value / max(charged, 1)
    if best != NONE:
        state.unsold[state.model[best]] -= state.gpus[best]
    state.won[bidder] = best
    return bool(best != own)
