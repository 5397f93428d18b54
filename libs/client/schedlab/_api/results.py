"""A run's results, as the Python API returns them."""

import os
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from schedlab._report import write_report
from schedlab_core.errors import InputError, suggest
from schedlab_core.plurals import counted
from schedlab_core.results.folder import TRIAL_TABLES, ResultsFolder
from schedlab_core.results.schema import TABLES
from schedlab_core.telemetry.fatal import FATAL


class Results:
    """A results folder. Its tables are Arrow tables, which pandas and Polars accept."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = ResultsFolder(Path(path).absolute())

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def summary(self) -> pa.Table:
        """A row for each trial that succeeded."""
        return self._folder.summary

    @property
    def queues(self) -> pa.Table:
        """A row a trial and queue."""
        return self._folder.queues

    @property
    def failures(self) -> dict[int, str]:
        """Why each failed trial failed, by its number."""
        return {each["trial"]: each["error"] for each in self._folder.manifest["failures"]}

    @property
    def missing(self) -> list[str]:
        """The files that a partial export lacks, as paths within the folder."""
        return sorted(self._folder.missing)

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return self._folder.notes

    def table(self, name: str, trial: int | None = None) -> pa.Table:
        """`tasks`, `placements`, `timeline`, `nodes`, `faults` or `fatal`, of one trial or all.

        A search keeps the tables of a few trials alone.
        """
        if name not in TRIAL_TABLES:
            raise InputError(f"no table is called {name!r}; {suggest(name, TRIAL_TABLES)}")
        folder = self._folder
        parts = [
            folder.table(name, number)
            for number in (folder.tabled_trials if trial is None else [trial])
            # Only a trial with faults has a fatal table.
            if name != "fatal" or folder.table("faults", number, ["trial"]).num_rows
        ]
        return pa.concat_tables(parts) if parts else TABLES.get(name, FATAL).empty_table()

    def report(
        self,
        *,
        baseline: str | None = None,
        measure: str | None = None,
        at: Mapping[str, object] | None = None,
        width: str | None = None,
    ) -> Path:
        """Write `report.html` and `figures/` as `schedlab report` does, and return the page."""
        points = [f"{key}={value}" for key, value in (at or {}).items()]
        return write_report(self.path, baseline, measure=measure, at=points, width=width)

    def __repr__(self) -> str:
        counts = f"{self.summary.num_rows} trials succeeded, {len(self.failures)} failed"
        if self.missing:
            counts += f", {counted(len(self.missing), 'file')} missing"
        return f"<Results of {self._folder.plan.name!r} in {self.path}: {counts}>"
