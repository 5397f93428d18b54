"""The NumPy records that Python and compiled code share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

NONE = -1
"""In place of an index."""
UNLIMITED = 1 << 60
"""A capacity or a queue's maximum that the input does not give."""


def record(ints: str, floats: str = "") -> np.dtype[np.void]:
    """A record type of int64 and float64 fields, from their names."""
    fields = [(name, "<i8") for name in ints.split()] + [(name, "<f8") for name in floats.split()]
    return np.dtype(fields, align=True)
