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
from schedlab_core.traces.sheet import Sheet
from schedlab_core.traces.times import span
from schedlab_core.units import MILLI

_TIMES = ("creation_time", "scheduled_time", "deletion_time")


def _nodes(sheet: Sheet) -> pa.Table:
    return node_table(
        node=names(sheet, "sn"),
        cpu_milli=integers(amount(sheet, "cpu_milli")),
        memory_mib=integers(amount(sheet, "memory_mib")),
        gpus=node_gpus(sheet, "gpu", number(sheet, "gpu")),
        gpu_model=sheet.text("model"),
    )


def _tasks(sheet: Sheet) -> pa.Table:
    devices = amount(sheet, "num_gpu", most=1e6, whole=True)
    share = amount(sheet, "gpu_milli", blank=0, most=MILLI, whole=True)
    sheet.refuse((devices == 1) & (share == 0), "gpu_milli", "is no share of the pod's one GPU")
    return task_table(
        task=names(sheet, "name"),
        cpu_milli=integers(amount(sheet, "cpu_milli")),
        memory_mib=integers(amount(sheet, "memory_mib")),
        gpu_milli=integers(np.where(devices == 1, share, devices * MILLI)),
        gpu_models=sheet.text("gpu_spec"),
        **_times(sheet),
    )


def _times(sheet: Sheet) -> dict[str, Any]:
    absent = [key for key in _TIMES if key not in sheet]
    if len(absent) == len(_TIMES):
        return {}
    if absent:
        raise InputError(f"{sheet.name}: has times, but lacks the column {absent[0]}; add it")
    created = span(sheet, "creation_time", blank=None)
    scheduled, deleted = span(sheet, "scheduled_time"), span(sheet, "deletion_time")
    sheet.never_ran[NEVER_STARTED] = np.isnan(scheduled)
    wait = elapsed(sheet, created, scheduled, "scheduled_time", "creation")
    return {
        "submit_us": micros(created),
        "duration_us": micros(elapsed(sheet, scheduled, deleted, "deletion_time", "start")),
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
