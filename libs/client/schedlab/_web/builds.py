"""What the jobs make. The process that serves the pages never imports this."""

import shutil
import tempfile
import traceback
from pathlib import Path

from schedlab._remote.gateway import Gateway
from schedlab._remote.remote_results import OnDemand, export
from schedlab._remote.run_status import Run, has_ended
from schedlab._report import PAGE, tables, write_report
from schedlab._report.reading import legend, scope
from schedlab._web.templates import render
from schedlab_core.analysis.answer import findings
from schedlab_core.analysis.caveats import caveats
from schedlab_core.analysis.study import Study
from schedlab_core.results.destination import Destination

_MOST_BYTES = 1_000_000


def comparison(gateway: Gateway, run_id: str, folder: Path) -> str:
    """As HTML. It claims nothing before the run has ended, since quick trials end first."""
    described = gateway.describe(run_id)
    is_final = has_ended(Run._from_wire(described.run))
    with tempfile.TemporaryDirectory(dir=folder) as downloads:
        results = OnDemand(gateway, described, downloads)
        study = Study(results)
        return render(
            "comparison",
            trials=len(results.trials),
            total=len(results.plan),
            is_final=is_final,
            verdict=study.verdict,
            findings=findings(study) if is_final else [],
            caveats=[*caveats(study), *results.notes] if is_final else [],
            scope=scope(study),
            main=tables.main(study),
            legend=legend(study),
            leaders=tables.leaders(study),
        )


def results(gateway: Gateway, run_id: str, folder: Path) -> str:
    """Leaves `results.zip`, the report and its figures. Returns why there is no report, if so."""
    problem = ""
    with tempfile.TemporaryDirectory(dir=folder) as parent:
        path = export(gateway, run_id, Destination(Path(parent, run_id)), report=False).path
        try:
            write_report(path)
        except Exception:  # the results must not be lost to a figure
            traceback.print_exc()
            problem = "it failed, and the log of `schedlab web` has the cause"
        shutil.make_archive(str(folder / "results"), "zip", parent, path.name)
        if not problem:
            _keep_report(path, folder)
    return problem


def _keep_report(results: Path, folder: Path) -> None:
    from schedlab._report.page import lightened

    page = (results / PAGE).read_bytes()
    (folder / PAGE).write_bytes(
        lightened(page.decode()).encode() if len(page) > _MOST_BYTES else page
    )
    if (results / "figures").exists():
        (results / "figures").rename(folder / "figures")
