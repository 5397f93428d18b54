"""Policies for the scheduler service to host, good and bad."""

import os
import re
import signal
import time

import numpy as np

import schedlab


@schedlab.policy
def my_lrp(nodes, task):
    """lrp once more."""
    print("a plugin may print")
    return -(nodes.cpu_util + nodes.memory_util)


@schedlab.policy
class Wandering:
    def __init__(self, rng, spread=1.0):
        self.rng, self.spread, self.calls = rng, spread, 0

    def score(self, nodes, task):
        self.calls += 1
        return self.rng.normal(nodes.index % self.calls, self.spread)


@schedlab.queue_order
def widest_first(task):
    return -task.cpu


@schedlab.policy
def unruly(nodes, task, how="", pause_s=0.0):
    time.sleep(pause_s)
    if how == "raises":
        return nodes.free_cpu[len(nodes)]
    if how == "exits":
        os._exit(3)
    if how == "crashes":
        os.kill(os.getpid(), signal.SIGBUS)
    if how == "holds the GIL":
        re.match("(a+)+b", "a" * 100)
    while how == "sleeps":
        time.sleep(0.01)
    return np.full(len(nodes), np.nan if how == "gives NaN" else 0.0)
