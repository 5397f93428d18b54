"""Sets of settings, as arrays of flags with an axis for each varied key.

One setting is *below* another if none of its keys is further along its range.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from schedlab_core.records import Flags, Floats, Ints
from schedlab_core.search.readings import Setting

_MOST_COMPARED = 20_000


def mask_of(settings: Iterable[Setting], shape: Sequence[int]) -> Flags:
    mask = np.zeros(shape, bool)
    for setting in settings:
        mask[setting] = True
    return mask


def count_below(mask: Flags) -> Ints:
    """For each setting, how many of these are it or below it."""
    counts = mask.astype(np.int64)
    for axis in range(mask.ndim):
        counts = counts.cumsum(axis)
    return counts


def count_above(mask: Flags) -> Ints:
    return np.flip(count_below(np.flip(mask)))


def at_or_below(settings: Iterable[Setting], shape: Sequence[int]) -> Flags:
    return count_above(mask_of(settings, shape)) > 0


def at_or_above(settings: Iterable[Setting], shape: Sequence[int]) -> Flags:
    return count_below(mask_of(settings, shape)) > 0


def uppermost(mask: Flags) -> Flags:
    """The settings of the set that have no other of it above them."""
    found: Flags = mask & (count_above(mask) == 1)
    return found


def neighbours(setting: Setting, shape: Sequence[int]) -> Flags:
    mask = np.zeros(shape, bool)
    mask[tuple(slice(max(place - 1, 0), place + 2) for place in setting)] = True
    return mask


def line_to(setting: Setting) -> list[Setting]:
    """The settings nearest the straight line from the lowest to this one."""
    shares = np.linspace(0, 1, max(setting) + 1)
    return _settings(np.rint(np.outer(shares, setting)).astype(np.int64))


def lowest(mask: Flags, values: Floats, count: int) -> list[Setting]:
    """The `count` settings of the set with the least values, in that order."""
    return _settings(np.argwhere(mask)[np.argsort(values[mask], kind="stable")[:count]])


def spread_out(mask: Flags, taken: Iterable[Setting], count: int) -> list[Setting]:
    """Each in turn is the farthest from those taken before it."""
    places = np.argwhere(mask)
    places = places[:: len(places) // _MOST_COMPARED + 1]
    scale = 1 / np.array(mask.shape)
    distances = np.full(len(places), np.inf)

    def take(setting: Setting) -> None:
        np.minimum(distances, (((places - setting) * scale) ** 2).sum(axis=1), out=distances)

    for setting in taken:
        take(setting)
    chosen: list[Setting] = []
    while len(chosen) < count and distances.any():
        chosen += _settings(places[[distances.argmax()]])
        take(chosen[-1])
    return chosen


def _settings(places: Ints) -> list[Setting]:
    return list(map(tuple, places.tolist()))
