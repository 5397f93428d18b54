"""Alibaba's 2026 spot-GPU trace (alibaba/clusterdata, cluster-trace-v2026-spot-gpu)."""

import numpy as np
import pyarrow as pa

from schedlab_core.files import limits
from schedlab_core.tables import node_table, task_table
from schedlab_core.traces.formats.base import (
    MAX_CORES,
    TableFormat,
    gpu_request,
    micros,
    names,
    node_gpus,
)
from schedlab_core.traces.numbers import amount, integers, is_among, number
from schedlab_core.traces.sheet import Sheet
from schedlab_core.traces.times import span
from schedlab_core.units import MILLI


def _nodes(sheet: Sheet) -> pa.Table:
    sheet.notes.append("It gives no memory, so memory is unlimited.")
    return node_table(
        node=names(sheet, "node_name"),
        cpu_milli=integers(amount(sheet, "cpu_num", most=MAX_CORES), MILLI),
        gpus=node_gpus(sheet, "gpu_capacity_num", number(sheet, "gpu_capacity_num")),
        gpu_model=sheet.text("gpu_model"),
    )


def _tasks(sheet: Sheet) -> pa.Table:
    sheet.notes.append("Requests are taken to be per worker. It gives no memory and no waits.")
    job_type = sheet.text("job_type")
    sheet.refuse(~is_among(job_type, ("hp", "spot")), "job_type", "is neither HP nor Spot")
    workers = amount(sheet, "worker_num", least=1, most=limits.MAX_WORKERS, whole=True)
    return task_table(
        task=names(sheet, "job_name"),
        submit_us=micros(span(sheet, "submit_time", blank=None)),
        duration_us=micros(span(sheet, "duration")),
        cpu_milli=integers(amount(sheet, "cpu_request", most=MAX_CORES), MILLI),
        gpu_milli=gpu_request(sheet, "gpu_request", number(sheet, "gpu_request")),
        gpu_models=sheet.text("gpu_model"),
        workers=integers(workers),
        queue=sheet.text("organization"),
        priority=is_among(job_type, ("hp",)).astype(np.int64),
    )


NODES = TableFormat(
    "spot",
    "nodes",
    required=("node_name", "cpu_num", "gpu_capacity_num", "gpu_model"),
    optional=(),
    numeric=("cpu_num", "gpu_capacity_num"),
    decode=_nodes,
)
_NUMBERS = ("cpu_request", "gpu_request", "worker_num", "submit_time", "duration")
TASKS = TableFormat(
    "spot",
    "tasks",
    required=("job_name", "gpu_model", "job_type", *_NUMBERS),
    optional=("organization",),
    numeric=_NUMBERS,
    decode=_tasks,
)
