"""What a node list offers and what a task list asks, in figures."""

import numpy as np
import pyarrow as pa

from schedlab_core.traces.sheet import Floats, as_floats
from schedlab_core.units import MICROS, MILLI, NEVER


def hours(tasks: pa.Table) -> Floats:
    """Each task's duration; 0 if it never ran or never ends."""
    duration = as_floats(tasks["duration_us"])
    return np.where(duration < NEVER, duration, 0) / MICROS / 3600


def gpu_hours(tasks: pa.Table) -> Floats:
    return as_floats(tasks["gpu_milli"]) / MILLI * as_floats(tasks["workers"]) * hours(tasks)
