"""The page: one file that fetches nothing and runs no script."""

import re
import shlex
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from schedlab._report import record_tables, share_table, tables
from schedlab._report.fatal import fatal_faults
from schedlab._report.figures import Drawing
from schedlab._report.figures.view import View
from schedlab._report.style import Style
from schedlab_core.analysis.answer import findings
from schedlab_core.analysis.caveats import caveats
from schedlab_core.analysis.cells import POLICY, SCENARIO, SCHEDULER, visible
from schedlab_core.analysis.measures import MEASURES, SEGMENTS
from schedlab_core.analysis.range_words import legend_of_ranges, scope_of_ranges
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import listing, pairing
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
    ranking = tables.ranking(study, study.measure, extra=2) if compares else tables.single(study)
    outline: Outline = {
        "Ranking" if compares else "Measures": [ranking, "ranking", tables.each_model(study)],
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
        scope=_scope(study),
        caveats=caveats(study),
        sections=sections_of(outline, drawings),
        other_rankings=tables.other_rankings(study),
        drawings=drawings,
        marker=lambda cell: marker_of(view.style(cell)),
        legend=_legend(study),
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
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(visible=visible, inline=_inline, code=_code)
    here = files(__package__)
    return environment.from_string((here / "page.html.j2").read_text("utf-8")).render(
        css=Markup((here / "page.css").read_text("utf-8")),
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


def _scope(study: Study) -> str:
    if not study.held:
        return ""
    if study.model:
        return scope_of_ranges(study)
    return (
        f"Unless it says otherwise, this page is at {study.describe(study.focus)}. "
        "Choose another point with schedlab report --at."
    )


def _legend(study: Study) -> str:
    if study.model:
        return legend_of_ranges(study)
    if len(study.seeds) == 1 or study.seeds_changed_nothing(study.contenders):
        return ""
    if study.doubts(study.measure):
        return (
            f"Means of {len(study.seeds)} seeds, in the simulation. Waits have no ± here: it would "
            "cover chance alone, and not the model's error."
        ) + (
            f" Differences are taken seed by seed{pairing(study)}, and are unclear when their 95% "
            "interval holds zero."
        ) * (len(study.contenders) > 1)
    if len(study.contenders) == 1:
        return f"Means of {len(study.seeds)} seeds ± the 95% interval, unless all gave the same."
    return (
        f"Means of {len(study.seeds)} seeds. The ranked measure and its difference have ± the 95% "
        "interval, unless every seed gave the same. Differences are taken seed by seed"
        f"{pairing(study)}, and are unclear when their interval holds zero. Intervals are not "
        "widened for the number of comparisons, so where there is no true difference, about one "
        "in twenty will still look clear."
    )


def _inline(svg: str) -> Markup:
    """An SVG file as part of a page, whose ids and style rules it must not disturb."""
    body = svg[svg.index("<svg") :]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r'(<image [^>]*?) id="[^"]*"', r"\1", body)
    return Markup(re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL))


def _code(text: str) -> Markup:
    """What stands between backquotes, as code."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)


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
