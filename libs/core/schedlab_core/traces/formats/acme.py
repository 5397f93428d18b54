"""The job logs of Acme (InternLM/AcmeTrace) and Helios (S-Lab-System-Group/HeliosData).

Their `duration` and `queue` columns are not read: Kalos's `duration` includes the wait, and
`queue` is a wait, not a name. Both follow from the three times.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from schedlab_core.tables import task_table
from schedlab_core.task_columns import MAX_CORES, MAX_WORKERS
from schedlab_core.traces.formats.base import (
    NEVER_STARTED,
    TableFormat,
    elapsed,
    micros,
    names,
    share_out,
    time_so_far,
)
from schedlab_core.traces.numbers import amount, is_among
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.traces.times import Calendar


def _tasks(raw: RawTable) -> pa.Table:
    calendar = Calendar(raw)
    submit, start, end = (calendar.read(f"{event}_time") for event in ("submit", "start", "end"))
    raw.refuse(np.isnan(submit), "submit_time", "where a time is needed")
    wait = elapsed(raw, submit, start, "start_time", "submission")
    duration = elapsed(raw, start, end, "end_time", "start")
    running = ~np.isnan(start) & np.isnan(end) & is_among(raw.text("state"), ("running",))
    raw.never_ran[NEVER_STARTED] = np.isnan(start)

    nodes = np.maximum(amount(raw, "node_num", most=MAX_WORKERS, whole=True), 1)
    memory_mib = amount(raw, "mem_per_pod_gb", blank=0, most=1e9) * 1024 * nodes
    lacking = "GPU models" if "mem_per_pod_gb" in raw else "memory and no GPU models"
    raw.notes.append(f"It gives no {lacking}.")
    cores = amount(raw, "cpu_num", most=MAX_CORES)
    gpus = amount(raw, "gpu_num", most=1e6, whole=True)
    return task_table(
        task=names(raw, "job_id"),
        duration_us=micros(np.where(running, time_so_far(start, submit, end), duration)),
        queue=raw.text("vc"),
        user=raw.text("user"),
        recorded_wait_us=micros(wait),
        still_running=running,
        **share_out(raw, nodes, cores, memory_mib, gpus),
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
