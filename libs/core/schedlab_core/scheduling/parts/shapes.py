"""Shapes: requests that differ only in priority or queue fit alike, and are placed alike."""

import numpy as np

from schedlab_core.protocol.opening import REQUEST
from schedlab_core.records import Ints, Records

FIELDS: tuple[str, ...] = REQUEST.names or ()
SHAPE = tuple(name for name in FIELDS if name not in ("priority", "queue"))


def as_matrix(requests: Records) -> Ints:
    """The same memory, with a row a request and a column a field."""
    return requests.view(np.int64).reshape(-1, len(FIELDS))


def varying_fields(requests: Records) -> list[str]:
    matrix = as_matrix(requests)
    varies = (matrix != matrix[:1]).any(axis=0)
    return [name for name, differs in zip(FIELDS, varies, strict=True) if differs]


def classify(requests: Records, fields: tuple[str, ...]) -> Ints:
    """Number the requests from 0, so that those which are equal in these fields share a number."""
    varying = varying_fields(requests)
    columns = [requests[name] for name in varying if name in fields]
    if len(columns) == len(varying):
        return np.arange(len(requests))
    classes = np.zeros(len(requests), np.int64)
    if columns:
        order = np.lexsort(columns)
        classes[order[1:]] = np.any([np.diff(each[order]) for each in columns], axis=0).cumsum()
    return classes
