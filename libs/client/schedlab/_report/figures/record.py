"""Simulated waits beside those that the trace recorded."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from schedlab._report.figures.comparisons import dots, spread
from schedlab._report.figures.panels import INK, Chart, key, look, panel_grid, size_of, text_width
from schedlab._report.figures.scales import log_scale, scale, value_scale
from schedlab._report.figures.tasks import cdf_points, draw_cdfs
from schedlab._report.figures.view import MAX_LINES, View
from schedlab._report.record_tables import Groups, detailed, group_names, recorded_unit
from schedlab._report.style import Style
from schedlab_core.analysis.measures import MEAN_WAIT, P95_WAIT
from schedlab_core.analysis.record import Waits
from schedlab_core.analysis.visible import visible

_MAX_ROWS = 12
_OUTLIER = 5
"""A wait so many times above most would flatten them on a linear axis."""
_RECORDED = "recorded in the trace"
_MARK: dict[str, Any] = {
    "color": INK,
    "marker": "|",
    "markersize": 9,
    "markeredgewidth": 1.4,
    "linestyle": "none",
}
_RECORD_STYLE = Style(INK, "", (4, 1.5))
_SIMULATED_STYLE = Style("#0072b2", "o")


def verdict(view: View) -> Chart | None:
    """The cell that the verdict is of, by size and by week."""
    study = view.study
    match, periods = study.record.of_subject, study.record.periods
    if not match or not periods:
        return None
    numbers = range(min(match.periods), max(match.periods) + 1)
    panels: dict[str, Sequence[tuple[str, Waits | None]]] = {
        "size": [(_short(name), waits) for name, waits in match.sizes.items()],
        periods.noun: [(periods.label(n), match.periods.get(n)) for n in numbers],
    }
    if not (panels := {noun: groups for noun, groups in panels.items() if len(groups) > 1}):
        return None
    legend = [(_RECORDED, key(_RECORD_STYLE)), ("simulated", key(_SIMULATED_STYLE))]
    figure, made = panel_grid(len(panels), 2, 1.15, legend=legend)
    for axes, (noun, groups) in zip(made, panels.items(), strict=True):
        title = f"{noun.capitalize()} of submission"
        if noun == "size":
            title = f"{'GPUs' if study.record.by_gpu else 'Cores'} of a {study.task_noun}, up to"
        _two_lines(view, axes, groups, title)
    caption = f"Means of {study.record.seeds} seeds." if study.record.seeds > 1 else ""
    return Chart(f"Simulated against recorded, by {' and by '.join(panels)}", caption, figure)


def _short(size: str) -> str:
    """`5 to 8 GPUs` as `8`."""
    return size.split()[-2].replace("no", "0")


def _two_lines(
    view: View, axes: Axes, groups: Sequence[tuple[str, Waits | None]], title: str
) -> None:
    means = [waits and waits.mean for _, waits in groups]
    theirs = [mean.recorded if mean else np.nan for mean in means]
    ours = [mean.simulated.mean if mean else np.nan for mean in means]
    size = 3.5 if len(groups) < 25 else 1.5
    axes.plot(theirs, **look(_RECORD_STYLE, size, marker="o"))
    axes.plot(ours, **look(_SIMULATED_STYLE, size))
    axes.set_xlim(-0.5, len(groups) - 0.5)
    room = size_of(axes)[0] // (max(text_width(name) for name, _ in groups) + 0.1)
    marked = range(0, len(groups), math.ceil(len(groups) / room))
    value_scale(axes, marked, [groups[place][0] for place in marked], title)
    waits = sorted(each for each in (*theirs, *ours) if np.isfinite(each))
    time, usual = recorded_unit(view.study), waits[-1 - len(waits) // 10]
    if 0 < _OUTLIER * usual < waits[-1]:
        log_scale(axes, "y", time, waits, MEAN_WAIT.title)
    else:
        scale(axes, "y", time, [0, waits[-1]], name=MEAN_WAIT.title, margin=0.04)


def by_queue(view: View) -> Chart | None:
    return _groups(view, view.study.queue_noun, lambda match: match.queues)


def by_size(view: View) -> Chart | None:
    return _groups(view, "size", lambda match: match.sizes)


def _groups(view: View, noun: str, groups: Groups) -> Chart | None:
    study = view.study
    matches, every = detailed(study), group_names(study, groups)
    if len(every) < 2:
        return None
    names = every if noun == "size" else every[:_MAX_ROWS]
    figure, made = panel_grid(
        2,
        2,
        max(0.19, 0.09 * len(matches) + 0.06) * len(names) + 0.1,
        legend=[*view.legend(list(matches), line=False), (_RECORDED, Line2D([], [], **_MARK))],
        row_names=list(map(visible, names)),
    )
    for axes, measure in zip(made, (MEAN_WAIT, P95_WAIT), strict=True):
        ends = [0.0]
        for turn, (cell, match) in enumerate(matches.items()):
            shift = 0.7 * ((turn + 0.5) / len(matches) - 0.5)
            pairs = {
                row + shift: waits.mean if measure == MEAN_WAIT else waits.p95
                for row, name in enumerate(names)
                if (waits := groups(match).get(name))
            }
            ours = [pair.simulated for pair in pairs.values()]
            theirs = [pair.recorded for pair in pairs.values()]
            dots(axes, list(pairs), ours, view.style(cell), 4.5)
            axes.plot(theirs, list(pairs), **_MARK)
            ends += [*theirs, *spread(ours)[1]]
        scale(axes, "x", recorded_unit(study), ends, name=measure.title, margin=0.03)
    caption = view.over_seeds(study.record.seeds)
    if len(names) < len(every):
        caption += f" The {len(names)} of {len(every):,} {noun}s with most {study.task_noun}s."
    return Chart(f"Simulated and recorded waits by {noun}", caption, figure)


def distributions(view: View) -> Chart | None:
    study = view.study
    record, cells, curves = None, [], []
    for cell in list(study.record.matches)[:MAX_LINES]:
        if not (row := study.cells[cell].get(view.seed)):
            continue
        _, ours, theirs = study.record.waits(cell, row["trial"])
        theirs, ours = np.sort(theirs), ours[np.isfinite(ours)]
        # A scenario may have other tasks, to which this record does not apply.
        if len(ours) and (record is None or np.array_equal(record, theirs)):
            record = theirs
            cells.append(cell)
            curves.append((view.style(cell), *cdf_points(ours, len(record))))
    if record is None:
        return None
    style, tasks = _RECORD_STYLE, f"{study.task_noun}s"
    figure, (axes,) = panel_grid(1, 1, 1.8, legend=[*view.legend(cells), (_RECORDED, key(style))])
    curves.append((style, *cdf_points(record, len(record))))
    name = "Wait" if study.record.is_whole(cells[0]) else "Time to first start"
    draw_cdfs(axes, curves, name, f"Share of {tasks}", recorded_unit(study))
    caption = (
        f"Cumulative distributions over the {len(record):,} {tasks} whose start the trace "
        "recorded. The real cluster may have had limits, priorities and outages that its files do "
        f"not hold.{f' Seed {view.seed} alone.' * (len(study.seeds) > 1)}"
    )
    return Chart("Simulated and recorded waits", caption, figure)
