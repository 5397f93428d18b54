"""A plugin that keeps its simulator waiting."""

import time

import schedlab


@schedlab.policy
def sleepy(nodes, task):
    """Sleeps for 50 ms a call."""
    time.sleep(0.05)
    return nodes.free_cpu
