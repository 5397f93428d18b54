"""Writing a results folder: under a hidden name beside its place, then renamed when whole."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.notes import NOBODY_WAITED, notes_on
from schedlab_core.experiment.plan import Cell, Plan
from schedlab_core.files.checksums import Checksum, sha256_of, stamp_of
from schedlab_core.files.csv_text import write_csv
from schedlab_core.plurals import counted, ranges
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import (
    FORMAT,
    FORMAT_VERSION,
    TRIAL_TABLES,
    ResultsFolder,
    table_path,
    write_manifest,
)
from schedlab_core.results.measures.registry import LAST_RELEASED, QUEUES, SUMMARY
from schedlab_core.results.parquet import write_parquet
from schedlab_core.results.publishing import TRIAL_FILE, Publisher, files_in


def write_tables(folder: Path, trial: int, tables: Mapping[str, pa.Table]) -> None:
    """Safe from any thread or process."""
    for name, table in tables.items():
        path = table_path(folder, name, trial)
        path.parent.mkdir(exist_ok=True)
        write_parquet(table, path)


class FolderWriter:
    """A context manager. Unless `publish` is called, it leaves everything as it was."""

    def __init__(self, destination: Destination, plan: Plan, builder: InputBuilder) -> None:
        self._out = destination.path
        self._publisher = Publisher(destination)
        self._plan = plan
        self._builder = builder
        self._summaries: dict[int, dict[str, Any]] = {}
        self._queues: dict[int, list[dict[str, Any]]] = {}
        self._failures: dict[int, str] = {}
        self._lost_tables: set[tuple[str, int]] = set()
        self._lost_inputs: dict[str, dict[str, Any]] = {}
        self._without_tables: set[int] = set()
        self._labels: dict[str, Mapping[str, Cell]] = {}
        self.staging = self._publisher.hidden_path("partial")
        self.notice = ""
        """After `publish`: where results went, if not where the user would look."""

    def __enter__(self) -> Self:
        self._new_parents = [each for each in self.staging.parents if not os.path.lexists(each)]
        try:
            self.staging.mkdir(parents=True)
        except OSError as error:
            raise InputError(
                f"{self._out}: cannot write there: {error.strerror}; choose another --out"
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)
        with contextlib.suppress(OSError):  # one that is not empty stays
            for parent in self._new_parents:
                parent.rmdir()

    def table_path(self, name: str, trial: int) -> Path:
        (self.staging / name).mkdir(exist_ok=True)
        return table_path(self.staging, name, trial)

    def keep_inputs(self) -> None:
        """Copy the input files now, and read the copies, since they may change in a long run."""
        copies = {name: self.staging / entry["path"] for name, entry in self._inputs.items()}
        self._builder.files = copies
        self._builder.checksums = {
            name: Checksum(self._inputs[name]["sha256"], stamp_of(copy))
            for name, copy in copies.items()
        }

    def write_tables(self, trial: int, tables: Mapping[str, pa.Table]) -> None:
        write_tables(self.staging, trial, tables)

    def add(self, trial: int, summary: dict[str, Any], queues: list[dict[str, Any]]) -> None:
        self._summaries[trial] = summary
        self._queues[trial] = queues

    def fail(self, trial: int, message: str) -> None:
        self._failures[trial] = message
        for name in TRIAL_TABLES:
            table_path(self.staging, name, trial).unlink(missing_ok=True)

    def leave_out_tables(self, trial: int) -> None:
        """Record that only its measures are kept."""
        self._without_tables.add(trial)

    def add_label(self, column: str, by_scenario: Mapping[str, Cell]) -> None:
        """Give the summary and the queues one more column, at their end."""
        self._labels[column] = by_scenario

    def lose_tables(self, name: str, trials: Iterable[int]) -> None:
        """Record tables that the platform no longer has."""
        self._lost_tables.update((name, trial) for trial in trials)

    def lose_input(self, name: str, sha256: str, size: int) -> None:
        """Record an input file that the platform no longer has."""
        self._lost_inputs[name] = {"sha256": sha256, "bytes": size}

    def seal(self, **more: Any) -> ResultsFolder:
        """Write all that is left, with `more` in the manifest, and open the staged folder."""
        trials = sorted(self._summaries)
        for name, schema, rows in (
            ("summary", SUMMARY, [(trial, self._summaries[trial]) for trial in trials]),
            ("queues", QUEUES, [(trial, row) for trial in trials for row in self._queues[trial]]),
        ):
            table = with_leading_columns(self._plan, rows, schema)
            for column, cells in self._labels.items():
                labels = [cells.get(scenario) for scenario in table["scenario"].to_pylist()]
                table = table.append_column(column, pa.array(labels, _common_type(labels)))
            write_csv(table, self.staging / f"{name}.csv")
            pq.write_table(table, self.staging / f"{name}.parquet")
        # Files are read in pairs, so nothing is told of any while one is lost.
        builder = None if self._lost_inputs else self._builder
        reports = builder.reports(self._plan) if builder else {}
        inputs = {name: entry | reports.get(name, {}) for name, entry in self._inputs.items()}
        tabled = {t: self._summaries[t] for t in trials if t not in self._without_tables}
        notes = notes_on(self._plan, tabled, reports, self._table, builder)
        if self._without_tables:
            more["tables_of"] = list(tabled)
            if any(summary["max_wait_s"] for summary in self._summaries.values()):
                notes = [note for note in notes if note != NOBODY_WAITED]
        lost_inputs = [inputs[name]["path"] for name in self._lost_inputs]
        lost_tables = [table_path(Path(), *each).as_posix() for each in sorted(self._lost_tables)]
        if missing := lost_inputs + lost_tables:
            notes.insert(0, self._loss_note())
        files = [name for name in files_in(self.staging) if not TRIAL_FILE.fullmatch(name)]
        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "schedlab_version": version("schedlab"),
            "numpy_version": version("numpy"),
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "experiment": self._plan.document,
            "trials": len(self._plan),
            "failures": [self._failure(trial) for trial in sorted(self._failures)],
            "inputs": inputs,
            "notes": notes,
            "missing": missing,
            "plugins": [],
            **more,
            "files": files + lost_inputs,
        }
        write_manifest(self.staging, manifest)
        return ResultsFolder(self.staging)

    def publish(self) -> ResultsFolder:
        path, self.notice = self._publisher.publish(self.staging)
        return ResultsFolder(path)

    def _failure(self, trial: int) -> dict[str, Any]:
        """With its labels, since a trial that failed has no row in the summary."""
        spec = self._plan[trial]
        labels = {"scheduler": spec.scheduler.label, "policy": spec.policy.label}
        return {"trial": trial, "error": self._failures[trial], **labels}

    def _loss_note(self) -> str:
        lost = [f"the input {name!r}" for name in self._lost_inputs]
        if trials := sorted({trial for _, trial in self._lost_tables}):
            lost.insert(0, f"tables of {counted(len(trials), 'trial')} ({ranges(trials)})")
        return (
            f"This export is partial. The platform had lost {' and '.join(lost)}; manifest.json "
            "lists the files as `missing`. The summary is whole, but notes and figures that need "
            "those files are left out."
        )

    def _table(self, name: str, trial: int, columns: Sequence[str]) -> pa.Table | None:
        if (name, trial) in self._lost_tables:
            return None
        with pq.ParquetFile(table_path(self.staging, name, trial)) as file:
            return file.read(list(columns))

    @cached_property
    def _inputs(self) -> dict[str, dict[str, Any]]:
        return dict(self._copy_inputs())

    def _copy_inputs(self) -> Iterator[tuple[str, dict[str, Any]]]:
        taken: set[str] = set()
        for name in self._plan.files:
            # The name may come from another machine: keep only a harmless last part.
            stored = re.sub(r"[^\w.+-]", "_", re.split(r"[/\\]", name)[-1])[-100:].lstrip(".")
            while not stored or stored.lower() in taken:
                stored = f"{len(taken)}-{stored}"
            taken.add(stored.lower())
            copy = self.staging / "inputs" / stored
            copy.parent.mkdir(exist_ok=True)
            if name in self._lost_inputs:
                yield name, {"path": f"inputs/{stored}", **self._lost_inputs[name]}
                continue
            original, known = self._builder.files[name], self._builder.checksums.get(name)
            shutil.copyfile(original, copy)
            digest = known.sha256 if known and known.holds_for(original) else sha256_of(copy)
            yield name, {"path": f"inputs/{stored}", "sha256": digest, "bytes": copy.stat().st_size}


def with_leading_columns(
    plan: Plan, rows: list[tuple[int, dict[str, Any]]], schema: pa.Schema
) -> pa.Table:
    """Rows of `schema`, each after its trial's number, policy, scenario, seed and swept values.

    Its scheduler comes after the columns of 0.1.0, so that none of those moves.
    """
    leading = [plan[trial].columns for trial, _ in rows]
    types = {"trial": pa.int64(), "policy": pa.string(), "scenario": pa.string()}
    types["seed"] = pa.int64()
    types |= {key: _common_type([point.values[key] for point in plan.points]) for key in plan.swept}
    table = pa.Table.from_pylist([row for _, row in rows], schema)
    last = next((name for name in schema.names if name in LAST_RELEASED), schema.names[-1])
    schedulers = pa.array([columns["scheduler"] for columns in leading], pa.string())
    table = table.add_column(schema.get_field_index(last) + 1, "scheduler", schedulers)
    for index, (name, kind) in enumerate(types.items()):
        cells = [columns[name] for columns in leading]
        if kind == pa.string():
            cells = [None if cell is None else str(cell) for cell in cells]
        table = table.add_column(index, name, pa.array(cells, kind))
    return table


def _common_type(values: list[Cell]) -> pa.DataType:
    kinds = {type(value) for value in values if value is not None}
    if kinds == {bool}:
        return pa.bool_()
    is_small = all(abs(value) < 2**53 for value in values if isinstance(value, int))
    if kinds and kinds <= {int, float} and is_small:
        return pa.float64() if float in kinds else pa.int64()
    return pa.string()
