"""The page: one file that fetches nothing and runs no script."""

import re
import shlex
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from markupsafe import Markup
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from schedlab._report import record_tables, share_table, tables
from schedlab._report.fatal import fatal_faults
from schedlab._report.figures import Drawing
from schedlab._report.figures.view import View
from schedlab._report.reading import legend, scope
from schedlab._report.style import Style
from schedlab._report.templating import environment, style_sheet
from schedlab_core.analysis.answer import findings
from schedlab_core.analysis.caveats import caveats
from schedlab_core.analysis.cells import POLICY, SCENARIO, SCHEDULER
from schedlab_core.analysis.measures import MEASURES, SEGMENTS
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.visible import visible
from schedlab_core.analysis.wording import listing
from schedlab_core.plurals import counted
from schedlab_core.results.folder import ResultsFolder

_MAX_LISTED = 20
_MAX_EXPERIMENT_CHARACTERS = 50_000


Outline: TypeAlias = dict[str, list[str | tables.Table | None]]
"""By title, the parts that a section may have."""


class Section(NamedTuple):
    title: str
    parts: list[str | tables.Table]
    """Names of figures, and tables."""


def render_page(view: View, drawings: Mapping[str, Drawing], command: str) -> str:
    study = view.study
    compares = len(study.contenders) > 1
    outline: Outline = {
        "Ranking" if compares else "Measures": [
            tables.main(study),
            "ranking",
            tables.each_model(study),
        ],
        "Fairness": ["fairness", tables.fairness(study), "holders"],
        "Sweep": ["sweep", "sweep-2", "sweep-3", tables.leaders(study)],
        "Allocation": ["allocation"],
        f"{study.queue_noun.capitalize()}s": ["queues", tables.queues(study)],
        "Against the record": against_the_record(study),
        "Fair share": ["fair-share", share_table.shares(view)],
        _faults_title(study): ["faults", "interruptions", fatal_faults(view)],
        "Trade-offs": ["pareto", "decision-time"],
        "Tasks": ["cdf", "rejections"],
        "Cluster": ["timeline", "occupancy"],
    }
    return render(
        study.folder,
        extent=_extent(study),
        verdict=study.verdict,
        findings=findings(study),
        scope=scope(study),
        caveats=caveats(study),
        sections=sections_of(outline, drawings),
        other_rankings=tables.other_rankings(study),
        drawings=drawings,
        marker=lambda cell: marker_of(view.style(cell)),
        legend=legend(study),
        report_command=command,
    )


def against_the_record(study: Study) -> list[str | tables.Table | None]:
    return [
        record_tables.overall(study),
        "recorded-by-queue",
        *record_tables.by_queue(study),
        "recorded-by-size",
        record_tables.by_size(study),
        record_tables.by_period(study),
        "recorded-waits",
    ]


def sections_of(outline: Outline, drawings: Mapping[str, Drawing]) -> list[Section]:
    return [
        Section(title, present)
        for title, parts in outline.items()
        if (present := [p for p in parts if isinstance(p, tables.Table) or p in drawings if p])
    ]


def render_failure(folder: ResultsFolder) -> str:
    """The page of a run that has no result."""
    return render(
        folder,
        extent=counted(len(folder.plan), "trial"),
        verdict=None,
        findings=[("No trial gave a result.", "")],
        scope="",
        caveats=[],
        sections=[],
        other_rankings=[],
        report_command="",
    )


def render(folder: ResultsFolder, **content: Any) -> str:
    templates = environment()
    templates.filters.update(visible=visible, inline=_inline)
    return templates.get_template("page.html.j2").render(
        css=Markup(style_sheet()),
        plan=folder.plan,
        manifest=folder.manifest,
        notes=folder.notes,
        failures=_failures(folder),
        run_command=_run_command(folder),
        most=_MAX_LISTED,
        most_characters=_MAX_EXPERIMENT_CHARACTERS,
        **content,
    )


def _faults_title(study: Study) -> str:
    causes = {
        "faults": [MEASURES["interruptions"]],
        "preemption": [MEASURES["preemptions"]],
        "suspension": SEGMENTS,
    }
    found = [cause for cause, counts in causes.items() if any(map(study.has, counts))]
    return listing(found or ["faults"]).capitalize()


def _failures(folder: ResultsFolder) -> list[tuple[str, str]]:
    """Which trials failed, and their message; once for all of a contender's that failed alike."""
    trials = {cause: list(map(str, each)) for cause, each in folder.failures_by_cause().items()}
    return [
        (f"{visible(contender)}, in trial{'s' * (len(numbers) > 1)} {listing(numbers, 8)}", error)
        for (contender, error), numbers in trials.items()
    ]


def _run_command(folder: ResultsFolder) -> str:
    plugins = [word for each in folder.manifest["plugins"] for word in ("--plugin", each["file"])]
    return shlex.join(["schedlab", "run", ".", "--out", "../again", *plugins])


def _extent(study: Study) -> str:
    places = (SCHEDULER, POLICY, SCENARIO)
    sizes = {study.dimensions[place]: len(study.values[place]) for place in places}
    sizes["sweep point"] = len({cell[SCENARIO + 1 : study.model] for cell in study.cells})
    sizes["model"] = len(study.values[study.model]) if study.model else 1
    factors = [study.values[place][0] for place in study.stated]
    factors += [counted(size, noun) for noun, size in sizes.items() if size > 1]
    factors.append(counted(len(study.seeds), "seed"))
    ranges = []
    for column, noun in (("nodes", "node"), ("gpus", "GPU"), ("tasks", "task")):
        values = [row[column] for row in study.rows]
        if max(values):
            lower = f"{min(values):,} to " if min(values) < max(values) else ""
            ranges.append(lower + counted(max(values), noun))
    return f"{counted(len(study.rows), 'trial')}: {' × '.join(factors)} · {', '.join(ranges)}"


def lightened(page: str) -> str:
    """For a server: the page fetches each figure as it comes into view, and has no markers."""
    page = re.sub(r'<svg class="marker".*?</svg>', "", page)
    figure = re.compile(r'(<figure id="([^"]*)"[^>]*>\s*<h3>([^<]*)</h3>\s*)<svg.*?</svg>', re.S)
    page = figure.sub(r'\1<img src="figures/\2.svg" alt="\3" loading="lazy">', page)
    return page.replace("img-src data:", "img-src 'self' data:", 1)


def _inline(svg: str) -> Markup:
    """An SVG file as part of a page, whose ids and style rules it must not disturb."""
    body = svg[svg.index("<svg") :]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r'(<image [^>]*?) id="[^"]*"', r"\1", body)
    return Markup(re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL))


@cache
def marker_of(style: Style) -> Markup:
    shape = MarkerStyle(style.marker)
    size = 140 if style.marker == "*" else 100
    (outline,) = shape.get_path().to_polygons(shape.get_transform() + Affine2D().scale(size, -size))
    return Markup(
        '<svg class="marker" viewBox="-80 -80 160 160" aria-hidden="true">'
        '<polygon points="{}" fill="{}" stroke="{}" stroke-width="16"/></svg>'
    ).format(
        " ".join(f"{x:.0f},{y:.0f}" for x, y in np.asarray(outline)),
        style.fill,
        style.colour,
    )
