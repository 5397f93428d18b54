"""Text columns of generated nodes and tasks."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.tables import split_list


def numbered(prefix: str | pa.ChunkedArray, count: int, separator: str = "-") -> pa.Array:
    """PREFIX-0, PREFIX-1 and so on, from one prefix or a column of them."""
    numbers = pa.array(np.arange(count)).cast(pa.string())
    return pc.binary_join_element_wise(prefix, numbers, separator)


def joined(items: Iterable[str]) -> str:
    return "|".join(split_list("|".join(items)))
