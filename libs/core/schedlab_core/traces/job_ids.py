"""The parts of Slurm's job ids: `12`, an array's task `12_3`, and a component `12+1`."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import NONE, Ints
from schedlab_core.traces.numbers import captured
from schedlab_core.traces.raw_table import as_mask


class JobIds(NamedTuple):
    """The parts of Slurm's job ids. NONE where a name has no such part."""

    job: Ints
    element: Ints
    component: Ints


def job_ids(names: Any) -> JobIds:
    pattern = r"^(?P<job>\d{1,15})(?:_(?P<element>\d{1,15})|_\[.*|\+(?P<component>\d{1,15}))?$"
    groups = pc.extract_regex(names, pattern)
    parts = (np.nan_to_num(captured(groups, part), nan=NONE) for part in JobIds._fields)
    return JobIds(*(part.astype(np.int64) for part in parts))


def job_names(names: Any) -> Any:
    """Less the number of an array's task or of a component."""
    return pc.replace_substring_regex(names, r"[_+]\d+$|_\[.*$", "")


def rows_by_name(names: Any, wanted: Collection[str]) -> dict[str, list[int]]:
    """The rows of each of these tasks; or, where no task has the name, of that whole job."""
    found: dict[str, list[int]] = {}
    for column in (job_names(names), names):
        rows = np.flatnonzero(as_mask(pc.is_in(column, pa.array(list(wanted), pa.string()))))
        these = defaultdict(list)
        for row, name in zip(rows.tolist(), column.take(rows).to_pylist(), strict=True):
            these[name].append(row)
        found |= these
    return found


def codes_of(cells: Any) -> Ints:
    """A number for each cell, the same for equal cells."""
    return np.asarray(pc.index_in(cells, pc.unique(cells)), np.int64)
