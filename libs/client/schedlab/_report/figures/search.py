"""The settings that a search tried: cost against each target, and a map of two keys."""

import re
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from schedlab._report.figures.panels import (
    FAINT,
    INK,
    Chart,
    is_narrow,
    panel_grid,
    shorten,
    size_of,
)
from schedlab._report.figures.scales import fitting_scale, scale
from schedlab_core.search.answer import Tried
from schedlab_core.search.evidence import Standing
from schedlab_core.search.words import Words

_MAX_PANELS = 6
_GREEN, _ORANGE, _BLUE = "#009e73", "#d55e00", "#0072b2"
_ANSWER, _SHEDS = "the answer", "leaves work undone"
_MARKS: dict[str, dict[str, Any]] = {
    _ANSWER: {"marker": "*", "color": INK, "markerfacecolor": "#f0e442", "markersize": 12},
    Standing.MEETS: {"marker": "o", "color": _GREEN},
    Standing.LIKELY_MEETS: {"marker": "o", "color": _GREEN, "markerfacecolor": "white"},
    Standing.UNDECIDED: {"marker": "D", "color": _BLUE},
    Standing.LIKELY_MISSES: {"marker": "v", "color": _ORANGE, "markerfacecolor": "white"},
    Standing.MISSES: {"marker": "v", "color": _ORANGE},
    _SHEDS: {"marker": "x", "color": FAINT},
}
_LIMIT: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": (0, (4, 2))}


def against_targets(words: Words) -> Chart | None:
    tried = [each for each in words.answer.tried if each.goal is not None and any(each.measures)]
    if not tried:
        return None
    # A budget is a limit on the goal itself, and needs no panel.
    numbers = [n for n, each in enumerate(words.targets) if each.gauge.name != words.answer.goal]
    numbers = numbers[: _MAX_PANELS // 2 if is_narrow() else _MAX_PANELS] or [0]
    legend = [*_legend(words, tried), ("the target", Line2D([], [], **_LIMIT))]
    height = 2.3 if len(numbers) < 3 else 1.7
    figure, made = panel_grid(len(numbers), 2, height, legend=legend, titled=True)
    for axes, number in zip(made, numbers, strict=True):
        _panel(axes, words, number, [each for each in tried if each.measures[number]])
    caption = "Each mark is a setting that was tried, judged by all the targets."
    if words.shows_intervals:
        caption += " Bars are the intervals that decide, from three seeds on."
    if words.answer.by_model:
        caption += " Each is under the model that is worst for it."
    what = words.targets[numbers[0]].gauge.words if len(numbers) == 1 else "the targets"
    return Chart(f"{_titled(words.goal.name, words)} against {what}", caption, figure)


def map_of_keys(words: Words) -> Chart | None:
    answer = words.answer
    if len(answer.vary) != 2:
        return None
    figure, (axes,) = panel_grid(1, 1, 2.6, legend=_legend(words, answer.tried))
    across, up = words.keys
    for each in answer.tried:
        axes.plot(each.setting[across], each.setting[up], **_look(_kind(words, each)))
    for side, varied in zip("xy", answer.vary, strict=True):
        measure = words.measure_of_key(varied.key)
        ends = [varied.least, varied.most]
        scale(axes, "x" if side == "x" else "y", measure, ends, name=measure.name, margin=0.05)
        axis = axes.xaxis if side == "x" else axes.yaxis
        if isinstance(varied.step, int) and measure.kind == "number":  # no half nodes
            marks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
            whole = {at: re.sub(r"\.0+$", "", text.get_text()) for at, text in marks if at % 1 == 0}
            axis.set_ticks(list(whole), list(whole.values()))
    return Chart("The settings tried", "Those without a mark were not simulated.", figure)


def _panel(axes: Axes, words: Words, number: int, tried: Sequence[Tried]) -> None:
    target = words.targets[number]
    goals, means, ends = [], [target.limit], [target.limit]
    for each in tried:
        found, look = each.measures[number], _look(_kind(words, each))
        assert found and each.goal is not None
        axes.plot(each.goal, found.mean, **look)
        if found.half_width and words.shows_intervals:
            axes.vlines(each.goal, max(found.low, 0), found.high, color=look["color"], lw=0.8)
            ends.append(min(found.high, 2 * max(found.mean, target.limit)))
        if each.setting == words.answer.best:
            axes.axvline(each.goal, color=FAINT, linewidth=0.5, zorder=1)
            axes.set_title(shorten(f"The answer: {each.scenario}", size_of(axes)[0]), loc="left")
        goals.append(each.goal)
        means.append(found.mean)
    axes.axhline(target.limit, **_LIMIT)
    scale(axes, "x", words.goal, goals, name=_titled(words.goal.name, words), margin=0.04)
    fitting_scale(axes, "y", target.gauge.measure, means, ends, _titled(target.gauge.words, words))


def _titled(name: str, words: Words) -> str:
    is_key = any(name == words.measure_of_key(key).name for key in words.keys)
    return name if is_key else name[0].upper() + name[1:]


def _kind(words: Words, tried: Tried) -> str:
    if tried.setting == words.answer.best:
        return _ANSWER
    return _SHEDS if tried.sheds_work else tried.standing


def _look(kind: str) -> dict[str, Any]:
    order = 4 if kind == _ANSWER else 3
    return {"linestyle": "none", "markersize": 4.5, "zorder": order, "clip_on": False} | _MARKS[
        kind
    ]


def _legend(words: Words, tried: Sequence[Tried]) -> list[tuple[str, Artist]]:
    kinds = {_kind(words, each) for each in tried}
    return [(str(kind), Line2D([], [], **_look(kind))) for kind in _MARKS if kind in kinds]
