"""Runs on this machine: check each, run its trials, and write its results folder."""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from schedlab._local.check import check_opening, check_run, check_size
from schedlab._local.idle import IdleProcesses
from schedlab._local.job import Job, Outcome
from schedlab._local.pool import Pool, default_jobs
from schedlab._run.finish import described, finish
from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab._run.step import Columns, Measured, failure_of
from schedlab._run.terminal import progress_bar, say
from schedlab_core.admission.check import Footprint, Known
from schedlab_core.errors import InputError, TrialError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.experiment.trace_cache import KEPT_SHARE
from schedlab_core.memory import MemoryLimit
from schedlab_core.plugins.loading import load_plugins
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter
from schedlab_core.warm_up import compile_kernels, compile_on_two_cores, is_compiled, needed_by

_LEAST_SHARE_S = 0.1
"""To hand a step to one more process costs some 10 ms, so each is to get this much work."""

Record: TypeAlias = Callable[[Outcome], None]


def _new_name() -> str:
    return uuid.uuid4().hex


@dataclass
class _Sequence:
    """Steps that follow one another. A process that has run one keeps its files and plugins."""

    plugins: Sequence[Path]
    name: str = field(default_factory=_new_name)
    known: Known = field(default_factory=dict)
    trial_s: float = math.inf
    """The mean CPU time of the last step's trials."""


@dataclass(frozen=True, kw_only=True)
class LocalRunner(Runner):
    jobs: int | None = None
    plugins: Sequence[Path] = ()
    profile: bool = False
    idle: IdleProcesses = field(default_factory=IdleProcesses)
    sequences: WeakKeyDictionary[InputBuilder, _Sequence] = field(default_factory=WeakKeyDictionary)

    def close(self) -> None:
        self.idle.close()
        super().close()

    def _run(self, source: Source, out: Destination, report: bool) -> ResultsFolder:
        plan, builder = source.plan, InputBuilder(source.files, source.limit, self.traces)
        writer = FolderWriter(out, plan, builder)
        largest = check_run(plan, builder, self.plugins)
        loaded = described(self.plugins)
        profiles: dict[int, dict[str, Any] | None] = {}
        bad_inputs: list[str | None] = []

        def record(outcome: Outcome) -> None:
            if outcome.error is None:
                writer.add(outcome.trial, outcome.summary, outcome.queues)
            else:
                writer.fail(outcome.trial, outcome.error)
            if outcome.is_bad_input:
                bad_inputs.append(outcome.error)
            profiles[outcome.trial] = outcome.profile
            show_done(len(profiles))

        with writer:
            writer.keep_inputs()
            job = Job(plan, builder, writer.staging, self.plugins, self.profile)
            with (
                self._pool(job, largest, source.limit) as run_trials,
                progress_bar(len(plan)) as show_done,
            ):
                run_trials(record)
                if len(bad_inputs) == len(plan):  # a mistake that only running could show
                    raise InputError(bad_inputs[0])
                if self.profile:
                    from schedlab._local.profile import write_profiles

                    write_profiles(plan, profiles, writer.staging)
                return finish(writer, report, plugins=loaded)

    def _step(
        self, source: Source, tables: Columns, on_trial: Callable[[], None]
    ) -> list[Measured]:
        plan, builder = source.plan, self.inputs(source)
        sequence = self.sequences.get(builder)
        if not sequence or sequence.plugins != self.plugins:
            load_plugins(self.plugins)
            sequence = self.sequences[builder] = _Sequence(self.plugins)
        largest = check_size(plan, builder, source.limit, sequence.known)
        if builder.has_parsed:  # processes then begin anew, and so are sent the files
            sequence.name = _new_name()
        measured: dict[int, Measured] = {}
        times: list[float] = []

        def record(outcome: Outcome) -> None:
            spec = plan[outcome.trial]
            if outcome.is_bad_input:
                check_opening(spec, builder)  # a run does this ahead, to name the mistake's place
                raise InputError(outcome.error)
            if outcome.error is not None:
                raise TrialError(failure_of(spec, outcome.error))
            measured[spec.number] = Measured.of(
                spec, outcome.summary, outcome.queues, outcome.tables
            )
            times.append(outcome.cpu_s)
            on_trial()

        job = Job(plan, builder, tables, self.plugins, sequence=sequence.name)
        # A plugin's file may crash its process, so that is never made this one to save time.
        worth = math.inf if self.plugins else len(plan) * sequence.trial_s / _LEAST_SHARE_S
        with self._pool(job, largest, source.limit, worth) as run_trials:
            builder.has_parsed = False
            run_trials(record)
        sequence.trial_s = fmean(times)
        return [measured[number] for number in range(len(plan))]

    @contextmanager
    def _pool(
        self, job: Job, largest: Footprint, limit: MemoryLimit, most_jobs: float = math.inf
    ) -> Iterator[Callable[[Record], None]]:
        """Gives a function that runs the job's trials, in processes that are started by now."""
        _compile(job.plan)
        # Idle processes hold memory, which then matters more than the time to start them.
        if is_large := largest.memory > limit.most * KEPT_SHARE:
            self.idle.close()
        jobs = self.jobs or default_jobs(largest.memory + job.builder.held + job.plan.memory)
        jobs = max(int(min(jobs, most_jobs)), 1)

        def run_trials(record: Record) -> None:
            pool.run(record)
            if is_large:
                self.idle.close()

        with Pool(job, jobs, self.idle, has_new_files=job.builder.has_parsed) as pool:
            yield run_trials


def _compile(plan: Plan) -> None:
    """Here, so that no other process does."""
    names = needed_by(plan)
    if not is_compiled(names):
        say("Compiling the simulator for this machine. This happens once…")
        compile_on_two_cores(names)
    compile_kernels(names)
