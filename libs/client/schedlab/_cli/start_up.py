"""Savings for a process that is ours alone. The Python API leaves its caller's as it is."""

import atexit
import gc
import os
import sys

from schedlab_core.without_pandas import keep_pandas_out

_LARGEST_REUSED = 31 << 20
"""Just under the limit of the dynamic M_MMAP_THRESHOLD; see mallopt(3)."""


def import_lightly() -> None:
    """Call before anything imports NumPy or Arrow."""
    if "pyarrow" in sys.modules:
        return
    # Trials take a core each, and OpenBLAS would start a spinning thread on every core for each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make objects that live to the end: collecting among them is a fifth of start-up.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Once it has freed a block, glibc reuses smaller ones, where each trial would fault in its own.
    bytes(_LARGEST_REUSED)
    keep_pandas_out()
    gc.freeze()
