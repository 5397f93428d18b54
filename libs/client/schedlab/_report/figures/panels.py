"""A grid of panels as wide as a two-column page, laid out in inches.

Matplotlib's layout engines draw a figure several times over, and every run writes a report.
"""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from schedlab._report.style import Style

WIDTH = 7.0
FONT_SIZE = 8
LINE = 0.14
"""The height of a line of text."""
INK, FAINT = "#222222", "#888888"
_LEFT, _RIGHT, _BOTTOM, _LEGEND_ROW = 0.68, 0.22, 0.44, 0.175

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
    right: float = _RIGHT,
) -> tuple[Figure, list[Axes]]:
    """Panels of this height, row by row, under a legend.

    With `row_names`, each panel has a row for each from the top down, named left of the first.
    """
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    names = [shorten(name, 2.0) for name in row_names]
    left = max(map(text_width, names)) + 0.18 if names else _LEFT
    gap = 0.38 if names else _LEFT + 0.1
    width = (WIDTH - left - right - gap * (columns - 1)) / columns
    bottom = _BOTTOM + LINE  # a label may take two lines
    title = 0.2 if titled else 0
    step = height + title + (0.17 if shared_x else bottom)

    labels = [shorten(label, 6.0) for label, _ in legend]
    legend_rows = _legend_rows(labels)
    top = 0.1 + title + (legend_rows * _LEGEND_ROW + 0.08 if labels else 0)
    total = top + step * (rows - 1) + height + bottom
    figure = Figure(figsize=(WIDTH, total))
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
        axes = figure.add_axes((x / WIDTH, y / total, width / WIDTH, height / total))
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


def _legend_rows(labels: Sequence[str]) -> int:
    """The fewest that fit. A legend fills column after column, the longer ones first."""
    widths = np.array([text_width(label) + 0.43 for label in labels])
    for rows in range(1, len(labels)):
        columns = np.array_split(widths, math.ceil(len(labels) / rows))
        if sum(column.max() for column in columns) <= WIDTH - 0.1:
            return rows
    return len(labels)


def used_part(figure: Figure) -> Bbox:
    """All but the room for a second line of labels at the foot, if none needs it."""
    wraps = any("\n" in axes.get_xlabel() for axes in figure.axes)
    return Bbox([[0, 0 if wraps else LINE], [WIDTH, figure.get_figheight()]])


def size_of(axes: Axes) -> tuple[float, float]:
    """In inches."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def _row_guides(axes: Axes) -> dict[str, Any]:
    return {"transform": axes.get_yaxis_transform(), "color": "#eeeeee", "lw": 0.5, "zorder": 0}
