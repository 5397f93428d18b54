"""A run's results, from the gateway into the tables and the folder that a local run gives."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from schedlab._finish import finish
from schedlab._platform.gateway import Gateway
from schedlab._platform.run_status import Run, has_ended, trial_state, trials_done
from schedlab._source import Source
from schedlab_common.measures import row_of
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, read_plan
from schedlab_core.results import schema
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter, with_leading_columns


def run_on_gateway(
    gateway: Gateway,
    source: Source,
    out: Destination,
    *,
    report: bool,
    on_progress: Callable[[int], None] = lambda done: None,
) -> ResultsFolder:
    """Submit, wait and export. An interrupt cancels the run, as it would a local one."""
    with FolderWriter(out, source.plan, InputBuilder(source.files)) as writer:
        run = gateway.submit(source.plan.text, source.files)
        try:
            writer.keep_inputs()
            for now in gateway.watch(run.id):
                on_progress(trials_done(now))
        except KeyboardInterrupt:
            gateway.cancel_in_haste(run.id)
            raise
        return _collect(gateway, gateway.describe(run.id), writer, report)


def export(gateway: Gateway, run_id: str, out: Destination, *, report: bool) -> ResultsFolder:
    described = gateway.describe(run_id)
    run = Run._from_wire(described.run)
    if not has_ended(run):
        raise InputError(
            f"run {run.id} is still {run.state}; wait with `schedlab runs watch {run.id}`"
        )
    with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
        files = {each.name: Path(scratch, str(n)) for n, each in enumerate(described.inputs)}
        with FolderWriter(out, _plan_of(described), InputBuilder(files)) as writer:
            for each in described.inputs:
                gateway.download_input(run.id, each, files[each.name])
            return _collect(gateway, described, writer, report)


class Summaries(ResultsFolder):
    """All that a comparison reads of a folder, for a run that has none and may not have ended."""

    def __init__(self, described: wire.GetRunResponse, trials: Iterable[wire.Trial]) -> None:
        succeeded = list(filter(_succeeded, trials))
        self.plan = _plan_of(described)
        rows = [(trial.trial, row_of(trial.summary)) for trial in succeeded]
        self.summary = with_leading_columns(self.plan, rows, schema.SUMMARY)
        rows = [(trial.trial, row_of(queue)) for trial in succeeded for queue in trial.queues]
        self.queues = with_leading_columns(self.plan, rows, schema.QUEUES)


def read_table(gateway: Gateway, run_id: str, name: str, trial: int | None) -> pa.Table:
    if name not in schema.TABLES:
        raise InputError(f"there is no table {name!r}; {suggest(name, schema.TABLES)}")
    trials = (
        [trial]
        if trial is not None
        else [each.trial for each in gateway.trials(run_id) if _succeeded(each)]
    )
    with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
        gateway.download_table(run_id, name, trials, lambda number: Path(scratch, str(number)))
        tables = [pq.read_table(Path(scratch, str(number))) for number in trials]
    return pa.concat_tables(tables) if tables else schema.TABLES[name].empty_table()


def _collect(
    gateway: Gateway, described: wire.GetRunResponse, writer: FolderWriter, report: bool
) -> ResultsFolder:
    run_id, succeeded = described.run.run_id, []
    for trial in gateway.trials(run_id):
        if _succeeded(trial):
            succeeded.append(trial.trial)
            writer.add(trial.trial, row_of(trial.summary), [row_of(row) for row in trial.queues])
        else:
            writer.fail(trial.trial, trial.error or trial_state(trial))
    for name in schema.TABLES:
        gateway.download_table(run_id, name, succeeded, partial(writer.table_path, name))
    manifest: dict[str, Any] = {"run_id": run_id, "schedlab_version": described.schedlab_version}
    return finish(writer, report, **manifest)


def _plan_of(described: wire.GetRunResponse) -> Plan:
    return read_plan(described.experiment_yaml, origin=f"run {described.run.run_id}")


def _succeeded(trial: wire.Trial) -> bool:
    return trial.state == wire.TRIAL_STATE_SUCCEEDED
