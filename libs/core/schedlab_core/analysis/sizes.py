"""Delays and completed shares by the size of task, which only the tables of tasks can tell."""

from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import COMPLETED, MEAN_WAIT, Measure
from schedlab_core.analysis.size_classes import SIZE_COLUMNS, classes_of, size_name, sizes_of
from schedlab_core.analysis.statistics import Estimate, estimate, paired_difference
from schedlab_core.analysis.study import Study
from schedlab_core.errors import InputError

_MAX_TASKS_READ = 3_000_000
_LEAST_COST = 30_000
"""To open a table takes as long as to read so many tasks."""
_COLUMNS = ["state", "measured", "wait_s", "submit_s", "finish_s", *SIZE_COLUMNS]


class SizeClass(NamedTuple):
    """A measure of the tasks of some sizes, in two cells."""

    name: str
    measure: Measure
    ours: Estimate
    theirs: Estimate
    gap: Estimate


class _Tasks(NamedTuple):
    least: float
    most: float
    values: dict[Measure, float | None]


def by_size(study: Study, cell: Cell, other: Cell) -> list[SizeClass]:
    """Sizes double from class to class, and count GPUs, or cores where no task holds a GPU."""
    by_gpu = any(row["gpu_util"] for each in (cell, other) for row in study.trials(each))
    found: dict[float, tuple[dict[int, _Tasks], ...]] = defaultdict(lambda: ({}, {}))
    budget = _MAX_TASKS_READ
    for seed in study.cells[cell]:
        if budget <= 0 or seed not in study.cells[other]:
            continue
        for side, each in enumerate((cell, other)):
            row = study.cells[each][seed]
            budget -= max(row["tasks"], _LEAST_COST)
            for size, tasks in _classes(study, row["trial"], by_gpu).items():
                found[size][side][seed] = tasks
    classes = []
    for sides in found.values():
        shared = sorted(sides[0].keys() & sides[1].keys())
        members = [side[seed] for side in sides for seed in shared]
        for measure in COMPLETED, study.delay:
            values = [{seed: side[seed].values[measure] for seed in shared} for side in sides]
            ours, theirs = (estimate(each.values()) for each in values)
            if ours and theirs and (gap := paired_difference(*values)):
                name = _name(min(m.least for m in members), max(m.most for m in members), by_gpu)
                classes.append(SizeClass(name, measure, ours, theirs, gap))
    return classes


def _classes(study: Study, trial: int, by_gpu: bool) -> dict[float, _Tasks]:
    try:
        tasks = study.folder.table("tasks", trial, _COLUMNS)
    except InputError:  # the summary outlives tables that were deleted
        return {}
    tasks = tasks.filter(tasks["measured"])
    done = pc.equal(tasks["state"], "completed")
    sizes = sizes_of(tasks, by_gpu)
    jcts = pc.subtract(tasks["finish_s"], tasks["submit_s"])
    delays = pc.if_else(done, tasks["wait_s"] if study.delay == MEAN_WAIT else jcts, None)
    groups = (
        pa.table({"class": classes_of(sizes), "size": sizes, "delay": delays, "done": done})
        .group_by("class", use_threads=False)
        .aggregate([("size", "min"), ("size", "max"), ("delay", "mean"), ("done", "mean")])
    )
    return {
        row["class"]: _Tasks(
            row["size_min"],
            row["size_max"],
            {study.delay: row["delay_mean"], COMPLETED: row["done_mean"]},
        )
        for row in groups.to_pylist()
    }


def _name(least: float, most: float, by_gpu: bool) -> str:
    return f"tasks {'of' if most else 'with'} {size_name(least, most, by_gpu)}"
