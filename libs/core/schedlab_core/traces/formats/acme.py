"""The job logs of Acme (InternLM/AcmeTrace) and Helios (S-Lab-System-Group/HeliosData).

Their `duration` and `queue` columns are not read: Kalos's `duration` includes the wait, and
`queue` is a wait, not a name. Both follow from the three times.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from schedlab_core.files import limits
from schedlab_core.tables import task_table
from schedlab_core.traces.formats.base import (
    MAX_CORES,
    NEVER_STARTED,
    TableFormat,
    elapsed,
    micros,
    names,
    share_out,
    time_so_far,
)
from schedlab_core.traces.numbers import amount, is_among
from schedlab_core.traces.sheet import Sheet
from schedlab_core.traces.times import Calendar


def _tasks(sheet: Sheet) -> pa.Table:
    calendar = Calendar(sheet)
    submit, start, end = (calendar.read(f"{event}_time") for event in ("submit", "start", "end"))
    sheet.refuse(np.isnan(submit), "submit_time", "where a time is needed")
    wait = elapsed(sheet, submit, start, "start_time", "submission")
    duration = elapsed(sheet, start, end, "end_time", "start")
    running = ~np.isnan(start) & np.isnan(end) & is_among(sheet.text("state"), ("running",))
    sheet.never_ran[NEVER_STARTED] = np.isnan(start)

    nodes = np.maximum(amount(sheet, "node_num", most=limits.MAX_WORKERS, whole=True), 1)
    memory_mib = amount(sheet, "mem_per_pod_gb", blank=0, most=1e9) * 1024 * nodes
    lacking = "GPU models" if "mem_per_pod_gb" in sheet else "memory and no GPU models"
    sheet.notes.append(f"It gives no {lacking}.")
    cores = amount(sheet, "cpu_num", most=MAX_CORES)
    gpus = amount(sheet, "gpu_num", most=1e6, whole=True)
    return task_table(
        task=names(sheet, "job_id"),
        duration_us=micros(np.where(running, time_so_far(start, submit, end), duration)),
        queue=sheet.text("vc"),
        user=sheet.text("user"),
        recorded_wait_us=micros(wait),
        still_running=running,
        **share_out(sheet, nodes, cores, memory_mib, gpus),
        submit_us=micros(calendar.from_first(submit)),
    )


_COUNTS = ("node_num", "gpu_num", "cpu_num")
ACME = TableFormat(
    "acme",
    "tasks",
    required=("job_id", *_COUNTS, "submit_time", "start_time", "end_time"),
    optional=("user", "state", "mem_per_pod_gb"),
    numeric=(*_COUNTS, "mem_per_pod_gb"),
    decode=_tasks,
)
HELIOS = replace(ACME, name="helios", required=(*ACME.required, "vc"))
