"""Edge nodes and their short inference tasks, with the figures of leolin49/ScheduleSimPy."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from schedlab_core.experiment.names import joined, numbered
from schedlab_core.records import Floats, Ints
from schedlab_core.tables import node_table, task_table
from schedlab_core.units import MICROS, MILLI

# Small, medium and large nodes.
_SHARES = (0.6, 0.3, 0.1)
_CORES = np.array([[1, 4], [12, 16], [32, 40]])
_MEMORY_MIB = np.array([[512, 1024], [4096, 8192], [16384, 32768]])
LABEL_PAIRS = [joined(pair) for pair in combinations(("CPU", "RAM", "HDD", "SSD", "GBE"), 2)]
ACCELERATORS = ["GPU", "G2", "G3", "T4", "A10", "P100", "V100M16", "V100M32", "TPU", "NPU"]


def edge_nodes(count: int, random: np.random.Generator) -> pa.Table:
    bounds = np.rint(np.cumsum(_SHARES) * count)
    size = np.searchsorted(bounds, random.permutation(count), side="right")
    memory = _MEMORY_MIB[size, random.integers(2, size=count)]
    model = np.where(size > 0, random.integers(len(ACCELERATORS), size=count), len(ACCELERATORS))
    return node_table(
        node=numbered("edge", count),
        cpu_milli=_CORES[size, random.integers(2, size=count)] * MILLI,
        memory_mib=memory,
        disk_mib=memory * 10,
        gpus=(size > 0).astype(np.int64),
        gpu_model=pa.array([*ACCELERATORS, ""]).take(model),
        labels=pa.array(LABEL_PAIRS).take(random.integers(len(LABEL_PAIRS), size=count)),
    )


def edge_tasks(count: int, random: np.random.Generator) -> pa.Table:
    return task_table(
        task=pa.repeat("task", count),
        duration_us=inference_durations(count, random),
        cpu_milli=random.integers(1, 2, count, endpoint=True) * MILLI,
        memory_mib=random.integers(200, 1536, count, endpoint=True),
        disk_mib=random.integers(100, 500, count, endpoint=True),
        gpu_milli=np.full(count, MILLI),
        gpu_models=pa.array(ACCELERATORS).take(random.integers(len(ACCELERATORS), size=count)),
    )


def inference_durations(count: int, random: np.random.Generator) -> Ints:
    return micros(random.uniform(0.0001, 1.1432, count) * random.uniform(1, 3.588, count))


def transmit_times(count: int, random: np.random.Generator) -> Ints:
    return micros(random.uniform(0.2985, 1.5926, count))


def micros(seconds: Floats) -> Ints:
    return np.rint(seconds * MICROS).astype(np.int64)
