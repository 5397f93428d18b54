"""What a node list offers and what a task list asks, in figures that JSON can hold."""

from collections import Counter
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.gpu_layouts import model_counts
from schedlab_core.records import Flags, Floats
from schedlab_core.tables import DEFAULT_QUEUE
from schedlab_core.traces.raw_table import as_floats, as_mask
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MICROS, MILLI, NEVER

Figures = dict[str, Any]


def usable(trace: Trace) -> pa.Table:
    """The tasks that ran, or all of them where the trace has no run times."""
    ran = trace.table.filter(trace.table["duration_us"].is_valid())
    return ran if ran.num_rows else trace.table


def as_percent(share: float) -> str:
    return f"{share * 100:,.0f}%" if share >= 0.1 else f"{share * 100:.2g}%"


def hours(tasks: pa.Table) -> Floats:
    """Each task's duration; 0 if it never ran or never ends."""
    duration = as_floats(tasks["duration_us"])
    return np.where(duration < NEVER, duration, 0) / MICROS / 3600


def demand(tasks: pa.Table) -> dict[str, Floats]:
    """Each task's cores, MiB and GPUs, over all its workers."""
    workers = as_floats(tasks["workers"])
    return {
        "cpu": as_floats(tasks["cpu_milli"]) * workers / MILLI,
        "memory_mib": as_floats(tasks["memory_mib"]) * workers,
        "gpus": as_floats(tasks["gpu_milli"]) * workers / MILLI,
    }


def gpu_hours(tasks: pa.Table) -> Floats:
    return demand(tasks)["gpus"] * hours(tasks)


def capacity(nodes: pa.Table) -> dict[str, float | None]:
    """The nodes' total cores, memory and GPUs. None is unlimited."""
    memory = nodes["memory_mib"]
    return {
        "cpu": float(as_floats(nodes["cpu_milli"]).sum()) / MILLI,
        "memory_mib": None if memory.null_count else float(as_floats(memory).sum()),
        "gpus": pc.sum(nodes["gpus"]).as_py(),
    }


def describe_nodes(trace: Trace) -> Figures:
    nodes = trace.table
    shape = ["cpu_milli", "memory_mib", "gpus", "gpu_model"]
    shapes = nodes.group_by(shape, use_threads=False).aggregate([([], "count_all")])
    having: Counter[str] = Counter()
    gpus: Counter[str] = Counter()
    for row in shapes.filter(pc.field("gpus") > 0).to_pylist():
        for model, count in model_counts(row["gpu_model"], row["gpus"]).items():
            having[model] += row["count_all"]
            gpus[model] += row["count_all"] * count
    labels = pc.value_counts(pc.list_flatten(pc.split_pattern(nodes["labels"], "|"))).to_pylist()
    return {
        "nodes": nodes.num_rows,
        **capacity(nodes),
        "by_shape": [
            {"nodes": row["count_all"], "cpu": row["cpu_milli"] / MILLI}
            | {key: row[key] for key in shape[1:]}
            for row in shapes.sort_by([("count_all", "descending")]).to_pylist()
        ],
        "by_gpu_model": [
            {"gpu_model": model, "nodes": having[model], "gpus": gpus[model]}
            for model in sorted(gpus, key=lambda model: (-gpus[model], model))
        ],
        "by_label": [
            {"label": row["values"], "nodes": row["counts"]}
            for row in sorted(labels, key=lambda row: -row["counts"])
            if row["values"]
        ],
    }


def describe_speeds(trace: Trace) -> Figures:
    ranges = [(key, end) for key in ("gpu_milli", "rate") for end in ("min", "max")]
    groups = trace.table.group_by(["kind", "gpu_model"], use_threads=False)
    return {
        "by_kind": [
            {
                "kind": row["kind"],
                "gpu_model": row["gpu_model"] or "any",
                "rows": row["count_all"],
                "least_gpus": row["gpu_milli_min"] / MILLI,
                "most_gpus": row["gpu_milli_max"] / MILLI,
                "lowest_rate": row["rate_min"],
                "highest_rate": row["rate_max"],
            }
            for row in groups.aggregate([*ranges, ([], "count_all")])
            .sort_by([("kind", "ascending"), ("gpu_model", "ascending")])
            .to_pylist()
        ]
    }


def describe_tasks(trace: Trace) -> Figures:
    tasks = usable(trace)
    groups = _Groups(tasks)
    running = as_mask(tasks["still_running"])
    gpus = demand(tasks)["gpus"]
    models = pc.if_else(pc.equal(tasks["gpu_models"], ""), "any", tasks["gpu_models"])
    queues = pc.if_else(pc.equal(tasks["queue"], ""), DEFAULT_QUEUE, tasks["queue"])
    return {
        "tasks": trace.table.num_rows,
        "ran": tasks.num_rows - tasks["duration_us"].null_count,
        "still_running": groups.total(running),
        "never_ending": int(np.count_nonzero(as_floats(tasks["duration_us"]) >= NEVER)),
        "span": _span(trace),
        "demand": groups.total(np.ones(tasks.num_rows, bool)),
        "by_size": groups.by_size(gpus if gpus.any() else demand(tasks)["cpu"], bool(gpus.any())),
        "by_gpu_model": groups.by_text("gpu_model", pc.if_else(gpus > 0, models, None)),
        "by_queue": groups.by_text("queue", queues),
    }


def offered_load(nodes: pa.Table, tasks: pa.Table) -> dict[str, float | None]:
    """Work asked for, over what the cluster could do from the first submission to the last."""
    submit = as_floats(tasks["submit_us"])
    span_hours = float(np.ptp(submit)) / MICROS / 3600 if len(submit) else 0
    asked, lengths = demand(tasks), hours(tasks)
    return {
        resource: float((asked[resource] * lengths).sum()) / (total * span_hours)
        if total and span_hours > 0
        else None
        for resource, total in capacity(nodes).items()
    }


def _span(trace: Trace) -> Figures | None:
    if trace.table["submit_us"].null_count:
        return None
    first, last = (end / MICROS for end in pc.min_max(trace.table["submit_us"]).as_py().values())
    origin = trace.origin
    return {
        "first_submit_s": first,
        "last_submit_s": last,
        "first_submit_date": origin and (origin + timedelta(seconds=first)).isoformat(),
        "last_submit_date": origin and (origin + timedelta(seconds=last)).isoformat(),
    }


class _Groups:
    def __init__(self, tasks: pa.Table) -> None:
        self._gpu_hours = gpu_hours(tasks)
        self._core_hours = demand(tasks)["cpu"] * hours(tasks)
        self._waits = as_floats(tasks["recorded_wait_us"]) / MICROS

    def total(self, rows: Flags | Any) -> Figures:
        waits = self._waits[rows]
        known = waits[~np.isnan(waits)]
        return {
            "tasks": len(waits),
            "gpu_hours": float(self._gpu_hours[rows].sum()),
            "core_hours": float(self._core_hours[rows].sum()),
            "recorded_mean_wait_s": float(known.mean()) if len(known) else None,
            "recorded_p50_wait_s": float(np.median(known)) if len(known) else None,
            "recorded_p95_wait_s": float(np.quantile(known, 0.95)) if len(known) else None,
            "recorded_max_wait_s": float(known.max()) if len(known) else None,
        }

    def by_size(self, sizes: Floats, of_gpus: bool) -> list[Figures]:
        """In classes that double: none, under 1, 1, 2, 3–4, 5–8 and so on."""
        tops = np.where(sizes < 1, np.sign(sizes) / 2, 2 ** np.ceil(np.log2(np.maximum(sizes, 1))))
        unit = "GPU" if of_gpus else "core"
        names = {0: f"no {unit}", 0.5: f"under 1 {unit}", 1: f"1 {unit}", 2: f"2 {unit}s"}
        return [
            {"size": names.get(top, f"{top // 2 + 1:.0f}-{top:.0f} {unit}s")}
            | self.total(tops == top)
            for top in np.unique(tops).tolist()
        ]

    def by_text(self, key: str, texts: pa.ChunkedArray) -> list[Figures]:
        """The largest demand first. Null is in no group."""
        encoded = pc.dictionary_encode(texts).combine_chunks()
        codes = np.asarray(pc.fill_null(encoded.indices, -1))
        order = np.argsort(codes, kind="stable")
        ends = np.searchsorted(codes[order], np.arange(len(encoded.dictionary) + 1))
        groups = [
            {key: text} | self.total(order[ends[code] : ends[code + 1]])
            for code, text in enumerate(encoded.dictionary.to_pylist())
        ]
        return sorted(
            groups, key=lambda row: (-row["gpu_hours"], -row["core_hours"], -row["tasks"])
        )
