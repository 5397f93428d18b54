"""Checks on the columns of our own format that are in Slurm's notations."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.plurals import counted
from schedlab_core.traces.constraints import read_constraint
from schedlab_core.traces.dependencies import read_dependency
from schedlab_core.traces.formats.slurm_values import expand_hosts
from schedlab_core.traces.job_ids import rows_by_name
from schedlab_core.traces.raw_table import RawTable, as_mask
from schedlab_core.traces.slurm_columns import DECLARED, texts, values

NOTATIONS: dict[str, Callable[[str], object]] = {
    "slurm_dependency": read_dependency,
    "slurm_constraint": read_constraint,
    "slurm_nodelist": expand_hosts,
    "slurm_exclude": expand_hosts,
}
"""Each raises ValueError."""


def check_slurm_columns(raw: RawTable, tasks: pa.Table, key_of: Callable[[str], str]) -> None:
    if not DECLARED.keys() & set(tasks.column_names):
        return
    # What a Slurm accepted is not refused, even if we cannot follow it.
    is_typed = ~values(tasks, "slurm_recorded")
    for name, read in NOTATIONS.items():
        cells = texts(tasks, name)
        checked = cells if name == "slurm_dependency" else cells.filter(is_typed)
        for text in pc.unique(checked).to_pylist():
            try:
                read(text)
            except ValueError as error:
                raw.refuse(as_mask(pc.equal(cells, text)), key_of(name), str(error))
    workers = np.asarray(tasks["workers"])
    for name, is_beyond, side in (("min", np.greater, "more"), ("max", np.less, "less")):
        bound = values(tasks, f"slurm_{name}_nodes")
        why = f"is {side} than the task's workers; leave it blank, or change one of them"
        raw.refuse((bound > 0) & is_beyond(bound, workers), key_of(f"slurm_{name}_nodes"), why)
    _note_unknown_parents(raw, tasks, texts(tasks, "slurm_dependency").filter(is_typed & raw.keep))


def _note_unknown_parents(raw: RawTable, tasks: pa.Table, dependencies: pa.ChunkedArray) -> None:
    read = map(read_dependency, pc.unique(dependencies).to_pylist())
    named = {condition.job for each in read for condition in each.conditions} - {""}
    if named and (unknown := sorted(named.difference(rows_by_name(tasks["task"], named)))):
        raw.notes.append(
            "A dependency on a task that the file lacks is taken to be met "
            f"({counted(len(unknown), 'name')}, such as {unknown[0]!r})."
        )
