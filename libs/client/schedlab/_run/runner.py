"""What runs experiments one after another, on this machine or on a gateway."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from schedlab._run.source import Source
from schedlab._run.step import Columns, Measured
from schedlab_core.errors import TrialError
from schedlab_core.experiment.trace_cache import TraceCache
from schedlab_core.memory import local_limit
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import ResultsFolder


@dataclass(frozen=True, kw_only=True)
class Runner(ABC):
    """It keeps what the next run can use, until it is closed. Threads may share one.

    `dataclasses.replace` gives one with other options, which shares all that is kept.
    """

    traces: TraceCache = field(default_factory=TraceCache)

    def run(self, source: Source, out: Destination, *, report: bool) -> ResultsFolder:
        """Run every trial, and write the results folder. An interrupt stops the trials."""
        limit = local_limit()
        try:
            return self._run(source, out, report)
        except KeyboardInterrupt:
            self.close()
            raise
        finally:
            self.traces.end_run(limit)

    def step(
        self, source: Source, tables: Columns, on_trial: Callable[[], None] = lambda: None
    ) -> list[Measured]:
        """Run every trial, and keep nothing. Raises TrialError if one fails."""
        with tempfile.TemporaryDirectory(prefix="schedlab-") as scratch:
            folder = self.run(source, Destination(Path(scratch, "step")), report=False)
            for failure in folder.manifest["failures"]:
                raise TrialError(failure["error"])
            queues, measured = folder.queues.to_pylist(), []
            for row in folder.summary.to_pylist():
                trial = row["trial"]
                own = [each for each in queues if each["trial"] == trial]
                read = {
                    name: folder.table(name, trial, list(columns) if columns else None)
                    for name, columns in tables.items()
                }
                measured.append(Measured(source.plan[trial], row, own, read))
                on_trial()
            return measured

    @abstractmethod
    def _run(self, source: Source, out: Destination, report: bool) -> ResultsFolder: ...

    def close(self) -> None:
        """Let go of all that is kept. The runner can still be used."""
        self.traces.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
