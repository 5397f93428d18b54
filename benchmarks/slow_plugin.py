"""A policy that scores one node at a time in plain Python, so that its replica sets the pace."""

import math

import numpy as np

import schedlab


@schedlab.policy
def slow(nodes: schedlab.Nodes, task: schedlab.Task) -> np.ndarray:
    """Prefers free CPU, by a long way round."""
    return np.array([sum(math.sqrt(free + step) for step in range(50)) for free in nodes.free_cpu])
