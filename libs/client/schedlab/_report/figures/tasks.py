"""Figures from the record of every task: distributions, and why tasks did not complete."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from schedlab._report.figures.panels import Chart, look, panel_grid
from schedlab._report.figures.scales import log_scale, scale
from schedlab._report.figures.view import View, floats
from schedlab._report.style import Style
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import COMPLETED, MEAN_WAIT, MEASURES, Measure
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import fault_name
from schedlab_core.records import Floats

_STEPS = 300
_MAX_KINDS = 6
_COUNT = Measure("count", "tasks", "number", "lower")


def cdf_points(values: Floats, total: int) -> tuple[Floats, Floats]:
    """Points of the exact distribution, as shares of `total`: all, or some hundreds of them.

    They are evenly spaced in share and in the logarithm of the value, so that a tail keeps its
    shape.
    """
    ordered = np.sort(values)
    places = np.unique(ordered)
    if len(places) > 2 * _STEPS:
        by_share = ordered[np.linspace(0, len(ordered) - 1, _STEPS).astype(int)]
        marks = np.geomspace(places[places > 0][0], places[-1], _STEPS)
        by_value = places[np.searchsorted(places, marks).clip(max=len(places) - 1)]
        places = np.unique(np.concatenate([by_share, by_value]))
    return places, np.searchsorted(ordered, places, side="right") / total


def completion_times(view: View) -> Chart | None:
    if not any(row["completed"] > 1 for row in view.trials.values()):
        return None
    completions, waits = [], []
    for cell in view.trials:
        tasks = _measured(view, cell, "state submit_s wait_s finish_s")
        done = tasks.filter(pc.equal(tasks["state"], "completed"))
        if len(done):
            submit, style = floats(done["submit_s"]), view.style(cell)
            completions.append((style, *cdf_points(floats(done["finish_s"]) - submit, len(tasks))))
            waits.append((style, *cdf_points(floats(done["wait_s"]), len(tasks))))
    panels = {"Completion time": completions}
    if any(places[-1] > 0 for _, places, _ in waits):
        panels["Wait"] = waits
    figure, made = panel_grid(len(panels), 2, 2.0, legend=view.legend(list(view.trials)))
    for axes, (name, curves) in zip(made, panels.items(), strict=True):
        draw_cdfs(axes, curves, name, "Share of submitted tasks")
    caption = (
        "Cumulative distributions from every task's own times, drawn through exact points with no "
        "smoothing. Each curve ends at its completed share."
    )
    caption += " Those of waits start at the share that did not wait." * (len(panels) > 1)
    caption += view.scope(one_seed=True)
    return Chart("Completion time" + " and wait" * (len(panels) > 1), caption, figure)


def rejections(view: View) -> Chart | None:
    unserved = ("rejected", "failed", "pending")
    if not any(row[state] for row in view.trials.values() for state in unserved):
        return None
    counts = {}
    for cell in view.trials:
        tasks = _measured(view, cell, "state reason")
        tasks = tasks.filter(pc.is_in(tasks["state"], pa.array(unserved)))
        groups = tasks.group_by(["state", "reason"]).aggregate([([], "count_all")]).to_pylist()
        counts[cell] = {f"{g['state']}: {g['reason']}": g["count_all"] for g in groups}
    caption = f"Tasks that were rejected, failed or never placed.{view.scope(one_seed=True)}"
    return Chart("Unserved tasks by reason", caption, _stacked(view, counts, "Tasks"))


def interruptions(view: View) -> Chart | None:
    if not any(row["interruptions"] for row in view.trials.values()):
        return None
    counts = {}
    for cell in view.trials:
        rows = view.table("placements", cell, "worker outcome cause")
        hit = pc.and_(pc.equal(rows["outcome"], "interrupted"), pc.equal(rows["worker"], 0))
        counts[cell] = Counter(map(fault_name, rows.filter(hit)["cause"].to_pylist()))
    caption = f"Attempts that a fault stopped, by its kind.{view.scope(one_seed=True)}"
    figure = _stacked(view, counts, MEASURES["interruptions"].title)
    return Chart("Interruptions by cause", caption, figure)


def _measured(view: View, cell: Cell, columns: str) -> pa.Table:
    tasks = view.table("tasks", cell, f"measured {columns}")
    return tasks.filter(tasks["measured"])


def draw_cdfs(
    axes: Axes,
    curves: Sequence[tuple[Style, Floats, Floats]],
    name: str,
    share_name: str,
    time: Measure = MEAN_WAIT,
) -> None:
    least = min(float(places[0]) for _, places, _ in curves)
    most = max(float(places[-1]) for _, places, _ in curves)
    # Where most tasks do not wait at all, the curves differ only above that share.
    floor = min(float(shares[0]) if places[0] == 0 else 0 for _, places, shares in curves)
    floor = min(math.floor(floor * 20) / 20, 0.95) if floor > 0.4 else 0
    for turn, (style, places, shares) in enumerate(curves):
        # Markers sit at different shares on each curve, so that equal curves still all show.
        heights = shares[0] + (np.arange(4) + (turn + 0.5) / len(curves)) / 4 * np.ptp(shares)
        marked = np.unique(np.searchsorted(shares, heights).clip(max=len(shares) - 1)) + 1
        how = look(style, 4, markevery=marked.tolist())
        start = shares[0] if places[0] == 0 else 0
        across, up = np.r_[places[0], places, most], np.r_[start, shares, shares[-1]]
        axes.step(across, up, where="post", **how)
    # The lowest hundredth would stretch a logarithmic axis over times that nobody notices.
    typical = [
        float(places[places > 0][np.searchsorted(shares[places > 0], 0.01 + shares[0]) - 1 :][0])
        for _, places, shares in curves
        if places[-1] > 0
    ]
    if typical and most > 50 * min(typical):
        log_scale(axes, "x", time, [0 if least == 0 else min(typical), *typical, most], name)
    else:
        scale(axes, "x", time, [0, most], name=name, margin=0.02)
    scale(axes, "y", COMPLETED, [floor, 1], name=share_name, margin=0.03)


def _stacked(view: View, counts: Mapping[Cell, Mapping[str, int]], name: str) -> Figure:
    totals: Counter[str] = Counter()
    for each in counts.values():
        totals.update(each)
    order = [kind for kind, _ in totals.most_common()]
    parts = {visible(kind): [kind] for kind in order[:_MAX_KINDS]}
    if len(order) > _MAX_KINDS:
        parts = dict(list(parts.items())[:-1]) | {"other": order[_MAX_KINDS - 1 :]}
    # Shades of one ramp, since the palette's colours stand for what is compared.
    shades = colormaps["cividis"](np.linspace(0.05, 0.95, max(2, len(parts))))
    cells = view.study.in_order(counts)
    figure, (axes,) = panel_grid(
        1,
        1,
        0.19 * len(cells) + 0.1,
        legend=[(part, Patch(color=shade)) for part, shade in zip(parts, shades, strict=False)],
        row_names=[view.study.label(cell) for cell in cells],
    )
    left = np.zeros(len(cells))
    for kinds, shade in zip(parts.values(), shades, strict=False):
        widths = [sum(counts[cell].get(kind, 0) for kind in kinds) for cell in cells]
        axes.barh(range(len(cells)), widths, 0.72, left, color=shade, ec="white", linewidth=0.5)
        left += widths
    scale(axes, "x", _COUNT, [0, max(left.max(), 5) * 1.02], name=name, margin=0)
    return figure
