"""Measures along a swept key, and decision time against the cluster's size."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from schedlab._report.figures.comparisons import dots, spread
from schedlab._report.figures.panels import Chart, is_narrow, key, look, panel_grid
from schedlab._report.figures.scales import fitting_scale, value_scale
from schedlab._report.figures.view import View
from schedlab._report.style import Style
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import DECISION_TIME, MEASURES, Measure
from schedlab_core.analysis.ranges import value_of
from schedlab_core.analysis.statistics import Estimate, estimate
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.swept import is_time
from schedlab_core.analysis.visible import visible

_MAX_PANELS, _MAX_STACKED = 6, 4
_MAX_MARKERS = 20
_MAX_ROWS = 30
Lines = Mapping[Cell, Sequence[Cell]]


def sweep(view: View, number: int) -> Chart | None:
    """Along the swept key of this number, with the others held."""
    study = view.study
    if number >= len(study.swept):
        return None
    place = study.swept[number]
    values, name = study.values[place], visible(study.dimensions[place])
    alone = place == study.axis
    lines = {
        start: [study.moved(start, place, value) for value in values]
        for start in (study.contenders[:1] if alone else view.shown)
    }
    cells = [cell for line in lines.values() for cell in line if cell in study.cells]
    measures = _measures(study, cells)
    numbers = study.numbers(place)
    if numbers:
        figure = _curves(view, place, numbers, lines, measures)
    elif alone:
        return None  # it would be the ranking again
    else:
        figure = _rows(view, place, lines, measures[:2])
    held = [
        f"{visible(study.dimensions[other])} = {cells[0][other]}"
        for other in study.held_keys
        if other != place
    ]
    caption = view.marks()
    caption += " Every task completed." * study.all_completed(cells)
    caption += " Straight lines join the values tried." * bool(numbers)
    caption += f" At {', '.join(held)}." * bool(held)
    if not numbers and len(values) > _MAX_ROWS:
        caption += f" The first {_MAX_ROWS} of {len(values):,} values."
    if not alone and len(lines) < len(study.contenders):
        caption += f" {len(lines)} of {len(study.contenders):,} are shown."
    return Chart(f"Across {name}", caption, figure)


def _curves(
    view: View, place: int, numbers: Sequence[float], lines: Lines, measures: Sequence[Measure]
) -> Figure:
    study, alone = view.study, place == view.study.axis
    columns = 3 if len(measures) > 4 or len(measures) == 3 else 2
    legend = [] if alone else view.legend(list(lines))
    measures = measures[:_MAX_STACKED] if is_narrow() else measures
    figure, made = panel_grid(len(measures), columns, 1.45, legend=legend, shared_x=is_narrow())
    for axes, measure in zip(made, measures, strict=True):
        drawn = []
        for start, line in lines.items():
            estimates = [value_of(study, cell, measure) for cell in line]
            style = view.algorithm_style(start) if alone else view.style(start)
            _series(axes, numbers, estimates, style)
            drawn += estimates
        _along(axes, numbers, study.values[place], _axis_title(study, place))
        if is_narrow() and axes is not made[-1]:
            axes.set_xlabel("")
            axes.tick_params(labelbottom=False)
        fitting_scale(axes, "y", study.in_unit(measure), *spread(drawn))
    return figure


def _axis_title(study: Study, place: int) -> str:
    """`checkpoints.interval_s` as "Checkpoints interval"."""
    key = study.dimensions[place]
    if key in ("cluster.sample", "cluster.first", "cluster.edge"):
        return "Nodes"
    if pool := re.fullmatch(r"cluster\.pools\.(.+)\.count", key):
        return f"Nodes in pool {visible(pool[1])}"
    owner = ""
    if param := re.fullmatch(r"(?:schedulers|policies)\.(.+?)\.params\.(.+)", key):
        owner, key = f" of {param[1]}", param[2]
    words = re.sub(r"[._]", " ", key.removesuffix("_s") if is_time(key) else key)
    words = visible(words.removeprefix("workload ").replace("cluster pools ", "pool ") + owner)
    return words[:1].upper() + words[1:]


def _rows(view: View, place: int, lines: Lines, measures: Sequence[Measure]) -> Figure:
    """Values with no order, such as files: a row for each, and no line between them."""
    study = view.study
    names = study.values[place][:_MAX_ROWS]
    height = len(names) * (0.14 + 0.02 * len(lines)) + 0.1
    legend = view.legend(list(lines), line=False)
    figure, made = panel_grid(len(measures), 2, height, legend=legend, row_names=names)
    for axes, measure in zip(made, measures, strict=True):
        drawn = []
        for turn, (start, line) in enumerate(lines.items()):
            estimates = [value_of(study, cell, measure) for cell in line[:_MAX_ROWS]]
            shift = 0.6 * ((turn + 0.5) / len(lines) - 0.5)
            dots(axes, [row + shift for row in range(len(names))], estimates, view.style(start), 4)
            drawn += estimates
        fitting_scale(axes, "x", study.in_unit(measure), *spread(drawn))
    return figure


def decision_time(view: View) -> Chart | None:
    study = view.study
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    styles = {study.algorithm_label(cell): view.algorithm_style(cell) for cell in view.shown}
    for cell in study.cells:
        name = study.algorithm_label(cell)
        for row in study.trials(cell):
            if name in styles and row[DECISION_TIME.key] is not None:
                times[name][row["nodes"]].append(row[DECISION_TIME.key])
    sizes = sorted({size for by_size in times.values() for size in by_size})
    # Over a narrow range, one algorithm's times show the machine's noise alone.
    if len(sizes) < 2 or (len(times) < 2 and sizes[-1] < 2 * sizes[0]):
        return None
    figure, (axes,) = panel_grid(1, 1, 1.8, legend=[(name, key(styles[name])) for name in times])
    drawn = []
    for name, by_size in times.items():
        estimates = [estimate(by_size.get(size, [])) for size in sizes]
        _series(axes, sizes, estimates, styles[name])
        drawn += estimates
    _along(axes, sizes, [f"{size:,}" for size in sizes], "Nodes")
    means, ends = spread(drawn)
    fitting_scale(axes, "y", DECISION_TIME, means, [0, *ends])
    caption = (
        "The scheduler's wall time a decision: it depends on the machine and its load. Means of "
        "all trials of each size, with 95% intervals where there are several."
    )
    return Chart("Decision time against cluster size", caption, figure)


def _measures(study: Study, cells: Sequence[Cell]) -> list[Measure]:
    first = [study.measure]
    first += study.shares(cells)[study.all_completed(cells) :]
    varied = [measure for measure in study.key_measures if study.differs(measure, cells)]
    measures = list(dict.fromkeys(first + varied))
    if len(measures) == _MAX_PANELS - 1:  # there is a panel to spare
        spare = (MEASURES[key] for key in ("load_cv", "cpu_util", "makespan_s"))
        measures += [m for m in spare if m not in measures and study.differs(m, cells)]
    return measures[:_MAX_PANELS]


def _series(
    axes: Axes, places: Sequence[float], values: Sequence[Estimate | None], style: Style
) -> None:
    points = sorted(((x, v) for x, v in zip(places, values, strict=True) if v), key=lambda p: p[0])
    how = look(style, 3.8, markevery=1 + len(points) // _MAX_MARKERS)
    axes.plot([x for x, _ in points], [value.mean for _, value in points], **how)
    if bars := [(x, value) for x, value in points if value.low < value.high]:
        gap = float("nan")
        across = [end for x, _ in bars for end in (x, x, gap)]
        up = [end for _, value in bars for end in (value.low, value.high, gap)]
        axes.plot(across, up, color=style.colour, linewidth=0.7)


def _along(axes: Axes, places: Sequence[float], names: Sequence[str], title: str) -> None:
    low, high = min(places), max(places)
    units = {name.partition(" ")[2] for name in names}
    notes = [unit for unit in units if unit and len(units) == 1]
    if notes:
        names = [name.partition(" ")[0] for name in names]
    if low > 0 and high >= 16 * low and sorted(places)[len(places) // 2] < high / 3:
        axes.set_xscale("log")
        margin = (high / low) ** 0.06
        axes.set_xlim(low / margin, high * margin)
        notes.append("log")
    else:
        margin = (high - low) * 0.07
        axes.set_xlim(low - margin, high + margin)
    value_scale(axes, places, names, title + f" ({', '.join(notes)})" * bool(notes))
