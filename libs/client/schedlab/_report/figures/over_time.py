"""The course of a trial: utilisation and backlog, allocation as load is offered, and occupancy."""

import math
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab._report.figures.panels import Chart, figure_width, look, panel_grid, shorten, size_of
from schedlab._report.figures.scales import scale
from schedlab._report.figures.view import View, floats
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measure_choice import is_training
from schedlab_core.analysis.measures import MEASURES, Measure
from schedlab_core.records import Floats

_MAX_POINTS = 500
_MAP_ROWS, _MAP_COLUMNS = 200, 400
_MAX_CURVE_SEEDS = 10
TIME = Measure("time_s", "simulated time", "time", "lower")
_SHARE = MEASURES["gpu_util"]
_SERIES = (
    MEASURES["gpu_util"],
    MEASURES["cpu_util"],
    Measure("waiting", "waiting tasks", "number", "lower"),
    MEASURES["load_cv"],
)


def timeline(view: View) -> Chart | None:
    columns = " ".join(["time_s", *(measure.key for measure in _SERIES)])
    tables = {
        cell: t for cell in view.trials if len(t := view.table("timeline", cell, columns)) > 1
    }
    measures = [m for m in _SERIES if any(_has_a_course(t[m.key]) for t in tables.values())]
    if is_training(view.study):  # too few tasks start in an interval for it to mean anything
        measures = [measure for measure in measures if measure.key != "load_cv"]
    if not measures:
        return None
    merged = math.ceil(max(map(len, tables.values())) / _MAX_POINTS)
    figure, made = panel_grid(
        len(measures), 1, 0.95, legend=view.legend(list(tables)), shared_x=True
    )
    times = {cell: _means_of(floats(table["time_s"]), merged) for cell, table in tables.items()}
    span = [min(t[0] for t in times.values()), max(t[-1] for t in times.values())]
    for axes, measure in zip(made, measures, strict=True):
        top = float(measure.key == "waiting")  # thousandths of a task would crowd the label out
        for turn, (cell, table) in enumerate(tables.items()):
            values = _means_of(floats(table[measure.key]), merged)
            every = max(1, len(values) // 6)
            marked = (turn * every // len(tables), every)
            axes.plot(times[cell], values, markevery=marked, lw=0.7, **look(view.style(cell), 3.5))
            top = max(top, float(np.nanmax(values, initial=0)))
        scale(axes, "y", measure, [0, top], margin=0.04)
        scale(axes, "x", TIME, span, name=None if axes is made[-1] else "", margin=0.005)
        axes.tick_params(labelbottom=axes is made[-1])
    leftmost = min(axes.yaxis.label.get_position()[0] for axes in made)
    for axes in made:
        axes.yaxis.set_label_coords(leftmost, 0.5)
    steps = {float(np.diff(floats(t["time_s"])[:2])[0]) * merged for t in tables.values()}
    step = " to ".join(dict.fromkeys(TIME.text(size) for size in (min(steps), max(steps))))
    caption = f"Each point is the mean over {step}; there is no other smoothing."
    if MEASURES["load_cv"] in measures:
        caption += (
            " Load imbalance is the coefficient of variation, across nodes, of tasks started."
        )
    return Chart("Over time", caption + view.scope(one_seed=True), figure)


def _has_a_course(series: pa.ChunkedArray) -> bool:
    return len(series) - series.null_count > 1 and bool(pc.max(series).as_py())


def _means_of(values: Floats, count: int) -> Floats:
    """The mean of each so many values."""
    padded = np.r_[values, np.full(-len(values) % count, np.nan)]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all may be blank
        return np.asarray(np.nanmean(padded.reshape(-1, count), axis=1))


def allocation(view: View) -> Chart | None:
    study = view.study
    cells = [cell for cell in view.shown if all(row["gpus"] for row in study.trials(cell))]
    if not study.fills or not cells:
        return None
    curves = {cell: _mean_allocation(view, cell) for cell in cells}
    figure, (whole, close) = panel_grid(2, 2, 2.1, legend=view.legend(cells))
    most = max(float(offered[-1]) for offered, _ in curves.values())
    start = 0.8 if most > 0.95 else most * 0.6
    idle = [0.0]
    for turn, (cell, (offered, allocated)) in enumerate(curves.items()):
        style, near = look(view.style(cell), 4), offered >= start
        whole.plot(offered, allocated, markevery=(turn * 30 // len(curves), 30), **style)
        close.plot(offered[near], 1 - allocated[near], markevery=(turn % 8, 8), **style)
        idle += list(1 - allocated[near])
    for axes, first in ((whole, 0), (close, start)):
        scale(axes, "x", _SHARE, [first, most], name="GPU demand offered", margin=0)
    scale(whole, "y", _SHARE, [0, 1], name="GPUs allocated", margin=0.02)
    scale(close, "y", _SHARE, idle, name="GPUs left unallocated", margin=0.02)
    seeds = min(len(study.seeds), _MAX_CURVE_SEEDS)
    caption = (
        "Shares of the cluster's GPU capacity, as tasks that never end are offered one by one. The "
        "second panel enlarges the end: lower is better. "
        f"{f'Means of {seeds} seeds' if seeds > 1 else 'One seed'}, at each whole percent offered."
    )
    return Chart("Allocation against offered load", caption + view.scope(len(cells)), figure)


def _mean_allocation(view: View, cell: Cell) -> tuple[Floats, Floats]:
    curves = []
    for row in view.study.trials(cell)[:_MAX_CURVE_SEEDS]:
        table = view.study.folder.table("timeline", row["trial"], ["gpu_offered", "gpu_allocation"])
        curves.append([np.r_[0, floats(column)] for column in table.columns])
    most = min(offered[-1] for offered, _ in curves)
    grid = np.arange(round(most * 100) + 1) / 100
    return grid, np.mean([np.interp(grid, *curve) for curve in curves], axis=0)


def occupancy(view: View) -> Chart | None:
    study = view.study
    ranked = study.ranked(view.trials)
    base = study.reference(ranked[0])
    other = base if base != ranked[0] and base in view.trials else ranked[-1]
    cells = list(dict.fromkeys([ranked[0], other]))
    row = view.trials[cells[0]]
    by_gpu = bool(row["gpu_util"]) and row["gpu_util"] >= (row["cpu_util"] or 0) / 2
    maps = {cell: found for cell in cells if (found := _occupancy(view, cell, by_gpu))}
    if all(nodes < 2 for _, nodes, _ in maps.values()):
        return None
    ends = [end for _, _, span in maps.values() for end in span]
    figure, made = panel_grid(len(maps), 2, 2.2, titled=True, right=0.85)
    count = Measure("node", "node", "number", "lower")
    for axes, (cell, (shares, nodes, span)) in zip(made, maps.items(), strict=True):
        extent = (*span, -0.5, len(shares) * math.ceil(nodes / _MAP_ROWS) - 0.5)
        image = axes.imshow(
            shares, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", extent=extent
        )
        image.set_interpolation("none")
        scale(axes, "x", TIME, ends, margin=0)
        scale(axes, "y", count, [0, max(nodes - 1, 5)], margin=0)
        axes.set_ylim(-0.5, nodes - 0.5)
        axes.grid(False)
        axes.set_title(shorten(study.label(cell), size_of(axes)[0]))
    box = made[-1].get_position()
    bar = figure.add_axes(
        (box.x1 + 0.12 / figure_width(), box.y0, 0.1 / figure_width(), box.height)
    )
    bar.imshow(np.linspace(0, 1, 64)[:, None], "Blues", aspect="auto", extent=(0, 1, 100, 0))
    bar.set(xticks=[], yticks=[0, 50, 100], ylim=(0, 100))
    bar.yaxis.tick_right()
    bar.yaxis.set_label_position("right")
    bar.set_ylabel(f"{'GPUs' if by_gpu else 'CPU'} allocated (%)")
    grouped = max(math.ceil(nodes / _MAP_ROWS) for _, nodes, _ in maps.values())
    caption = (
        f"{'Nodes with GPUs' if by_gpu else 'Nodes'}, numbered in the cluster's order. A cell is "
        f"the exact mean of {'one node' if grouped == 1 else f'{grouped} nodes'} over "
        f"1/{_MAP_COLUMNS} of the trial.{view.scope(len(study.contenders), one_seed=True)}"
    )
    return Chart("Occupancy of each node", caption, figure)


def _occupancy(
    view: View, cell: Cell, by_gpu: bool
) -> tuple[Floats, int, tuple[float, float]] | None:
    held = view.table("placements", cell, "node_row gpu_indexes gpu_share cpu start_s end_s")
    capacity = floats(view.table("nodes", cell, "gpus" if by_gpu else "cpu").column(0))
    start, end = floats(held["start_s"]), floats(held["end_s"])
    if not len(held) or not capacity.any() or end.max() <= start.min():
        return None
    amount = floats(held["cpu"])
    if by_gpu:
        amount = floats(pc.list_value_length(held["gpu_indexes"])) * floats(held["gpu_share"])
    nodes = int(np.count_nonzero(capacity))
    row_of = (np.cumsum(capacity > 0) - 1).clip(min=0) // math.ceil(nodes / _MAP_ROWS)
    span = float(start.min()), float(end.max())
    rows = row_of[held["node_row"].to_numpy()]
    means = mean_held(rows, np.nan_to_num(amount), start, end, (row_of[-1] + 1, _MAP_COLUMNS), span)
    return means / np.bincount(row_of, capacity)[:, None], nodes, span


def mean_held(
    rows: NDArray[np.int64],
    amount: Floats,
    start: Floats,
    end: Floats,
    shape: tuple[int, int],
    span: tuple[float, float],
) -> Floats:
    """The exact time-weighted amount held in each row, in equal parts of `span`."""
    height, width = shape
    changes = np.zeros((height, width + 2))
    for times, change in ((start, amount), (end, -amount)):
        part, whole = np.modf((times - span[0]) / (span[1] - span[0]) * width)
        column = whole.astype(np.int64)
        np.add.at(changes, (rows, column), change * (1 - part))
        np.add.at(changes, (rows, column + 1), change * part)
    return np.cumsum(changes, axis=1)[:, :width]
