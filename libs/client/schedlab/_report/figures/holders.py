"""Who held which GPUs: a lane for each GPU, and a bar for each task's time on it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from schedlab._report.figures.over_time import TIME
from schedlab._report.figures.panels import (
    INK,
    TALLEST,
    Chart,
    figure_width,
    is_narrow,
    panel_grid,
    shorten,
    size_of,
    text_width,
)
from schedlab._report.figures.scales import scale, spaced
from schedlab._report.figures.view import View, floats
from schedlab_core.analysis.cells import SCHEDULER, Cell
from schedlab_core.analysis.holders import STOPS, Lane, holders_of, stretch_around, within
from schedlab_core.analysis.measures import time_unit
from schedlab_core.analysis.visible import visible
from schedlab_core.plurals import counted
from schedlab_core.records import Ints, Records

_MAX_PANELS = 8
_DAY_S = 86400
_BARS_PER_SQUARE_INCH, _STOPS_PER_SQUARE_INCH = 200, 45
_MAX_BARS = 1500
"""In a panel, beside those that are there at the moment on which it centres."""
COLOURS = ["#3A2E85", "#E8A33D", "#B8566E", "#A9D6F0", "#2B1512", "#45A5A0", "#1F6B45", "#F4EDB0"]
"""Each has a lightness of its own, so that they stay apart in greyscale."""
_MARKERS = dict(zip(STOPS, "s>DXP", strict=True))
_NAME_WIDTH, _MARGIN = 0.7, 0.002
_TALLEST_IN_A_COLUMN = 6.3


def holders(view: View) -> Chart | None:
    if not view.study.weighs_fairness or not (cells := _cells(view)):
        return None
    trials = holders_of(view.study.folder, [view.trials[cell]["trial"] for cell in cells])
    if not any(len(each.bars) for each in trials):
        return None
    height = _height(len(cells), max(len(each.lanes) for each in trials))
    area = height * (figure_width() - 1.2)
    most_bars = min(int(area * _BARS_PER_SQUARE_INCH), _MAX_BARS)
    every = np.concatenate([each.bars for each in trials])
    whole = float(every["start"].min()), float(every["end"].max())
    moment = _busiest(view, cells[0], every)
    most_stops = min(int(area * _STOPS_PER_SQUARE_INCH), _MAX_BARS)
    first, last = stretch_around(moment, (each.bars for each in trials), most_bars, most_stops)
    span = max(first, whole[0]), min(last, whole[1])
    panels = [within(each.bars, *span, 2 * _MAX_BARS) for each in trials]

    meaning, names, colours = _colouring(view, cells, panels)
    stops = [stop for n, stop in enumerate(STOPS) if any((b["stop"] == n).any() for b in panels)]
    legend: list[tuple[str, Artist]] = [
        *((name, Patch(color=colour)) for name, colour in zip(names, COLOURS, strict=False)),
        *((stop, Line2D([], [], **_mark(stop, 4.5))) for stop in stops),
    ]
    every_lane = [lane for each in trials for lane in each.lanes]
    figure, made = panel_grid(
        len(cells),
        1,
        height,
        legend=legend,
        titled=True,
        shared_x=True,
        left=max(text_width(_name(lane.node)) for lane in every_lane) + 0.12,
        right=max(0.22, *(text_width(_name(lane.model)) + 0.1 for lane in every_lane)),
    )
    # Late in a trial, a short stretch would run from 11.845 to 11.885 days.
    is_brief = span[1] - span[0] < _DAY_S < span[1]
    time = replace(TIME, fixed_unit=time_unit(3600)) if is_brief else TIME
    for axes, cell, each, bars, own in zip(made, cells, trials, panels, colours, strict=True):
        scale(axes, "x", time, span, name=None if axes is made[-1] else "", margin=0)
        axes.tick_params(labelbottom=axes is made[-1])
        axes.grid(False)
        axes.set_title(shorten(view.study.label(cell), size_of(axes)[0]))
        _name_lanes(axes, each.lanes)
        _draw(axes, bars, own)

    model = " and its model on the right" * any(lane.model for lane in every_lane)
    caption = f"A lane is a GPU, with its node on the left{model}. {meaning}"
    caption += " A mark tells how a task left its GPUs, if it had not finished." * bool(stops)
    if partial := [each for each in trials if len(each.lanes) < each.gpus]:
        shown, gpus = len(partial[0].lanes), counted(partial[0].gpus, "GPU")
        caption += f" The busiest nodes of each model alone: {shown} of {gpus}."
    if span != whole:
        caption += (
            f" Only {TIME.text(span[1] - span[0])} of {TIME.text(whole[1] - whole[0])}, around the "
            f"time at which most tasks waited or ran under {view.study.label(cells[0])}."
        )
    if any(len(bars) == 2 * _MAX_BARS for bars in panels):
        caption += f" A panel has its {2 * _MAX_BARS:,} longest bars."
    return Chart("Who held which GPUs", caption + view.scope(len(cells), one_seed=True), figure)


def _height(panels: int, lanes: int) -> float:
    """A panel's height. A narrow figure leaves room for text in its column."""
    tallest = _TALLEST_IN_A_COLUMN if is_narrow() else TALLEST
    return min(0.6 + lanes / 80, 1.5, max((tallest - 1.3) / panels - 0.37, 0.5))


def _cells(view: View) -> list[Cell]:
    """The best; if they are too many, one for each scheduler, with all else as in the best."""
    study = view.study
    cells = [cell for cell in study.ranked(view.trials) if view.trials[cell]["gpu_util"]]
    if len(cells) > _MAX_PANELS and SCHEDULER in study.algorithms:
        cells = [cell for cell in cells if cell in study.along(cells[0], SCHEDULER)]
    return study.in_order(cell for cell in study.contenders if cell in cells[:_MAX_PANELS])


def _busiest(view: View, cell: Cell, bars: Records) -> float:
    """When most tasks waited or ran, or the nearest time at which a bar starts."""
    course = view.table("timeline", cell, "time_s running waiting")
    present = floats(course["running"]) + floats(course["waiting"])
    moment = floats(course["time_s"])[present.argmax()]
    return float(bars["start"][np.abs(bars["start"] - moment).argmin()])


def _colouring(
    view: View, cells: Sequence[Cell], panels: Sequence[Records]
) -> tuple[str, list[str], list[Ints]]:
    """What colours mean, the name of each if it has one, and the colour of each bar."""
    study = view.study
    for column, noun in ("task", study.task_noun), ("kind", "kind"), ("queue", study.queue_noun):
        values = [
            view.table("tasks", cell, column)[column].take(bars["task"]).to_pylist()
            for cell, bars in zip(cells, panels, strict=True)
        ]
        names = sorted({value for each in values for value in each})
        if len(names) <= len(COLOURS) and (len(names) > 1 or column == "task"):
            colours = [np.array([names.index(v) for v in each], np.int64) for each in values]
            labels = [shorten(visible(name), 2.2) or f"no {noun}" for name in names]
            return f"Colour is the {noun}.", labels, colours
    meaning = f"A {study.task_noun} keeps its colour, which others have too."
    return meaning, [], [bars["task"] % len(COLOURS) for bars in panels]


def _draw(axes: Axes, bars: Records, colours: Ints) -> None:
    """One path a colour keeps the files small."""
    inset, spans = bars.copy(), np.abs(axes.viewLim.size) / size_of(axes)
    for (low, high), per_inch in zip((("start", "end"), ("low", "high")), spans, strict=True):
        # A white outline would hide a thin bar, and its GPU would look idle.
        margin = np.minimum(_MARGIN * per_inch, (bars[high] - bars[low]) / 12)
        inset[low], inset[high] = bars[low] + margin, bars[high] - margin
    for number, colour in enumerate(COLOURS):
        if len(own := inset[colours == number]):
            across = np.column_stack([own[side] for side in ("start", "end", "end", "start")])
            up = np.column_stack([own[side] for side in ("low", "low", "high", "high")])
            path = Path.make_compound_path_from_polys(np.dstack([across, up]))
            axes.add_artist(PathPatch(path, facecolor=colour, linewidth=0, snap=False))
    for number, stop in enumerate(STOPS):
        if len(own := bars[bars["stop"] == number]):
            axes.plot(own["end"], (own["low"] + own["high"]) / 2, **_mark(stop, 2.6))


def _mark(stop: str, size: float) -> dict[str, Any]:
    """Black on white or white on black, since it lies on any colour."""
    face, edge = ("white", INK) if stop in ("moved", "resized") else (INK, "white")
    return {
        "linestyle": "none",
        "marker": _MARKERS[stop],
        "markersize": size * (1.4 if _MARKERS[stop] in "XP>" else 1),
        "markerfacecolor": face,
        "markeredgecolor": edge,
        "markeredgewidth": 0.35,
        "clip_on": False,
        "zorder": 3,
    }


def _name_lanes(axes: Axes, lanes: Sequence[Lane]) -> None:
    axes.set_ylim(0, len(lanes))
    edges, middles, names = _groups([(lane.model, lane.node) for lane in lanes])
    kept = spaced(axes, "y", middles, names)
    axes.set_yticks([middles[n] for n in kept], [names[n] for n in kept])
    across = axes.get_yaxis_transform()
    axes.hlines(edges, 0, 1, transform=across, color="#dddddd", linewidth=0.3, zorder=0)
    edges, middles, names = _groups([(lane.model,) for lane in lanes])
    beyond = 1 + 0.04 / size_of(axes)[0]
    axes.hlines(edges, 0, beyond, transform=across, color=INK, linewidth=0.6, clip_on=False)
    for n in spaced(axes, "y", middles, names):
        axes.text(beyond, middles[n], names[n], transform=across, va="center")


def _groups(keys: Sequence[tuple[str, ...]]) -> tuple[list[int], list[float], list[str]]:
    """The edges between runs of equal keys, and the middle and the name of each run."""
    runs = [(key[-1], len(list(members))) for key, members in groupby(keys)]
    counts = np.array([count for _, count in runs])
    ends = counts.cumsum()
    return ends[:-1].tolist(), (ends - counts / 2).tolist(), [_name(name) for name, _ in runs]


def _name(text: str) -> str:
    return shorten(visible(text), _NAME_WIDTH)
