"""The last steps of every run that writes a results folder, local or not."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from schedlab_core.errors import SchedlabError
from schedlab_core.experiment.plan import TrialSpec
from schedlab_core.files.checksums import sha256_of
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter
from schedlab_core.results.schema import TABLES


def finish(writer: FolderWriter, report: bool, **more_manifest: Any) -> ResultsFolder:
    staged = writer.seal(**more_manifest)
    for trial, faults in zip(staged.trials, staged.summary["faults"].to_pylist(), strict=True):
        path = staged.table_path("fatal", trial)
        is_kept = staged.has_tables(trial) and not staged.lacks(path)
        if faults and is_kept and not path.exists():  # a platform sends none
            tables = {name: staged.table(name, trial) for name in TABLES}
            writer.write_tables(trial, fatal_of(tables, staged.spec(trial)))
    if report:
        from schedlab._report import write_report

        try:
            write_report(staged.path)
        except Exception as error:  # hours of trials must not be lost to a figure
            raise SchedlabError(
                f"the results are in {_publish(writer).path}, but their report failed: {error!r}"
            ) from error
    return _publish(writer)


def _publish(writer: FolderWriter) -> ResultsFolder:
    from schedlab._run.terminal import say

    folder = writer.publish()
    if writer.notice:
        say(writer.notice)
    return folder


def described(plugins: Sequence[Path]) -> list[dict[str, str]]:
    """Plugin files, as the manifest lists them."""
    return [{"file": path.name, "sha256": sha256_of(path)} for path in plugins]


def fatal_of(tables: Mapping[str, pa.Table], spec: TrialSpec) -> dict[str, pa.Table]:
    """The fatal table by its name, if the trial had faults."""
    if not tables["faults"].num_rows:
        return {}
    from schedlab_core.telemetry.fatal import fatal_table

    return {"fatal": fatal_table(tables, spec.experiment, spec.seed)}
