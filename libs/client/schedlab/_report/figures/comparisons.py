"""Means and intervals side by side: the ranking, the queues, faults' cost, and the Pareto front."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from schedlab._report.figures.panels import (
    FAINT,
    TALLEST,
    Chart,
    is_narrow,
    look,
    panel_grid,
    shorten,
    size_of,
)
from schedlab._report.figures.scales import fitting_scale, scale
from schedlab._report.figures.view import View
from schedlab._report.style import Style
from schedlab._report.tables import gap_unit
from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import (
    COMPLETED,
    DECISION_TIME,
    GPUS,
    HOURLY_COST,
    MEASURES,
    NODES,
    SEGMENTS,
    STOPS,
    SUSPENDED,
    TOTAL_COST,
    WORK,
    Measure,
    Unit,
)
from schedlab_core.analysis.range_words import over_the_models
from schedlab_core.analysis.ranges import Change, Range, measures_in_range, value_of
from schedlab_core.analysis.statistics import Estimate
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import pairing

_MAX_ROWS = 28
_MAX_QUEUES = 6
_MAX_ADDED = 8
"""Members of a Pareto front that are drawn besides the best."""
_RELATIVE = Measure("change", "change", "number", "lower", fixed_unit=Unit("%", 0.01))
_RING = look(Style(FAINT, "o"), 11, markerfacecolor="none", linestyle=":")


class _Panel(NamedTuple):
    measure: Measure
    queue: str | None = None
    paired: bool = False


def ranking(view: View) -> Chart | None:
    study = view.study
    if study.model:
        return _ranges(view)
    if len(study.contenders) < 2:
        return None
    panels = [_Panel(study.measure), _Panel(study.measure, paired=True)]
    uneven = len(study.work.peers(study.contenders, study.measure)) < len(study.contenders)
    if study.measure.of_completed or uneven:
        shares = study.shares(study.contenders)[study.all_completed(study.contenders) :]
        panels += [_Panel(share) for share in shares if share != study.measure]
    cells = study.in_order(view.best(_MAX_ROWS))
    caption = (
        f"{study.measure.better.capitalize()} is better{', for the same work' * uneven}. "
        f"{view.over_seeds()} Differences from "
        f"{study.baseline_name} are taken seed by seed{pairing(study)}.{view.scope(len(cells))}"
    )
    return Chart(study.measure.title, caption, _dots(view, cells, panels))


def _ranges(view: View) -> Chart:
    study, cells = view.study, view.study.in_order(view.best(_MAX_ROWS))
    paired = [False, True][: len(study.contenders)]
    panels = [_Panel(m, paired=each) for m in measures_in_range(study)[:2] for each in paired]
    caption = view.marks()
    if len(study.contenders) > 1:
        caption += (
            f" Changes from {study.baseline_name} are taken seed by seed within each model"
            f"{pairing(study)}."
        )
    caption += view.scope(len(cells), every_model=True)
    return Chart(f"The range {over_the_models(study)}", caption, _dots(view, cells, panels))


def queues(view: View) -> Chart | None:
    study, measure = view.study, view.study.queue_measure
    if len(study.queues) < 2 or measure is None:
        return None
    most = int(TALLEST / (_height(view.shown) + 0.8)) if is_narrow() else _MAX_QUEUES
    names = list(study.queues)[: min(most, _MAX_QUEUES)]
    figure = _dots(view, study.in_order(view.shown), [_Panel(measure, name) for name in names])
    noun = study.queue_noun
    which = f" The {len(names)} {noun}s with most {study.task_noun}s."
    which *= len(names) < len(study.queues)
    caption = f"{view.marks()} Each {noun} has a scale of its own.{which}"
    caption += view.scope(every_model=True)
    return Chart(f"{measure.title} by {noun}", caption, figure)


def fault_cost(view: View) -> Chart | None:
    study = view.study
    counts = [each for each in dict.fromkeys([*STOPS, *SEGMENTS]) if study.has(each, view.shown)]
    if not counts:
        return None
    measures = [MEASURES["goodput"], MEASURES["lost_gpu_hours"], *counts, SUSPENDED]
    panels = [_Panel(measure) for measure in measures if study.has(measure, view.shown)]
    caption = (
        "Goodput is the share of allocated time that did work which was kept. "
        + "The time to start and to resume counts as lost. " * study.weighs_fairness
        + f"{view.marks()}{view.scope(every_model=True)}"
    )
    title = "What stopping and resuming costs" if {*counts} <= {*SEGMENTS} else "Work kept and lost"
    return Chart(title, caption, _dots(view, study.in_order(view.shown), panels))


def _height(cells: Sequence[Cell]) -> float:
    return 0.19 * len(cells) + 0.1


def _dots(view: View, cells: Sequence[Cell], panels: Sequence[_Panel]) -> Figure:
    study = view.study
    figure, made = panel_grid(
        len(panels),
        2 if len(panels) == 4 else 3,
        _height(cells),
        row_names=[study.label(cell) for cell in cells],
        titled=panels[0].queue is not None,
    )
    for axes, (measure, queue, paired) in zip(made, panels, strict=True):
        written = study.in_unit(measure, queue)
        values = [value_of(study, cell, measure, queue) for cell in cells]
        if paired:
            written, values = _changes(study, cells, measure)
        for row, (cell, value) in enumerate(zip(cells, values, strict=True)):
            dots(axes, [row], [value], view.style(cell), 5)
        means, ends = spread(values)
        if paired:
            axes.axvline(0, color=FAINT, linewidth=0.7, zorder=1)
            name = f"Difference from {shorten(study.baseline_name, 1.2)}"
            scale(axes, "x", written, [0, *ends], name=name, signed=True)
        else:
            fitting_scale(axes, "x", written, means, ends)
        if queue is not None:
            axes.set_title(shorten(visible(queue), size_of(axes)[0]))
    return figure


def _changes(
    study: Study, cells: Sequence[Cell], measure: Measure
) -> tuple[Measure, list[Estimate | None]]:
    """Each cell's difference from its baseline, and what writes those."""
    if not study.model:
        gaps = [study.difference(cell, study.reference(cell), measure) for cell in cells]
        return gap_unit(study.in_unit(measure), gaps), gaps
    changes = [Change(study, cell, study.reference(cell), measure) for cell in cells]
    if all(change.is_relative for change in changes):
        return _RELATIVE, [change.range for change in changes]
    return measure, [change.amounts for change in changes]


def dots(
    axes: Axes, rows: Sequence[float], values: Sequence[Estimate | None], style: Style, size: float
) -> None:
    """In each row a marker at the mean, on a bar that spans its interval or its range."""
    known = [(row, value) for row, value in zip(rows, values, strict=True) if value]
    across = [x for _, value in known for x in (value.low, value.mean, value.high, math.nan)]
    down = [row for row, _ in known for _ in range(4)]
    axes.plot(across, down, markevery=(1, 4), **look(style, size, linestyle="-"))
    ticks = [(x, row) for row, v in known if isinstance(v, Range) for x in v.by_model.values()]
    if ticks:
        tick = look(style._replace(marker="|"), size, linestyle="none")
        axes.plot(*zip(*ticks, strict=True), **tick)


def spread(values: Sequence[Estimate | None]) -> tuple[list[float], list[float]]:
    """The means, and the ends of their intervals."""
    known = [value for value in values if value]
    return [v.mean for v in known], [end for v in known for end in (v.low, v.high)]


def pareto(view: View) -> Chart | None:
    study = view.study
    fronts = {price: pareto_front(study, study.contenders, price) for price in _prices(study)}
    fronts = {price: front for price, front in fronts.items() if front}
    if not fronts or not study.differs(study.measure, study.contenders):
        return None
    cells, figure, made = front_panels(view, fronts.values(), 2.0)
    for axes, (price, front) in zip(made, fronts.items(), strict=True):
        points = scatter(view, axes, cells, price, study.measure)
        ring(axes, [points[cell] for cell in front if cell in points])
    more = " Decision time is wall time, and varies from run to run." * (DECISION_TIME in fronts)
    if any(study.work.tier(cell, study.measure) for cell in cells):
        more += " One that did less work is ringed only against the work itself."
    caption = (
        "A ring marks each that no other beats on both measures, going by their means. "
        f"{view.marks()}{more}{view.scope(len(cells))}"
    )
    return Chart(f"What {study.measure.name} trades against", caption, figure)


def front_panels(
    view: View, fronts: Collection[list[Cell]], height: float
) -> tuple[list[Cell], Figure, list[Axes]]:
    """The cells to draw, and an empty panel for each front under their legend."""
    hidden = (cell for front in fronts for cell in front if cell not in view.shown)
    cells = view.shown + list(dict.fromkeys(hidden))[:_MAX_ADDED]
    legend = [*view.legend(cells, line=False), ("Pareto front", Line2D([], [], **_RING))]
    return cells, *panel_grid(len(fronts), 2, height, legend=legend)


def ring(axes: Axes, front: Sequence[tuple[float, float]]) -> None:
    axes.plot(*zip(*front, strict=True), zorder=1, clip_on=False, **_RING)


def _prices(study: Study) -> list[Measure]:
    """What the ranked measure is set against."""
    cells = study.contenders
    total = [TOTAL_COST] * study.has_total_cost
    candidates = [COMPLETED, WORK, *total, GPUS, NODES, MEASURES["cost"], MEASURES["energy_kwh"]]
    if study.fills:
        candidates = [HOURLY_COST, GPUS]
    if study.measure in (COMPLETED, WORK):  # each would only repeat the other
        candidates = [m for m in study.key_measures if m.of_completed][:1] + candidates[2:]
    prices = [m for m in candidates if m != study.measure and _is_a_price(study, m, cells)][:1]
    if study.algorithms and study.measure != DECISION_TIME:
        prices += [DECISION_TIME] * study.differs(DECISION_TIME, cells)
    return prices


def _is_a_price(study: Study, measure: Measure, cells: Sequence[Cell]) -> bool:
    """Whether it differs enough to weigh, and stands against the ranking."""
    means, _ = spread([study.estimate(cell, measure) for cell in cells])
    if not means or max(means) - min(means) <= 0.01 * max(means):
        return False
    return bool(study.algorithms) or len(pareto_front(study, cells, measure)) > 1


def pareto_front(
    study: Study, cells: Sequence[Cell], price: Measure, measure: Measure | None = None
) -> list[Cell]:
    """Those that no other matches on both `price` and the (study's) measure, and betters on one.

    One that did less work has no place on it, unless the work is the price.
    """
    measure = measure or study.measure
    if price not in (COMPLETED, WORK):
        cells = study.work.peers(cells, measure)
    elif price == COMPLETED:
        cells = study.work.peers(cells, COMPLETED)
    badness = {
        cell: (price.badness(x.mean), measure.badness(y.mean))
        for cell in cells
        if (x := study.estimate(cell, price)) and (y := study.estimate(cell, measure))
    }
    front: list[Cell] = []
    for cell in sorted(badness, key=badness.__getitem__):
        if (
            not front
            or badness[cell][1] < badness[front[-1]][1]
            or badness[cell] == badness[front[-1]]
        ):
            front.append(cell)
    return front


def scatter(
    view: View, axes: Axes, cells: Sequence[Cell], price: Measure, measure: Measure
) -> dict[Cell, tuple[float, float]]:
    study = view.study
    pairs = {
        cell: (x, y)
        for cell in cells
        if (x := value_of(study, cell, price)) and (y := value_of(study, cell, measure))
    }
    for cell, (x, y) in pairs.items():
        across = [x.low, x.mean, x.high, float("nan"), x.mean, x.mean]
        up = [y.mean, y.mean, y.mean, float("nan"), y.low, y.high]
        style = look(view.style(cell), 5, linestyle="-", linewidth=0.7)
        axes.plot(across, up, markevery=[1], **style)
    fitting_scale(axes, "x", study.in_unit(price), *spread([x for x, _ in pairs.values()]))
    fitting_scale(axes, "y", study.in_unit(measure), *spread([y for _, y in pairs.values()]))
    return {cell: (x.mean, y.mean) for cell, (x, y) in pairs.items()}
