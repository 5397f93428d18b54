"""Alibaba's 2026 spot-GPU trace (alibaba/clusterdata, cluster-trace-v2026-spot-gpu)."""

import numpy as np
import pyarrow as pa

from schedlab_core.tables import node_table, task_table
from schedlab_core.task_columns import MAX_CORES, MAX_WORKERS
from schedlab_core.traces.formats.base import (
    TableFormat,
    gpu_request,
    micros,
    names,
    node_gpus,
)
from schedlab_core.traces.numbers import amount, integers, is_among, number
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.traces.times import span
from schedlab_core.units import MILLI


def _nodes(raw: RawTable) -> pa.Table:
    raw.notes.append("It gives no memory, so memory is unlimited.")
    return node_table(
        node=names(raw, "node_name"),
        cpu_milli=integers(amount(raw, "cpu_num", most=MAX_CORES), MILLI),
        gpus=node_gpus(raw, "gpu_capacity_num", number(raw, "gpu_capacity_num")),
        gpu_model=raw.text("gpu_model"),
    )


def _tasks(raw: RawTable) -> pa.Table:
    raw.notes.append("Requests are taken to be per worker. It gives no memory and no waits.")
    job_type = raw.text("job_type")
    raw.refuse(~is_among(job_type, ("hp", "spot")), "job_type", "is neither HP nor Spot")
    workers = amount(raw, "worker_num", least=1, most=MAX_WORKERS, whole=True)
    return task_table(
        task=names(raw, "job_name"),
        submit_us=micros(span(raw, "submit_time", blank=None)),
        duration_us=micros(span(raw, "duration")),
        cpu_milli=integers(amount(raw, "cpu_request", most=MAX_CORES), MILLI),
        gpu_milli=gpu_request(raw, "gpu_request", number(raw, "gpu_request")),
        gpu_models=raw.text("gpu_model"),
        workers=integers(workers),
        queue=raw.text("organization"),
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
