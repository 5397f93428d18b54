"""Reading what a Python scheduler passes to the cluster's methods."""

import operator
from typing import Any

import numpy as np

from schedlab_core.errors import suggest
from schedlab_core.records import NONE, Ints
from schedlab_core.tables import canonical_gpu_model


class BadDecision(ValueError):
    """A scheduler asked for what cannot be. Nothing has changed."""


def whole(value: Any) -> int | None:
    try:
        return None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        return None


def shown(value: Any) -> str:
    return f"{value.item() if isinstance(value, np.generic) else value!r:.60}"


def counts(values: Any, name: str) -> Ints | int:
    """Whole numbers from 0 on, or NONE for the default."""
    if values is None:
        return NONE
    array = np.asarray(values)
    if array.size and (array.dtype.kind not in "iu" or array.min() < NONE):
        raise BadDecision(f"{name} takes whole numbers, not {shown(values)}")
    return array.astype(np.int64, copy=False)


def models(values: Any, names: tuple[str, ...]) -> Ints | int:
    """Indexes into `names`, from those or from the names themselves. NONE is any."""
    if values is None or isinstance(values, str):
        return model(values, names)
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        each = [model(value, names) for value in array.ravel().tolist()]
        return np.array(each, np.int64).reshape(array.shape)
    if array.size and not NONE <= array.min() <= array.max() < len(names):
        model(array.min() if array.min() < NONE else array.max(), names)
    return array.astype(np.int64, copy=False)


def model(value: Any, names: tuple[str, ...]) -> int:
    index = NONE if value is None else whole(value)
    if index is not None and NONE <= index < len(names):
        return index
    if (name := canonical_gpu_model(str(value))) in names:
        return names.index(name)
    if not name:
        return NONE
    raise BadDecision(f"no node has the GPU model {shown(value)}; {suggest(name, names)}")
