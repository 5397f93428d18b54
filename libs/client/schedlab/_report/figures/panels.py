"""A grid of panels as wide as a paper's page or column, laid out in inches.

Matplotlib's layout engines draw a figure several times over, and every run writes a report.
"""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from schedlab._report.style import Style

TALLEST = 8.5
"""What a page has room for. Only long lists of names go beyond it."""
FONT_SIZE = 8
LINE = 0.14
"""The height of a line of text."""
INK, FAINT = "#222222", "#888888"
_LEFT, _RIGHT, _BOTTOM, _LEGEND_ROW = 0.68, 0.22, 0.44, 0.175
_NAMES, _LEAST_PANEL, _LEAST_CROWDED, _STACKED_HEIGHT = 2.0, 1.25, 0.9, 1.5

SETTINGS: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],  # comes with Matplotlib
    "font.size": FONT_SIZE,
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.edgecolor": "#555555",
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markeredgewidth": 0.8,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


class Chart(NamedTuple):
    title: str
    caption: str
    figure: Figure


def figure_width() -> float:
    return float(rcParams["figure.figsize"][0])


def is_narrow() -> bool:
    """Whether there is no room for two panels with axes of their own, side by side."""
    return figure_width() < 2 * (_LEFT + _LEAST_PANEL) + _RIGHT + 0.1


@cache
def text_width(text: str) -> float:
    font = FontProperties(family="DejaVu Sans", size=FONT_SIZE)
    widths = (
        text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]
        for line in text.split("\n")
    )
    return float(max(widths)) / 72


def shorten(text: str, width: float) -> str:
    """Cut out the middle, since names that are alike most often differ at an end."""
    kept, short = min(len(text), 200), text
    while kept > 2 and (len(short) > 200 or text_width(short) > width):
        kept -= max(1, kept // 10)
        short = f"{text[: kept // 2]}…{text[len(text) - (kept + 1) // 2 :]}"
    return short


def wrap(text: str, width: float) -> str:
    """At most two lines."""
    if text_width(text) <= width:
        return text
    for length in range(len(text) // 2, len(text)):
        lines = textwrap.wrap(text, length, break_long_words=False, break_on_hyphens=False)
        if len(lines) <= 2:
            return "\n".join(shorten(line, width) for line in lines)
    return shorten(text, width)


def look(style: Style, size: float = 4.5, **changes: Any) -> dict[str, Any]:
    """A style as the arguments of a line."""
    return {
        "color": style.colour,
        "marker": style.marker,
        "markersize": size * (1.4 if style.marker == "*" else 1),
        "markerfacecolor": style.fill,
        "linestyle": (0, style.dashes) if style.dashes else "-",
        **changes,
    }


def key(style: Style, *, line: bool = True) -> Artist:
    return Line2D([], [], **(look(style) if line else look(style, linestyle="none")))


def panel_grid(
    panels: int,
    columns: int,
    height: float,
    *,
    legend: Sequence[tuple[str, Artist]] = (),
    row_names: Sequence[str] = (),
    titled: bool = False,
    shared_x: bool = False,
    left: float = _LEFT,
    right: float = _RIGHT,
) -> tuple[Figure, list[Axes]]:
    """Panels of this height, row by row, under a legend.

    With `row_names`, each panel has a row for each from the top down, named left of the first.
    A figure with no room for these columns has fewer, and lower panels.
    """
    whole = figure_width()
    names = _row_names(row_names)
    left = max(map(text_width, names)) + 0.18 if names else left
    gap = 0.38 if names else _LEFT + 0.1
    bottom = _BOTTOM + LINE  # a label may take two lines
    title = 0.2 if titled else 0
    if any("\n" in name for name in names):
        height = max(height, (2 * LINE + 0.03) * len(names))
    if is_narrow() and not names:
        height = min(height, _STACKED_HEIGHT if panels > 1 else 2.0)
    step = height + title + (0.17 if shared_x else bottom)
    wanted = min(columns, panels)
    for least in _LEAST_PANEL, _LEAST_CROWDED:
        columns = max(1, min(wanted, int((whole - left - right + gap) / (least + gap))))
        if (rows := math.ceil(panels / columns)) * step <= TALLEST:
            break
    width = (whole - left - right - gap * (columns - 1)) / columns

    labels = [wrap(shorten(label, 6.0), whole - 0.55) for label, _ in legend]
    legend_rows = _legend_rows(labels)
    top = 0.1 + title + (legend_rows * _LEGEND_ROW + 0.08 if labels else 0)
    top += LINE * sum("\n" in label for label in labels)
    if (
        shared_x
        and not names
        and (excess := top + step * (rows - 1) + height + bottom - TALLEST) > 0
    ):
        cut = min(excess / rows, height / 3)
        height, step = height - cut, step - cut
    total = top + step * (rows - 1) + height + bottom
    figure = Figure(figsize=(whole, total))
    if labels:
        figure.legend(
            [handle for _, handle in legend],
            labels,
            loc="upper center",
            ncols=math.ceil(len(labels) / legend_rows),
            borderaxespad=0,
            columnspacing=1.3,
            handletextpad=0.5,
        )

    made = []
    for number in range(panels):
        row, column = divmod(number, columns)
        x, y = left + column * (width + gap), total - top - row * step - height
        axes = figure.add_axes((x / whole, y / total, width / whole, height / total))
        # Fixed places spare Matplotlib from measuring every tick label, at every drawing.
        axes.xaxis.set_label_coords(0.5, -0.24 / height)
        axes.yaxis.set_label_coords(-0.41 / width, 0.5)
        if names:
            axes.set_ylim(len(names) - 0.4, -0.6)
            shown = [] if column else names
            axes.set_yticks(range(len(shown)), shown)
            axes.tick_params(axis="y", length=0)
            axes.hlines(range(len(names)), 0, 1, **_row_guides(axes))
        made.append(axes)
    return figure, made


def _row_names(names: Sequence[str]) -> list[str]:
    """Where they have less room than on a page, they take two lines."""
    room = 0.36 * figure_width()
    return [wrap(name, room) if room < _NAMES else shorten(name, _NAMES) for name in names]


def _legend_rows(labels: Sequence[str]) -> int:
    """The fewest that fit. A legend fills column after column, the longer ones first."""
    widths = np.array([text_width(label) + 0.43 for label in labels])
    for rows in range(1, len(labels)):
        columns = np.array_split(widths, math.ceil(len(labels) / rows))
        if sum(column.max() for column in columns) <= figure_width() - 0.1:
            return rows
    return len(labels)


def used_part(figure: Figure) -> Bbox:
    """All but the room for a second line of labels at the foot, if none needs it."""
    wraps = any("\n" in axes.get_xlabel() for axes in figure.axes)
    return Bbox([[0, 0 if wraps else LINE], [figure_width(), figure.get_figheight()]])


def size_of(axes: Axes) -> tuple[float, float]:
    """In inches."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def at_the_foot(axes: Axes) -> bool:
    """Whether no panel lies below it."""
    box = axes.get_position()
    others = (each.get_position() for each in axes.figure.axes)
    return not any(other.x0 == box.x0 and other.y0 < box.y0 for other in others)


def _row_guides(axes: Axes) -> dict[str, Any]:
    return {"transform": axes.get_yaxis_transform(), "color": "#eeeeee", "lw": 0.5, "zorder": 0}
