"""Nodes in groups of like size, by k-means on min-max scaled CPU and memory capacity."""

import numpy as np

from schedlab_core.records import UNLIMITED, Floats, Ints

_TRIES = 10
_ROUNDS = 10
_SEED = 0


def group_by_size(cpu: Ints, memory: Ints, count: int) -> Ints:
    """Each node's group, of at most `count`. Groups are numbered by their smallest member."""
    finite = memory[memory < UNLIMITED]
    memory = np.minimum(memory, 2 * finite.max(initial=0) + 1)
    order = np.lexsort((memory, cpu))  # so that the order of the nodes changes no group
    points = np.column_stack((cpu, memory))[order].astype(np.float64)
    labels = np.concatenate(([0], np.diff(points, axis=0).any(axis=1).cumsum()))
    if labels[-1] >= count:
        labels = _k_means((points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1), count)
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    groups = np.empty(len(cpu), np.int64)
    groups[order] = firsts.argsort().argsort()[places]
    return groups


def _k_means(points: Floats, count: int) -> Ints:
    """The best of some tries of SciPy's `kmeans2`, whose import takes as long as ten trials."""
    random = np.random.default_rng(_SEED)
    tries = [_settle(points, _first_centres(points, count, random)) for _ in range(_TRIES)]
    return min(tries, key=lambda each: round(each[0], 9))[1]


def _first_centres(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """k-means++: a point's chance is its squared distance from the centres so far."""
    picks, nearest = [random.integers(len(points))], np.full(len(points), np.inf)
    while len(picks) < count:
        nearest = np.minimum(nearest, _squared_distances(points, points[picks[-1:]])[0])
        picks.append(np.searchsorted((nearest / nearest.sum()).cumsum(), random.uniform()))
    return points[picks]


def _settle(points: Floats, centres: Floats) -> tuple[np.float64, Ints]:
    """Lloyd's rounds. Returns the squared error, and each point's group."""
    for _ in range(_ROUNDS):
        labels, last = _squared_distances(points, centres).argmin(axis=0), centres
        sizes = np.bincount(labels, minlength=len(centres))[:, None]
        sums = np.column_stack([np.bincount(labels, each, len(centres)) for each in points.T])
        centres = np.where(sizes, sums / sizes.clip(1), centres)
        if np.array_equal(centres, last):
            break
    return ((points - centres[labels]) ** 2).sum(), labels


def _squared_distances(points: Floats, centres: Floats) -> Floats:
    """[centre, point]."""
    squares: Floats = (points[:, 0] - centres[:, :1]) ** 2 + (points[:, 1] - centres[:, 1:]) ** 2
    return squares
