"""`report.html` and `figures/`, from a results folder. Light to import."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from schedlab._report.width import inches_of
from schedlab_core.errors import InputError

if TYPE_CHECKING:
    from schedlab_core.results.folder import ResultsFolder

PAGE = "report.html"
_FIGURES = "figures/"


def write_report(
    folder: Path,
    baseline: str | None = None,
    *,
    measure: str | None = None,
    at: Sequence[str] = (),
    width: str | None = None,
) -> Path:
    """Write the page and its figures into `folder`, and return the page's path."""
    from schedlab._report.figures import draw_figures
    from schedlab._report.figures.view import View
    from schedlab._report.page import render_failure, render_page
    from schedlab_core.analysis.study import Study
    from schedlab_core.results.folder import ResultsFolder

    inches = None if width is None else inches_of(width)
    results = ResultsFolder(folder)
    if results.is_search and not _command(baseline, measure, at):
        from schedlab._report.search_page import render_search

        page, drawings = render_search(results, inches)
    elif len(results.summary):
        view = View(Study(results, baseline, measure, at), inches)
        drawings = draw_figures(view)
        page = render_page(view, drawings, _command(baseline, measure, at, width))
    else:
        page, drawings = render_failure(results), {}
    contents: dict[str, bytes] = {}
    for name, drawing in drawings.items():
        contents[f"{_FIGURES}{name}.svg"] = drawing.svg.encode()
        contents[f"{_FIGURES}{name}.pdf"] = drawing.pdf
    contents[PAGE] = page.encode(errors="backslashreplace")
    # All is drawn before anything is written, so an error leaves the last report as it was.
    _replace_report(results, contents)
    return folder / PAGE


def _command(
    baseline: str | None, measure: str | None, at: Sequence[str], width: str | None = None
) -> str:
    """The command that writes this report again; blank if every run writes it."""
    flags = [("--baseline", baseline), ("--measure", measure), *(("--at", each) for each in at)]
    flags.append(("--width", width))
    words = [word for flag, value in flags if value is not None for word in (flag, value)]
    return shlex.join(["schedlab", "report", "../again", *words]) if words else ""


def _replace_report(results: "ResultsFolder", contents: Mapping[str, bytes]) -> None:
    from schedlab._report.figures import FIGURES

    folder, ours = results.path, set(results.manifest["files"])
    for name in contents:
        path = folder / name
        if path.parent != folder and path.parent.is_symlink():
            raise InputError(f"{path.parent}: is a link that schedlab did not make; move it")
        if path.is_symlink() or (os.path.exists(path) and name not in ours):
            raise InputError(f"{path}: schedlab did not write this, and would replace it; move it")
    results.record_files(folder / name for name in contents)
    for name, content in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    names = [*FIGURES, "search", "search-map"]
    figures = {f"{_FIGURES}{name}.{kind}" for name in names for kind in ("svg", "pdf")}
    for stale in (figures & ours) - contents.keys():
        (folder / stale).unlink(missing_ok=True)
