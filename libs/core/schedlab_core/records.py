"""The NumPy records that Python and compiled code share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]

NONE = -1
"""In place of an index."""
UNLIMITED = 1 << 60
"""A capacity or a queue's maximum that the input does not give."""


def record(ints: str, floats: str = "", small_ints: str = "") -> np.dtype[np.void]:
    """A record type of int64, float64 and int32 fields, from their names."""
    kinds = (("<i8", ints), ("<f8", floats), ("<i4", small_ints))
    fields = [(name, kind) for kind, names in kinds for name in names.split()]
    return np.dtype(fields, align=True)
