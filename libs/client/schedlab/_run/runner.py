"""What runs experiments one after another, on this machine or on a gateway."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self
from weakref import WeakKeyDictionary

from schedlab._run.source import Origin, Source
from schedlab._run.step import Columns, Measured
from schedlab_core.experiment.inputs import InputBuilder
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
    builders: WeakKeyDictionary[Origin, InputBuilder] = field(default_factory=WeakKeyDictionary)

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
        """Run every trial, and keep no result. Raises TrialError as soon as one fails.

        Steps whose sources are varied from one another read each file once, and so do not see
        later changes to it. `on_trial` is called from any thread, but one call at a time.
        """
        try:
            return self._step(source, tables, on_trial)
        except KeyboardInterrupt:
            self.close()
            raise

    def inputs(self, source: Source) -> InputBuilder:
        """What reads the files of this source, and of all that share its origin."""
        if (builder := self.builders.get(source.origin)) is None:
            self.traces.end_run(source.limit)  # to the cache, a sequence of steps is one run
            builder = InputBuilder(source.origin.found, source.limit, self.traces)
            self.builders[source.origin] = builder
        return builder

    @abstractmethod
    def _run(self, source: Source, out: Destination, report: bool) -> ResultsFolder: ...

    @abstractmethod
    def _step(
        self, source: Source, tables: Columns, on_trial: Callable[[], None]
    ) -> list[Measured]: ...

    def end_steps(self) -> None:
        """Let go of what is kept from one step for the next."""
        self.builders.clear()

    def close(self) -> None:
        """Let go of all that is kept. The runner can still be used."""
        self.traces.clear()
        self.end_steps()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
