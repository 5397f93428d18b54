"""A plugin that lets a test decide when a trial ends."""

import os
import time

import numpy as np

import schedlab


@schedlab.policy
def gated(nodes, task, gate=""):
    """Takes the first node that fits, once there is a file at `gate`."""
    while not os.path.exists(gate):
        time.sleep(0.02)
    return np.zeros(len(nodes))
