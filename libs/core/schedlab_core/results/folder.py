"""Reading a results folder."""

import contextlib
import copy
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.notes import NOBODY_WAITED
from schedlab_core.experiment.plan import Plan, TrialSpec, read_plan
from schedlab_core.inputs import TrialInputs
from schedlab_core.plurals import counted, ranges
from schedlab_core.results.measures.registry import QUEUES, SUMMARY
from schedlab_core.results.schema import TABLES
from schedlab_core.results.upgrade import (
    Row,
    added_columns,
    lacks_measures,
    measure_again,
    upgrade_row,
    with_scheduler,
)

FORMAT = "schedlab-results"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SEARCH = "search"
"""The key of the manifest that holds a search's answer."""
TRIAL_TABLES = (*TABLES, "fatal")
"""The folders that hold a Parquet file a trial."""
_EARLIER_WAITS = (
    "An earlier release wrote this folder, so the waits in its summary.csv and queues.csv end at "
    "the first start. Those here also count the time in the queue after a preemption or a fault."
)


class NotExported(InputError):
    """A file is not in the folder, because the platform had lost it or a search let it go."""


def table_path(folder: Path, name: str, trial: int) -> Path:
    return folder / name / f"{trial:06}.parquet"


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    unfinished = folder / f".{MANIFEST}.{os.getpid()}"
    unfinished.write_text(json.dumps(manifest, indent=2, allow_nan=False) + "\n", encoding="ascii")
    unfinished.replace(folder / MANIFEST)


def read_trial_table(
    path_of: Callable[[str], Path], name: str, columns: Sequence[str] | None = None
) -> pa.Table:
    """One of a trial's tables, with the columns of this release. `path_of` finds it by its name."""
    with _opened(path_of(name)) as file:
        stored = file.schema_arrow.names
        if columns is not None and {*columns} <= {*stored}:
            return file.read(list(columns))
        table = file.read(None if columns is None else [each for each in columns if each in stored])
        rows = file.metadata.num_rows
    added = added_columns(name, stored, rows, lambda other, some: _read(path_of(other), some))
    if not added:
        return table
    table = pa.table(dict(zip(table.column_names, table.columns, strict=True)) | added)
    return table if columns is None else table.select(columns)


class ResultsFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.manifest: dict[str, Any] = self._read_manifest()

    @cached_property
    def plan(self) -> Plan:
        return read_plan(self.manifest["experiment"], origin=str(self.path / MANIFEST))

    @property
    def files(self) -> dict[str, Path]:
        """The place of each input file's copy, by the name that the experiment calls it."""
        inputs = self.manifest["inputs"].items()
        return {name: self.path / "inputs" / Path(entry["path"]).name for name, entry in inputs}

    @cached_property
    def missing(self) -> frozenset[str]:
        """The paths, within the folder, of the files that a partial export lacks."""
        return frozenset(self.manifest.get("missing", ()))

    def lacks(self, path: Path) -> bool:
        """Whether the export left this file out, and nobody has put it there since."""
        return path.relative_to(self.path).as_posix() in self.missing and not path.exists()

    def how_to_complete(self) -> str:
        return (
            f"the export lacks {counted(len(self.missing), 'file')} that the platform has lost; "
            f"run `schedlab runs retry {self.manifest['run_id']}`, and then export again"
        )

    def check_input(self, name: str) -> None:
        if self.lacks(path := self.files[name]):
            raise NotExported(
                f"{path}: the platform had lost this input when the folder was exported; copy "
                f"{name!r} there (SHA-256 {self.manifest['inputs'][name]['sha256']})"
            )

    @cached_property
    def summary(self) -> pa.Table:
        return self._measures[0]

    @cached_property
    def queues(self) -> pa.Table:
        return self._measures[1]

    @property
    def notes(self) -> list[str]:
        notes = list(self.manifest["notes"])
        stored = _read(self.path / "summary.parquet")
        waits = self.summary.select(["mean_wait_s", "max_wait_s"])
        if "mean_first_wait_s" in stored.column_names or waits == stored.select(waits.column_names):
            return notes
        return [_EARLIER_WAITS, *(note for note in notes if note != NOBODY_WAITED)]

    @cached_property
    def trials(self) -> list[int]:
        """Those that succeeded."""
        return list(self.summary["trial"].to_pylist())

    @cached_property
    def tabled_trials(self) -> list[int]:
        """Those of them whose tables were kept: all, but in the folder of a search."""
        return [trial for trial in self.trials if self.has_tables(trial)]

    @property
    def is_search(self) -> bool:
        return SEARCH in self.manifest

    def of_scenario(self, name: str) -> "ResultsFolder":
        """The same folder, as if no other scenario had a result."""
        part = copy.copy(self)
        summary, queues = (each.filter(pc.equal(each["scenario"], name)) for each in self._measures)
        for cached in ("summary", "queues", "trials", "tabled_trials"):
            vars(part).pop(cached, None)
        part._measures = summary, queues
        return part

    def has_tables(self, trial: int) -> bool:
        return "tables_of" not in self.manifest or trial in self.manifest["tables_of"]

    def failures_by_cause(self) -> dict[tuple[str, str], list[int]]:
        """The failed trials, by their contender and their message."""
        trials: dict[tuple[str, str], list[int]] = {}
        for failure in self.manifest["failures"]:
            contender = self.spec(failure["trial"]).contender
            trials.setdefault((contender, failure["error"]), []).append(failure["trial"])
        return trials

    def table_path(self, name: str, trial: int) -> Path:
        return table_path(self.path, name, trial)

    def table(self, name: str, trial: int, columns: Sequence[str] | None = None) -> pa.Table:
        self.spec(trial)
        for failure in self.manifest["failures"]:
            if failure["trial"] == trial:
                raise InputError(f"trial {trial} failed, so it has no tables: {failure['error']}")
        return read_trial_table(partial(self._stored_table, trial=trial), name, columns)

    def spec(self, trial: int) -> TrialSpec:
        if not 0 <= trial < len(self.plan):
            raise InputError(
                f"{self.path}: has no trial {trial}; its trials are 0 to {len(self.plan) - 1}, "
                "and summary.csv lists them"
            )
        return self.plan[trial]

    def inputs(self, trial: int) -> TrialInputs:
        """What the trial ran on, drawn again from the folder alone."""
        return self._builder.build(self.spec(trial))

    def record_files(self, paths: Iterable[Path]) -> None:
        """Mark files as schedlab's own, so that a later run may replace them."""
        root = self.path.resolve()
        names = {path.resolve().relative_to(root).as_posix() for path in paths}
        self.manifest = self._read_manifest()
        self.manifest["files"] = sorted(names.union(self.manifest["files"]))
        write_manifest(self.path, self.manifest)

    def _stored_table(self, name: str, trial: int) -> Path:
        if not self.has_tables(trial):
            raise NotExported(
                f"{self.path}: the search kept the tables of trial {ranges(self.tabled_trials)} "
                f"alone; `schedlab run {self.path} --out OTHER` makes those of trial {trial} too"
            )
        if self.lacks(path := self.table_path(name, trial)):
            raise NotExported(
                f"{path}: the platform had lost this table when the folder was exported; make it "
                f"again with `schedlab runs retry {self.manifest['run_id']}` and export once more, "
                f"or with `schedlab run {self.path} --out OTHER`"
            )
        return path

    @cached_property
    def _builder(self) -> InputBuilder:
        for name in self.files:
            self.check_input(name)
        return InputBuilder(self.files)

    @cached_property
    def _measures(self) -> tuple[pa.Table, pa.Table]:
        """The summary and the queues, with every measure of this release."""
        summary, queues = (
            with_scheduler(_read(self.path / f"{name}.parquet")) for name in ("summary", "queues")
        )
        if {*SUMMARY.names} <= {*summary.column_names} and {*QUEUES.names} <= {
            *queues.column_names
        }:
            return summary, queues
        rows = [upgrade_row(row, SUMMARY) for row in summary.to_pylist()]
        queue_rows = [upgrade_row(row, QUEUES) for row in queues.to_pylist()]
        by_trial = defaultdict(list)
        for row in queue_rows:
            by_trial[row["trial"]].append(row)
        for row in filter(lacks_measures, rows):
            path_of = partial(table_path, self.path, trial=row["trial"])
            with contextlib.suppress(InputError):  # the summary outlives tables that were deleted
                measure_again(row, by_trial[row["trial"]], partial(read_trial_table, path_of))
        return _widened(summary, rows, SUMMARY), _widened(queues, queue_rows, QUEUES)

    def _read_manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
        except (OSError, ValueError):
            manifest = None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            cause = (
                f"it has no {MANIFEST} of schedlab's" if self.path.exists() else "nothing is there"
            )
            raise InputError(
                f"{self.path}: not a results folder: {cause}; name one that `schedlab run` wrote"
            )
        if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{self.path}: written by schedlab {manifest.get('schedlab_version')} in format "
                f"{manifest.get('format_version')}, which this one cannot read; upgrade schedlab"
            )
        return manifest


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        cause = f"damaged ({error})" if path.exists() else "missing"
        folder = path.parent.parent if path.stem.isdecimal() else path.parent
        raise InputError(f"{path}: {cause}; `schedlab run {folder}` makes it again") from None


def _read(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with _opened(path) as file:
        return file.read(None if columns is None else list(columns))


def _widened(stored: pa.Table, rows: list[Row], schema: pa.Schema) -> pa.Table:
    added = [field for field in schema if field.name not in stored.column_names]
    return pa.Table.from_pylist(rows, pa.schema([*stored.schema, *added]))
