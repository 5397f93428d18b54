"""An ended run's report, its figures, and its results folder as a zip file."""

import math

from starlette.responses import FileResponse, Response

from schedlab._remote.connection import NotFound, NotReady
from schedlab._remote.run_status import has_ended
from schedlab._report import PAGE
from schedlab._web.visit import Page, Visit, is_a_browser, wants_events
from schedlab_core.errors import SchedlabError

_WAIT_S = 20
_NO_SCRIPT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'"
}


def report(visit: Visit) -> Page | Response:
    return _built(visit, PAGE)


def figure(visit: Visit) -> Page | Response:
    return _built(visit, f"figures/{visit.request.path_params['figure']}")


def download(visit: Visit) -> Page | Response:
    return _built(visit, "results.zip")


def _built(visit: Visit, name: str) -> Page | Response:
    """One of the files that the run's job leaves, or a page that waits for it."""
    run, is_download = visit.gateway.get(visit.run_id), name == "results.zip"
    if not has_ended(run):
        raise NotReady(f"the run is still {run.state}; its report and results come once it ends")
    job = visit.results.ask(visit.access, run.id, run)
    outcome = job.outcome
    # A page that has waited is told to ask again, for the file or for why there is none.
    if not outcome or wants_events(visit.request):
        values = {"run": run, "is_download": is_download, "is_ready": bool(outcome)}
        wait_s = _WAIT_S if is_a_browser(visit.request) else math.inf
        return Page("building", values, 202, is_live=True, awaits=job.done, wait_s=wait_s)
    if outcome.error:
        visit.results.drop(run.id)
        raise SchedlabError(f"the results could not be fetched: {outcome.error}")
    if name == PAGE and outcome.text:
        raise SchedlabError(f"the results can be downloaded, but have no report: {outcome.text}")
    if (path := job.folder / name) not in [*job.folder.glob("*.*"), *job.folder.glob("figures/*")]:
        raise NotFound("the report has no such figure")
    if is_download:
        return FileResponse(path, filename=f"{run.id}.zip")
    # A browser's viewer of PDFs is a page of its own, which the policy would blank.
    return FileResponse(
        path, headers=_NO_SCRIPT, filename=path.name if path.suffix == ".pdf" else None
    )
