"""The report's figures, each drawn only if the experiment has what it shows."""

import io
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import matplotlib

from schedlab._report.figures import (
    comparisons,
    fair_share,
    fairness,
    holders,
    over_time,
    record,
    sweeps,
    tasks,
)
from schedlab._report.figures.panels import SETTINGS, Chart, used_part
from schedlab._report.figures.pdf_font import small_font, use_font
from schedlab._report.figures.view import View
from schedlab._report.width import PAGE_WIDTH
from schedlab_core.results.folder import NotExported

Figures: TypeAlias = dict[str, Callable[[View], Chart | None]]
FIGURES: Figures = {
    "verdict": record.verdict,
    "ranking": comparisons.ranking,
    "sweep": partial(sweeps.sweep, number=0),
    "sweep-2": partial(sweeps.sweep, number=1),
    "sweep-3": partial(sweeps.sweep, number=2),
    "allocation": over_time.allocation,
    "fairness": fairness.trade_off,
    "holders": holders.holders,
    "pareto": comparisons.pareto,
    "cdf": tasks.completion_times,
    "rejections": tasks.rejections,
    "queues": comparisons.queues,
    "recorded-by-queue": record.by_queue,
    "recorded-by-size": record.by_size,
    "recorded-waits": record.distributions,
    "fair-share": fair_share.fair_share,
    "faults": comparisons.fault_cost,
    "interruptions": tasks.interruptions,
    "timeline": over_time.timeline,
    "occupancy": over_time.occupancy,
    "decision-time": sweeps.decision_time,
}
_SETTINGS_LOCK = threading.Lock()
"""Matplotlib's settings belong to the whole process."""


class Drawing(NamedTuple):
    title: str
    caption: str
    svg: str
    pdf: bytes
    size: float
    """Its width, over that of a page."""


def draw_figures(view: View, figures: Figures = FIGURES) -> dict[str, Drawing]:
    drawings = {}
    with _SETTINGS_LOCK, matplotlib.rc_context(), warnings.catch_warnings(), small_font() as font:
        # The same results give the same files, whatever the user's own Matplotlib settings.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SETTINGS | {"figure.figsize": (view.width, view.width)})
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name, draw in figures.items():
            with suppress(NotExported):  # the folder's first note says that it is left out
                if chart := draw(view):
                    matplotlib.rcParams["svg.hashsalt"] = name
                    drawings[name] = _render(_qualified(view, name, chart), font)
    return drawings


def _qualified(view: View, name: str, chart: Chart) -> Chart:
    if not view.study.is_off or name == "verdict" or name.startswith("recorded-"):
        return chart
    return chart._replace(title=f"{chart.title}, in the simulation")


def _render(chart: Chart, font: Path) -> Drawing:
    svg, pdf = io.StringIO(), io.BytesIO()
    frame = used_part(chart.figure)
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    chart.figure.savefig(svg, format="svg", metadata=blank, bbox_inches=frame)
    use_font(chart.figure, font)
    chart.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None}, bbox_inches=frame)
    # Fonts that are no wider, for a viewer that lacks DejaVu.
    text = svg.getvalue().replace("'DejaVu Sans', sans-serif", "'DejaVu Sans', Arial, sans-serif")
    return Drawing(chart.title, chart.caption, text, pdf.getvalue(), frame.width / PAGE_WIDTH)
