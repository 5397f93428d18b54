"""Running a plan's trials side by side. Each writes its own tables, and fails alone."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from schedlab_core.errors import SchedlabError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.results.folder_writer import write_tables


@dataclass(frozen=True)
class Outcome:
    trial: int
    summary: dict[str, Any] = field(default_factory=dict)
    queues: list[dict[str, Any]] = field(default_factory=list)
    profile: dict[str, Any] | None = None
    error: str | None = None


@dataclass(frozen=True)
class Job:
    plan: Plan
    builder: InputBuilder
    folder: Path
    plugins: Sequence[Path]
    profile: bool

    def run(self, trial: int) -> Outcome:
        from schedlab_core.trial import run_trial

        try:
            inputs, profile = self.builder.build(self.plan[trial]), None
            if self.profile:
                from schedlab._profile import profile_trial

                result, profile = profile_trial(inputs, trial, self.folder)
            else:
                result = run_trial(inputs, trial)
        except SchedlabError as error:
            return Outcome(trial, error=str(error))
        write_tables(self.folder, trial, result.tables)
        return Outcome(trial, result.summary, result.queues, profile)


@contextmanager
def run_trials(job: Job, jobs: int | None) -> Iterator[Iterator[Outcome]]:
    pool = ThreadPoolExecutor(1 if job.profile else jobs or os.cpu_count())
    try:
        futures = [pool.submit(job.run, trial) for trial in range(len(job.plan))]
        yield (future.result() for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)
