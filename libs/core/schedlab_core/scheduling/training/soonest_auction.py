"""Sharing out GPUs of several models by a Dutch auction."""

from typing import NamedTuple

import numpy as np

from schedlab_core.records import NONE, Floats, Ints

_FALL = 0.9
_LEAST_GAIN = 1.001


class Bids(NamedTuple):
    """Each entry is one way in which a bidder could run."""

    bidder: Ints  # rising; of two that want the same GPUs at one price, the first gets them
    model: Ints
    gpus: Ints
    value: Floats  # above 0


def auction(bids: Bids, supply: Ints) -> Ints:
    """The winning bids, at most one a bidder.

    A model's price falls while any of it is unsold. At each price a bidder trades up to the bid
    that leaves it the most, if that fits in what is unsold. It ends when nobody can trade up.
    """
    bidder, model, gpus, value = bids
    free, bidders = supply.tolist(), bidder[-1] + 1
    prices = np.full(len(free), (value / np.maximum(gpus, 1)).max())
    won = np.full(bidders, NONE)
    won_model, won_gpus = np.zeros((2, bidders), np.int64)
    won_value = np.zeros(bidders)
    live = np.arange(len(value))
    while True:
        live = live[value[live] > won_value[bidder[live]] * _LEAST_GAIN]
        who, where, size = bidder[live], model[live], gpus[live]
        unsold = np.array(free)
        fits = size <= unsold[where] + won_gpus[who] * (won_model[who] == where)
        if not fits.any():
            return np.compress(won != NONE, won)
        highest = (value[live] / np.maximum(size, 1))[fits].max()
        prices = np.where(unsold > 0, np.minimum(prices, highest) * _FALL, prices)
        surplus = value[live] - prices[where] * size
        keen = np.flatnonzero(fits & (surplus > (won_value - prices[won_model] * won_gpus)[who]))
        keen = keen[np.lexsort((-surplus[keen], who[keen]))]
        served = NONE
        columns = (column[keen].tolist() for column in (live, who, where, size))
        for bid, one, wanted, count in zip(*columns, strict=True):
            if one == served:
                continue
            had, back = int(won_model[one]), int(won_gpus[one])
            if count <= free[wanted] + back * (had == wanted):
                free[had] += back
                free[wanted] -= count
                won[one], won_model[one], won_gpus[one] = bid, wanted, count
                won_value[one], served = value[bid], one
