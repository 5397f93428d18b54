"""The page of a search: its answer, what it tried, and how far the model can be trusted."""

from schedlab._report.figures import FIGURES, Drawing, Figures, draw_figures, search
from schedlab._report.figures.view import View
from schedlab._report.page import Outline, against_the_record, marker_of, render, sections_of
from schedlab._report.tables import Entry, Table
from schedlab_core.plurals import counted
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.search.words import Words, words_on

_MAX_ROWS = 200


def render_search(
    folder: ResultsFolder, width: float | None = None
) -> tuple[str, dict[str, Drawing]]:
    words, study = words_on(folder)
    answer, view = words.answer, View(study, width)
    record = against_the_record(study) if study.verdict else []
    of_record = {name: FIGURES[name] for name in FIGURES if record and name in ("verdict", *record)}
    figures: Figures = {
        "search": lambda _: search.against_targets(words),
        "search-map": lambda _: search.map_of_keys(words),
    }
    drawings = draw_figures(view, figures | of_record)
    outline: Outline = {
        "The search": ["search", "search-map", _settings(words)],
        "Against the record": record,
    }
    settings, trials = counted(answer.settings, "setting"), counted(answer.trials, "trial")
    page = render(
        folder,
        extent=f"A search of {settings}, in {trials}",
        verdict=study.verdict,
        findings=words.findings(),
        scope="",
        caveats=words.method(),
        sections=sections_of(outline, drawings),
        other_rankings=[],
        drawings=drawings,
        marker=lambda cell: marker_of(view.style(cell)),
        legend="",
        report_command="",
    )
    return page, drawings


def _settings(words: Words) -> Table:
    shown = words.around_the_answer(_MAX_ROWS)
    columns = words.columns(shown)
    kinds = ["number"] * (len(columns) - 1) + ["name"]
    head = [Entry(heading, kind) for (heading, _), kind in zip(columns, kinds, strict=True)]
    rows = [list(map(Entry, row, kinds)) for row in zip(*(c for _, c in columns), strict=True)]
    note = "search.csv has them all." * (len(shown) < len(words.answer.tried))
    return Table(f"The {counted(len(shown), 'setting')} tried", head, rows, note, titled=True)
