"""Runs on this machine: check each, run its trials, and write its results folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from schedlab._local.check import check_run
from schedlab._local.idle import IdleProcesses
from schedlab._local.job import Job, Outcome
from schedlab._local.pool import Pool, default_jobs
from schedlab._run.finish import finish
from schedlab._run.runner import Runner
from schedlab._run.source import Source
from schedlab._run.terminal import progress_bar, say
from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.experiment.trace_cache import KEPT_SHARE
from schedlab_core.files.checksums import sha256_of
from schedlab_core.memory import local_limit
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter
from schedlab_core.warm_up import compile_kernels, compile_on_two_cores, is_compiled


@dataclass(frozen=True, kw_only=True)
class LocalRunner(Runner):
    jobs: int | None = None
    plugins: Sequence[Path] = ()
    profile: bool = False
    idle: IdleProcesses = field(default_factory=IdleProcesses)

    def close(self) -> None:
        self.idle.close()
        super().close()

    def _run(self, source: Source, out: Destination, report: bool) -> ResultsFolder:
        plan, builder = source.plan, InputBuilder(source.files, local_limit(), self.traces)
        writer = FolderWriter(out, plan, builder)
        largest = check_run(plan, builder, self.plugins)
        loaded = [{"file": path.name, "sha256": sha256_of(path)} for path in self.plugins]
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
            _compile(plan)
            # Idle processes hold memory, which then matters more than the time to start them.
            if is_large := largest.memory > local_limit().most * KEPT_SHARE:
                self.idle.close()
            jobs = self.jobs or default_jobs(largest.memory + builder.held + plan.memory)
            with (
                Pool(job, jobs, self.idle, has_new_files=builder.has_parsed) as pool,
                progress_bar(len(plan)) as show_done,
            ):
                pool.run(record)
                if is_large:
                    self.idle.close()
                if len(bad_inputs) == len(plan):  # a mistake that only running could show
                    raise InputError(bad_inputs[0])
                if self.profile:
                    from schedlab._local.profile import write_profiles

                    write_profiles(plan, profiles, writer.staging)
                return finish(writer, report, plugins=loaded)


def _compile(plan: Plan) -> None:
    """Here, so that no other process does."""
    if not is_compiled(plan.names):
        say("Compiling the simulator for this machine. This happens once…")
        compile_on_two_cores(plan.names)
    compile_kernels(plan.names)
