"""Reading a results folder."""

import json
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, TrialSpec, read_plan
from schedlab_core.model.inputs import TrialInputs
from schedlab_core.results.schema import TABLES

FORMAT = "schedlab-results"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
TRIAL_TABLES = (*TABLES, "fatal")
"""The folders that hold a Parquet file a trial."""


def table_path(folder: Path, name: str, trial: int) -> Path:
    return folder / name / f"{trial:06}.parquet"


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    partial = folder / f".{MANIFEST}.{os.getpid()}"
    partial.write_text(json.dumps(manifest, indent=2, allow_nan=False) + "\n", encoding="ascii")
    partial.replace(folder / MANIFEST)


class ResultsFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.manifest: dict[str, Any] = self._read_manifest()

    @cached_property
    def plan(self) -> Plan:
        return read_plan(self.manifest["experiment"], origin=str(self.path / MANIFEST))

    @property
    def files(self) -> dict[str, Path]:
        """The copy of each input file, by the name that the experiment calls it."""
        inputs = self.manifest["inputs"].items()
        return {name: self.path / "inputs" / Path(entry["path"]).name for name, entry in inputs}

    @cached_property
    def summary(self) -> pa.Table:
        return self._read(self.path / "summary.parquet")

    @cached_property
    def queues(self) -> pa.Table:
        return self._read(self.path / "queues.parquet")

    @cached_property
    def trials(self) -> list[int]:
        """Those that succeeded."""
        return list(self.summary["trial"].to_pylist())

    def failures_by_cause(self) -> dict[tuple[str, str], list[int]]:
        """The failed trials, by their policy's label and their message."""
        trials: dict[tuple[str, str], list[int]] = {}
        for failure in self.manifest["failures"]:
            policy = self.spec(failure["trial"]).policy.label
            trials.setdefault((policy, failure["error"]), []).append(failure["trial"])
        return trials

    def table_path(self, name: str, trial: int) -> Path:
        return table_path(self.path, name, trial)

    def table(self, name: str, trial: int, columns: Sequence[str] | None = None) -> pa.Table:
        self.spec(trial)
        for failure in self.manifest["failures"]:
            if failure["trial"] == trial:
                raise InputError(f"trial {trial} failed, so it has no tables: {failure['error']}")
        return self._read(self.table_path(name, trial), columns)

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

    @cached_property
    def _builder(self) -> InputBuilder:
        return InputBuilder(self.files)

    def _read(self, path: Path, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            with pq.ParquetFile(path) as file:
                return file.read(None if columns is None else list(columns))
        except (OSError, pa.ArrowException) as error:
            cause = f"damaged ({error})" if path.exists() else "missing"
            raise InputError(
                f"{path}: {cause}; `schedlab run {self.path}` makes it again"
            ) from None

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
