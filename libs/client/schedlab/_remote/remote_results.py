"""A run's results, from the gateway into the tables and the folder that a local run gives."""

import tempfile
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from schedlab._remote.connection import Unavailable
from schedlab._remote.gateway import Gateway
from schedlab._remote.run_status import Run, has_ended, trial_state
from schedlab._run.finish import finish
from schedlab._run.step import Columns, Measured, failure_of, renumbered
from schedlab_common.measures import row_of
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.errors import InputError, SchedlabError, TrialError, suggest
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.notes import notes_on
from schedlab_core.experiment.plan import Plan, TrialSpec, read_plan
from schedlab_core.plurals import counted, ranges
from schedlab_core.results import schema
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import NotExported, ResultsFolder, read_trial_table
from schedlab_core.results.folder_writer import FolderWriter, with_leading_columns
from schedlab_core.results.measures.registry import QUEUES, SUMMARY
from schedlab_core.results.upgrade import Row, lacks_measures, measure_again, upgrade_row

_EARLY_DOWNLOADS = 8
"""At most, in a run. Each lists all of its trials."""


def export(gateway: Gateway, run_id: str, out: Destination, *, report: bool) -> ResultsFolder:
    described = gateway.describe(run_id)
    run = Run._from_wire(described.run)
    if not has_ended(run):
        raise InputError(
            f"run {run.id} is still {run.state}; wait with `schedlab runs watch {run.id}`"
        )
    with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
        files = _input_paths(described, scratch)
        with FolderWriter(out, _plan_of(described), InputBuilder(files)) as writer:
            for each in described.inputs:
                if not gateway.download_input(run.id, each, files[each.name]):
                    writer.lose_input(each.name, each.sha256, each.size_bytes)
            return collect(gateway, described, writer, report)


class Summaries(ResultsFolder):
    """All that a comparison reads of a folder, for a run that has none and may not have ended."""

    def __init__(self, described: wire.GetRunResponse, trials: Iterable[wire.Trial]) -> None:
        succeeded = list(filter(_succeeded, trials))
        self.plan = _plan_of(described)
        self.manifest = {"inputs": {}}
        rows = [(trial.trial, _summary_of(trial)) for trial in succeeded]
        self.summary = with_leading_columns(self.plan, rows, SUMMARY)
        rows = [(trial.trial, queue) for trial in succeeded for queue in _queues_of(trial)]
        self.queues = with_leading_columns(self.plan, rows, QUEUES)

    def table(self, name: str, trial: int, columns: Sequence[str] | None = None) -> pa.Table:
        raise NotExported(f"the {name} table of trial {trial} is on the platform")


class OnDemand(Summaries):
    """The same, but it fetches into `scratch` whatever else an analysis reads."""

    def __init__(self, gateway: Gateway, described: wire.GetRunResponse, scratch: str) -> None:
        self._gateway, self._described, self._scratch = gateway, described, scratch
        super().__init__(described, gateway.trials(described.run.run_id))
        self._downloads = _Downloads(gateway, described.run.run_id, scratch)
        # A verdict depends on the format of the trace, and on its dates.
        if self.queues["recorded_mean_wait_s"].null_count < len(self.queues):
            self.manifest["inputs"] = self._reports

    def table(self, name: str, trial: int, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            return read_trial_table(partial(self._downloads.fetched, trial), name, columns)
        except _Lost as error:
            raise NotExported(str(error)) from None

    @property
    def notes(self) -> list[str]:
        def table_if_kept(name: str, trial: int, columns: Sequence[str]) -> pa.Table | None:
            with suppress(NotExported):
                return self.table(name, trial, columns)
            return None

        summaries = {row["trial"]: row for row in self.summary.to_pylist()}
        return notes_on(self.plan, summaries, self._reports, table_if_kept, self._inputs)

    @cached_property
    def _reports(self) -> dict[str, dict[str, Any]]:
        return self._inputs.reports(self.plan) if self._inputs else {}

    @cached_property
    def _inputs(self) -> InputBuilder | None:
        """None if one is lost."""
        run_id, files = self._described.run.run_id, _input_paths(self._described, self._scratch)
        fetch = partial(self._gateway.download_input, run_id)
        is_whole = all(fetch(each, files[each.name]) for each in self._described.inputs)
        return InputBuilder(files) if is_whole else None


def read_table(gateway: Gateway, run_id: str, name: str, trial: int | None) -> pa.Table:
    if name not in schema.TABLES:
        raise InputError(f"there is no table {name!r}; {suggest(name, schema.TABLES)}")
    trials = (
        [trial]
        if trial is not None
        else [each.trial for each in gateway.trials(run_id) if _succeeded(each)]
    )
    with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
        tables = _Downloads(gateway, run_id, scratch).read(name, trials)
    return pa.concat_tables(tables) if tables else schema.TABLES[name].empty_table()


def read_step(
    gateway: Gateway, run_id: str, specs: Sequence[TrialSpec], wanted: Columns
) -> list[Measured]:
    """`specs` are the run's trials, as the step numbers them. Raises TrialError if one failed."""
    trials = list(gateway.trials(run_id))
    if unfinished := [trial for trial in trials if not _succeeded(trial)]:
        worst = next((each for each in unfinished if trial_state(each) == "failed"), unfinished[0])
        raise TrialError(failure_of(specs[worst.trial], worst.error or trial_state(worst)))
    measured = []
    with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
        downloads, numbers = _Downloads(gateway, run_id, scratch), range(len(trials))
        read = {name: downloads.read(name, numbers, wanted[name] or None) for name in wanted}
        for trial, spec in zip(trials, specs, strict=True):
            summary, queues = _summary_of(trial), _queues_of(trial)
            if lacks_measures(summary):
                path_of = partial(downloads.fetched, trial.trial)
                measure_again(summary, queues, partial(read_trial_table, path_of))
            tables = {name: renumbered(read[name][trial.trial], spec.number) for name in wanted}
            measured.append(Measured.of(spec, summary, queues, tables))
    return measured


class _Lost(SchedlabError):
    pass


class _Downloads:
    """A run's tables, fetched into a folder as they are needed."""

    def __init__(self, gateway: Gateway, run_id: str, folder: str) -> None:
        self._gateway, self._run_id, self._folder = gateway, run_id, folder

    def read(
        self, table: str, trials: Sequence[int], columns: Sequence[str] | None = None
    ) -> list[pa.Table]:
        self._download(table, trials)
        return [read_trial_table(partial(self.fetched, each), table, columns) for each in trials]

    def fetched(self, trial: int, table: str) -> Path:
        """A column that an earlier release did not store may be made from other tables."""
        if not self._path(table, trial).exists():
            self._download(table, [trial])
        return self._path(table, trial)

    def _path(self, table: str, trial: int) -> Path:
        return Path(self._folder, f"{table}-{trial}")

    def _download(self, table: str, trials: Sequence[int]) -> None:
        run_id = self._run_id
        if lost := self._gateway.download_table(run_id, table, trials, partial(self._path, table)):
            raise _Lost(
                f"the platform has lost the {table} table of {counted(len(lost), 'trial')} "
                f"({ranges(lost)}); retry run {run_id} to make lost tables again"
            )


class EarlyDownloads:
    """Fetches tables while a run's other trials go on. `collect` gets whatever this does not."""

    def __init__(self, gateway: Gateway, writer: FolderWriter) -> None:
        self._gateway, self._writer = gateway, writer
        self._succeeded = 0  # at the last download
        self.whole: set[int] = set()
        """The trials whose tables are all in the folder."""

    def catch_up(self, run: Run) -> None:
        if has_ended(run) or (run.succeeded - self._succeeded) * _EARLY_DOWNLOADS < run.trials:
            return
        self._succeeded = run.succeeded
        with suppress(Unavailable):  # the run outlasts an outage, and so must the wait for it
            trials = list(filter(_succeeded, self._gateway.trials(run.id)))
            lost = _download(self._gateway, run.id, trials, self._writer, self.whole)
            self.whole |= {trial.trial for trial in trials}.difference(*lost.values())


def _download(
    gateway: Gateway, run_id: str, trials: list[wire.Trial], writer: FolderWriter, whole: Set[int]
) -> dict[str, list[int]]:
    """Returns, by table, the trials that have lost it."""
    wanted = [trial.trial for trial in trials if _succeeded(trial) and trial.trial not in whole]
    return {
        name: gateway.download_table(run_id, name, wanted, partial(writer.table_path, name))
        for name in schema.TABLES
    }


def collect(
    gateway: Gateway,
    described: wire.GetRunResponse,
    writer: FolderWriter,
    report: bool,
    whole: Set[int] = frozenset(),
) -> ResultsFolder:
    run_id, trials = described.run.run_id, list(gateway.trials(described.run.run_id))
    incomplete: set[int] = set()
    for name, lost in _download(gateway, run_id, trials, writer, whole).items():
        writer.lose_tables(name, lost)
        incomplete.update(lost)
    for trial in trials:
        if not _succeeded(trial):
            writer.fail(trial.trial, trial.error or trial_state(trial))
            continue
        summary, queues = _summary_of(trial), _queues_of(trial)
        if trial.trial in incomplete:
            # It is worked out from the other tables.
            writer.lose_tables("fatal", [trial.trial] if summary["faults"] else [])
        elif lacks_measures(summary):
            path_of = partial(writer.table_path, trial=trial.trial)
            measure_again(summary, queues, partial(read_trial_table, path_of))
        writer.add(trial.trial, summary, queues)
    manifest: dict[str, Any] = {"run_id": run_id, "schedlab_version": described.schedlab_version}
    return finish(writer, report, **manifest)


def _input_paths(described: wire.GetRunResponse, folder: str) -> dict[str, Path]:
    return {each.name: Path(folder, str(n)) for n, each in enumerate(described.inputs)}


def _summary_of(trial: wire.Trial) -> Row:
    """The gateway itself may be of an earlier release."""
    return upgrade_row(row_of(trial.summary), SUMMARY)


def _queues_of(trial: wire.Trial) -> list[Row]:
    return [upgrade_row(row_of(queue), QUEUES) for queue in trial.queues]


def _plan_of(described: wire.GetRunResponse) -> Plan:
    return read_plan(described.experiment_yaml, origin=f"run {described.run.run_id}")


def _succeeded(trial: wire.Trial) -> bool:
    """Also true of a trial that is being run again for its lost tables."""
    return trial.HasField("summary")
