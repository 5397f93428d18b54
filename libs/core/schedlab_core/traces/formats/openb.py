"""Alibaba's 2023 GPU trace (alibaba/clusterdata, cluster-trace-gpu-v2023)."""

from typing import Any

import numpy as np
import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.tables import node_table, task_table
from schedlab_core.traces.formats.base import (
    NEVER_STARTED,
    TableFormat,
    elapsed,
    micros,
    names,
    node_gpus,
)
from schedlab_core.traces.numbers import amount, integers, number
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.traces.times import span
from schedlab_core.units import MILLI

_TIMES = ("creation_time", "scheduled_time", "deletion_time")


def _nodes(raw: RawTable) -> pa.Table:
    return node_table(
        node=names(raw, "sn"),
        cpu_milli=integers(amount(raw, "cpu_milli")),
        memory_mib=integers(amount(raw, "memory_mib")),
        gpus=node_gpus(raw, "gpu", number(raw, "gpu")),
        gpu_model=raw.text("model"),
    )


def _tasks(raw: RawTable) -> pa.Table:
    devices = amount(raw, "num_gpu", most=1e6, whole=True)
    share = amount(raw, "gpu_milli", blank=0, most=MILLI, whole=True)
    raw.refuse((devices == 1) & (share == 0), "gpu_milli", "is no share of the pod's one GPU")
    return task_table(
        task=names(raw, "name"),
        cpu_milli=integers(amount(raw, "cpu_milli")),
        memory_mib=integers(amount(raw, "memory_mib")),
        gpu_milli=integers(np.where(devices == 1, share, devices * MILLI)),
        gpu_models=raw.text("gpu_spec"),
        **_times(raw),
    )


def _times(raw: RawTable) -> dict[str, Any]:
    absent = [key for key in _TIMES if key not in raw]
    if len(absent) == len(_TIMES):
        return {}
    if absent:
        raise InputError(f"{raw.name}: has times, but lacks the column {absent[0]}; add it")
    created = span(raw, "creation_time", blank=None)
    scheduled, deleted = span(raw, "scheduled_time"), span(raw, "deletion_time")
    raw.never_ran[NEVER_STARTED] = np.isnan(scheduled)
    wait = elapsed(raw, created, scheduled, "scheduled_time", "creation")
    return {
        "submit_us": micros(created),
        "duration_us": micros(elapsed(raw, scheduled, deleted, "deletion_time", "start")),
        "recorded_wait_us": micros(wait),
    }


NODES = TableFormat(
    "openb",
    "nodes",
    required=("sn", "cpu_milli", "memory_mib", "gpu", "model"),
    optional=(),
    numeric=("cpu_milli", "memory_mib", "gpu"),
    decode=_nodes,
)
TASKS = TableFormat(
    "openb",
    "tasks",
    required=("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"),
    optional=("gpu_spec", *_TIMES),
    numeric=("cpu_milli", "memory_mib", "num_gpu", "gpu_milli", *_TIMES),
    decode=_tasks,
)
