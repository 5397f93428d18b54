"""The section `workload`."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.traces import summary
from schedlab_core.traces.raw_table import as_floats
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MICROS

_IDLE_LOAD = 0.1


def busiest_load(nodes: pa.Table, tasks: pa.Table) -> float:
    return max(filter(None, summary.offered_load(nodes, tasks).values()), default=0)


def choose_arrivals(trace: Trace, tasks: pa.Table, nodes: pa.Table, load: float) -> str:
    timed = not tasks["submit_us"].null_count and not tasks["duration_us"].null_count
    has_gpus = pc.max(nodes["gpus"]).as_py() and pc.max(tasks["gpu_milli"]).as_py()
    # Alibaba's lists sample a cluster's tasks: replayed on all its nodes, none of them waits.
    if has_gpus and (not timed or (trace.format == "openb" and load < _IDLE_LOAD)):
        return "fill"
    return "replay" if timed else "burst"


def workload_lines(
    trace: Trace, tasks: pa.Table, arrivals: str, load: float, most_jitter_s: float
) -> Iterator[str]:
    loaded = f"  # Replayed, it asks for {summary.as_percent(load)} of the busiest resource"
    if arrivals != "replay":
        yield f"{loaded}, too little to compare by." if load else "  # It has no times to replay."
    if arrivals == "fill":
        yield "  arrivals: fill  # offer tasks that never end, to see how many GPUs get used"
        yield "  demand: 1.3  # until they ask for 130% of the cluster's GPUs"
        return
    if arrivals == "burst":
        yield "  arrivals: burst  # draw short tasks with its requests"
        yield f"  tasks: {tasks.num_rows}"
        return
    submit = as_floats(tasks["submit_us"]) / MICROS
    # No more than the usual gap between submissions, so that the trace keeps its shape.
    jitter = min(most_jitter_s, float(np.ptp(submit)) / len(submit))
    if load:
        yield f"{loaded}."
    yield "  arrivals: replay"
    yield f"  jitter_s: {jitter:.2g}  # each seed moves submissions by up to this, to expose chance"
    yield "  # load: 1.5  # the same tasks, arriving 1.5 times as fast"
    middle = float(np.median(submit)) + trace.complete_from_us / MICROS
    start = f"from_s: {middle:.0f}"
    if trace.origin:
        start = f"from_date: {trace.origin + timedelta(seconds=middle):%Y-%m-%d}"
    yield f"  # window: {{{start}}}  # a stretch; tasks alive at its start are carried in"
