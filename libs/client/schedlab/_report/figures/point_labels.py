"""Names beside the points of a scatter plot, clear of each other and of the points."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from schedlab._report.figures.panels import FAINT, LINE, size_of, text_width
from schedlab_core.records import Floats

_CLEARANCE = 0.085
"""Around a point, in inches: its ring."""
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.3, "alpha": 0.85}
_DISTANCES = (0.095, 0.2, 0.32, 0.46)
_DIRECTIONS = [
    np.array([math.cos(turn), math.sin(turn)])
    for turn in np.radians([40, 140, -40, -140, 0, 180, 90, -90])  # intervals lie along the axes
]


def label_points(axes: Axes, points: Mapping[str, tuple[float, float]]) -> None:
    """In turn, while there is room. A name that could be taken for another's gets a line."""
    size = np.array(size_of(axes))
    spots = (axes.transData + axes.transAxes.inverted()).transform(list(points.values())) * size
    taken = [Bbox([spot - _CLEARANCE, spot + _CLEARANCE]) for spot in spots]
    for name, spot in zip(points, spots, strict=True):
        half = np.array([text_width(name) + 0.02, LINE]) / 2
        if not (found := _place(spot, half, taken, size)):
            continue
        box, anchor = found
        taken.append(box)
        x, y = (box.p0 + half) / size
        axes.text(x, y, name, transform=axes.transAxes, ha="center", va="center", bbox=_BACKING)
        others = np.sort([_distance(box, each) for each in spots])
        if _distance(box, spot) > _DISTANCES[1] - 0.01 or (others[1:2] < _DISTANCES[1]).any():
            ends = np.array([spot, anchor]) / size
            axes.plot(*ends.T, transform=axes.transAxes, color=FAINT, linewidth=0.5, zorder=1)


def _place(
    spot: Floats, half: Floats, taken: list[Bbox], size: Floats
) -> tuple[Bbox, Floats] | None:
    """The nearest free box within the panel, and where on its edge it faces the point."""
    for distance in _DISTANCES:
        for direction in _DIRECTIONS:
            anchor = spot + direction / np.abs(direction).max() * distance
            centre = (anchor + np.sign(direction.round(3)) * half).clip(half + 0.02, size - half)
            box = Bbox([centre - half, centre + half])
            if (2 * half < size).all() and not box.count_overlaps(taken):
                return box, spot.clip(box.p0, box.p1)
    return None


def _distance(box: Bbox, spot: Floats) -> float:
    return float(np.hypot(*(spot - spot.clip(box.p0, box.p1))))
