"""Savings for a process that is ours alone. The Python API leaves its caller's as it is."""

import atexit
import gc
import os
import sys


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def import_lightly() -> None:
    """Call before anything imports NumPy or Arrow."""
    if "pyarrow" in sys.modules:
        return
    # Trials take a core each, and OpenBLAS would start a spinning thread on every core for each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make objects that live to the end: collecting among them is a fifth of start-up.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    import pyarrow as pa

    # Arrow's first array imports pandas wherever that is installed. It looks only once.
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)
