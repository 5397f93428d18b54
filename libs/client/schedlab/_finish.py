"""The last steps of every run that writes a results folder, local or not."""

from typing import Any

from schedlab_core.errors import SchedlabError
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter
from schedlab_core.results.schema import TABLES


def finish(writer: FolderWriter, report: bool, **more_manifest: Any) -> ResultsFolder:
    staged = writer.seal(**more_manifest)
    for trial, faults in zip(staged.trials, staged.summary["faults"].to_pylist(), strict=True):
        if faults:
            _add_fatal_table(writer, staged, trial)
    if report:
        from schedlab._report import write_report

        try:
            write_report(staged.path)
        except Exception as error:  # hours of trials must not be lost to a figure
            raise SchedlabError(
                f"the results are in {writer.publish().path}, but their report failed: {error!r}"
            ) from error
    return writer.publish()


def _add_fatal_table(writer: FolderWriter, staged: ResultsFolder, trial: int) -> None:
    from schedlab_core.telemetry.fatal import fatal_table

    spec = staged.spec(trial)
    tables = {name: staged.table(name, trial) for name in TABLES}
    writer.write_tables(trial, {"fatal": fatal_table(tables, spec.experiment, spec.seed)})
