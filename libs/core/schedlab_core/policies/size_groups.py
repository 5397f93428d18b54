"""Nodes in groups of like size, by k-means on min-max scaled CPU and memory capacity."""

import warnings

import numpy as np

from schedlab_core.records import UNLIMITED, Floats, Ints

_TRIES = 10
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
    from scipy.cluster.vq import kmeans2

    random = np.random.default_rng(_SEED)
    with warnings.catch_warnings(action="ignore"):  # an empty group is simply dropped
        tries = [kmeans2(points, count, minit="++", rng=random) for _ in range(_TRIES)]
    errors = [round(((points - centres[labels]) ** 2).sum(), 9) for centres, labels in tries]
    best: Ints = tries[errors.index(min(errors))][1]
    return best
