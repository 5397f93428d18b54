"""A plugin whose choices a test can change between two runs of a trial."""

import time
from pathlib import Path

import numpy as np

import schedlab


@schedlab.policy
def changing(nodes, task, file=""):
    """Takes the `first` or the `last` node that fits, as `file` says. Waits while that is empty."""
    while not (choice := Path(file).read_text()):
        time.sleep(0.02)
    return np.arange(len(nodes)) * {"first": -1.0, "last": 1.0}[choice]
