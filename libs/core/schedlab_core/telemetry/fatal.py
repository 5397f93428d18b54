"""The fatal table: what each GPU last showed before a fault that stopped a task."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.results.schema import FAULTS
from schedlab_core.settings.trial import Settings
from schedlab_core.telemetry.dcgm import SHORT_NAMED
from schedlab_core.telemetry.gpus import GpuReadings, Gpus
from schedlab_core.telemetry.lookup import Points
from schedlab_core.telemetry.record import Record, column
from schedlab_core.telemetry.sampling import DEFAULT_STEP_S

_OF_THE_FAULT = ["trial", "time_s", "kind", "xid", "node", "gpu", "tasks_hit"]

FATAL = pa.schema(
    [
        *(FAULTS.field(name) for name in _OF_THE_FAULT),
        ("sample_s", pa.float64()),  # the last multiple of 15 s before the fault
        *((field.short_name, pa.float64()) for field in SHORT_NAMED),  # null if it has no GPU
    ]
)
"""A row a fault that stopped a task, in order of time."""


def fatal_table(tables: Mapping[str, pa.Table], settings: Settings, seed: int) -> pa.Table:
    faults = tables["faults"]
    faults = faults.filter(pc.greater(pc.list_value_length(faults["tasks_hit"]), 0))
    if not len(faults):
        return FATAL.empty_table()

    sample_s = (np.ceil(column(faults, "time_s") / DEFAULT_STEP_S) - 1) * DEFAULT_STEP_S
    values = np.full((len(SHORT_NAMED), len(faults)), np.nan)
    index = column(faults, "gpu", -1)
    rows = np.flatnonzero(index >= 0)
    if len(rows):
        gpus = Gpus(Record(tables, settings, seed))
        device = gpus.first_of_node[column(faults, "node_row")] + index
        rows = rows[np.lexsort((sample_s[rows], device[rows]))]
        at = GpuReadings(gpus, Points(device[rows], sample_s[rows]))
        values[:, rows] = [field.read(at) for field in SHORT_NAMED]
    readings = [pa.array(each, mask=np.isnan(each)) for each in values]
    return pa.table([*faults.select(_OF_THE_FAULT).columns, sample_s, *readings], schema=FATAL)
