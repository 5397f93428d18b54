"""`report.html` and `figures/`, from a results folder. Light to import."""

from collections.abc import Sequence
from pathlib import Path

PAGE = "report.html"


def write_report(
    folder: Path,
    baseline: str | None = None,
    *,
    measure: str | None = None,
    at: Sequence[str] = (),
) -> Path:
    """Write the page and its figures into `folder`, and return the page's path."""
    from schedlab._report.figures import FIGURES, draw_figures
    from schedlab._report.figures.view import View
    from schedlab._report.page import render_failure, render_page
    from schedlab._report.study import Study
    from schedlab_core.results.folder import ResultsFolder

    results = ResultsFolder(folder)
    contents: dict[Path, bytes] = {}
    if len(results.summary):
        view = View(Study(results, baseline, measure, at))
        drawings = draw_figures(view)
        page = render_page(view, drawings)
        for name, drawing in drawings.items():
            contents[folder / "figures" / f"{name}.svg"] = drawing.svg.encode()
            contents[folder / "figures" / f"{name}.pdf"] = drawing.pdf
    else:
        page = render_failure(results)
    contents[folder / PAGE] = page.encode(errors="backslashreplace")

    # All is drawn before anything is written, so an error leaves the last report as it was.
    for path, content in contents.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    ours = {folder / "figures" / f"{name}.{kind}" for name in FIGURES for kind in ("svg", "pdf")}
    for stale in ours - contents.keys():
        stale.unlink(missing_ok=True)
    results.record_files(list(contents))
    return folder / PAGE


def answer_in_words(folder: Path) -> list[str]:
    """The report's opening sentences and its warnings, as plain text."""
    from schedlab._report.answer import findings
    from schedlab._report.caveats import caveats
    from schedlab._report.study import Study
    from schedlab_core.results.folder import ResultsFolder

    results = ResultsFolder(folder)
    if not len(results.summary):
        return []
    study = Study(results)
    return [" ".join(finding).strip() for finding in findings(study)] + caveats(study)
