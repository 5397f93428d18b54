"""Axes with round ticks in units that people use, and labels that never touch."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from schedlab._report.figures.panels import LINE, shorten, size_of, text_width, wrap
from schedlab_core.analysis.measures import Measure, Unit, time_unit

Side: TypeAlias = Literal["x", "y"]
_WIDE = 200
"""The ratio of largest to least from which an axis is logarithmic."""
_ROUND_TIMES = [1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 60, 600, 3600, 6 * 3600, 86400]
_ROUND_TIMES += [86400 * 10**power for power in range(1, 6)]
_LESSER_TIMES = (10, 600, 6 * 3600)


def spans_widely(values: Iterable[float]) -> bool:
    positive = [value for value in values if value > 0]
    return bool(positive) and max(positive) > _WIDE * min(positive)


def scale(
    axes: Axes,
    side: Side,
    measure: Measure,
    values: Sequence[float],
    *,
    name: str | None = None,
    signed: bool = False,
    margin: float = 0.07,
) -> None:
    """A linear axis that spans `values`. A `signed` one shows differences."""
    low, high = min(values, default=0), max(values, default=1)
    if not signed:
        low = max(low, 0)  # an interval may reach past what the measure can be
        high = min(high, 1) if measure.kind == "share" and low <= 1 and margin else high
    span = high - low if high - low > 1e-6 * abs(high) else 0
    pad = span * margin if span else abs(high) * 0.05 or 1
    largest = max(-low, high)
    unit = measure.unit(largest / 3 if largest < 86400 else largest)  # 60 min, rather than 1 h
    if signed and measure.kind == "share":
        unit = Unit("points", 0.01)
    low, high = low - pad, high + pad
    (axes.set_xlim if side == "x" else axes.set_ylim)(low, high)

    length = size_of(axes)[side == "y"]
    for bins in range(max(3, min(9, round(length / (0.36 if side == "x" else 0.22)))), 0, -1):
        locator = MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=min(bins, 2))
        ticks = [
            float(tick)
            for tick in locator.tick_values(low / unit.size, high / unit.size)
            if low - 1e-12 <= tick * unit.size <= high + 1e-12 and (signed or tick >= 0)
        ]
        labels = _numerals(ticks)
        if len(spaced(axes, side, [tick * unit.size for tick in ticks], labels)) == len(ticks):
            break
    title = name if name is not None else measure.title
    title += f" ({unit.symbol})" if title and unit.symbol else ""
    _mark(axes, side, [tick * unit.size for tick in ticks], labels, title)


def log_scale(
    axes: Axes, side: Side, measure: Measure, values: Sequence[float], name: str | None = None
) -> None:
    """A logarithmic axis; where a value is zero, it starts with a short linear stretch."""
    least, high = min(value for value in values if value > 0), max(values)
    set_scale, set_limits = (
        (axes.set_xscale, axes.set_xlim) if side == "x" else (axes.set_yscale, axes.set_ylim)
    )
    # Times with no table beside them carry a unit on each tick.
    round_times = measure.kind == "time" and not measure.fixed_unit
    unit = measure.unit(high)
    ticks: list[float] = (
        _ROUND_TIMES if round_times else [unit.size * 10.0**n for n in range(-9, 13)]
    )
    if min(values) > 0:
        low = least / 1.4
        set_scale("log")
        ticks = [tick for tick in ticks if low <= tick <= high * 1.4]
    else:
        linear = max((tick for tick in ticks if tick <= max(least, high / 1e5)), default=least)
        low = -linear * 0.2
        set_scale("symlog", linthresh=linear, linscale=0.6)
        ticks = [0, *(tick for tick in ticks if linear <= tick <= high * 1.4)]
    set_limits(low, high * 1.4)
    title = measure.title if name is None else name
    if round_times:
        if len(spaced(axes, side, ticks, list(map(_round_time, ticks)))) < len(ticks):
            ticks = [tick for tick in ticks if tick not in _LESSER_TIMES]
        labels = list(map(_round_time, ticks))
        title += " (log)"
    else:
        labels = [_numerals([tick / unit.size])[0] for tick in ticks]
        title += f" ({unit.symbol}, log)" if unit.symbol else " (log)"
    _mark(axes, side, ticks, labels, title)


def fitting_scale(
    axes: Axes,
    side: Side,
    measure: Measure,
    means: Sequence[float],
    ends: Sequence[float],
    name: str | None = None,
) -> None:
    """Logarithmic if the means span widely, else linear. `ends` are those of their intervals."""
    if measure.kind != "share" and spans_widely(means):
        log_scale(axes, side, measure, [*means, max(ends)], name)
    else:
        scale(axes, side, measure, [*means, *ends], name=name)


def value_scale(axes: Axes, places: Sequence[float], names: Sequence[str], title: str) -> None:
    """An x axis marked at the values that were tried, as many as there is room for."""
    room = max(0.55, size_of(axes)[0] / len(places) - 0.08)
    _mark(axes, "x", places, [shorten(name, min(room, 1.0)) for name in names], title)


def _round_time(seconds: float) -> str:
    unit = time_unit(seconds)
    spelt: dict[float, str] = {0: "0", 60: "1\xa0min", 86400: "1\xa0d"}
    return spelt.get(seconds, unit.after(f"{seconds / unit.size:g}"))


def _numerals(ticks: Sequence[float]) -> list[str]:
    largest = max(map(abs, ticks), default=0)
    step = ticks[1] - ticks[0] if len(ticks) > 1 else largest
    for suffix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1)):
        if largest >= max(size, 1e4) or not suffix:
            break
    decimals = max(0, -math.floor(math.log10(step / size) + 1e-9)) if step else 0
    return [
        f"{tick / size:.{decimals}f}{suffix}".replace("-", "−") if abs(tick) > step / 1e6 else "0"
        for tick in ticks
    ]


def spaced(axes: Axes, side: Side, ticks: Sequence[float], labels: Sequence[str]) -> list[int]:
    """The ticks to keep so that their labels do not touch."""
    points = axes.transData.transform([(tick, tick) for tick in ticks] or [(1, 1)])
    places = points[:, int(side == "y")] / axes.figure.dpi
    sizes = [text_width(label) + 0.07 if side == "x" else LINE for label in labels]
    kept: list[int] = []
    for number in sorted(range(len(ticks)), key=lambda number: places[number]):
        if not kept or places[number] - places[kept[-1]] >= (sizes[number] + sizes[kept[-1]]) / 2:
            kept.append(number)
    return kept


def _mark(
    axes: Axes, side: Side, ticks: Sequence[float], labels: Sequence[str], title: str
) -> None:
    kept = spaced(axes, side, ticks, labels)
    ticks, labels = [ticks[n] for n in kept], [labels[n] for n in kept]
    axis = axes.xaxis if side == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(ticks, labels)
    axis.set_view_interval(low, high, ignore=True)
    axis.grid(True)
    width, height = size_of(axes)
    axis.set_label_text(wrap(title, (width + 0.3) if side == "x" else height))
    if side == "y":
        widest = max(map(text_width, labels), default=0)
        axis.set_label_coords(-(widest + 0.12) / width, 0.5)
