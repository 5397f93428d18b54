"""What a worker does with one trial: run it, write its tables, and say how it went."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from schedlab_core.errors import SchedlabError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.policies.registry import BUILT_IN, load_plugins, plugin_orders, policy_names
from schedlab_core.results.folder_writer import write_tables
from schedlab_core.trial import run_trial
from schedlab_core.warm_up import compile_kernels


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
    plugin_files: Sequence[Path]
    profile: bool

    def run(self, trial: int) -> Outcome:
        spec, profile = self.plan[trial], None
        try:
            inputs = self.builder.build(spec)
            if self.profile:
                from schedlab._profile import profile_trial

                result, profile = profile_trial(inputs, trial, self.folder)
            else:
                result = run_trial(inputs, trial)
        except SchedlabError as error:
            return Outcome(trial, error=str(error))
        except MemoryError:
            return Outcome(trial, error="it ran out of memory; try fewer --jobs")
        write_tables(self.folder, trial, result.tables)
        return Outcome(trial, result.summary, result.queues, profile)

    @property
    def has_plugins(self) -> bool:
        """Whether this process has run users' code."""
        return bool(self.plugin_files or plugin_orders() or set(policy_names()) - set(BUILT_IN))

    def pack(self) -> Callable[[], "Job"] | None:
        """What makes this job again in a fresh interpreter; None if a plugin cannot be sent."""
        return partial(
            _unpack, self.plan, self.builder.files, self.folder, self.plugin_files, self.profile
        )


def _unpack(
    plan: Plan, files: Mapping[str, Path], folder: Path, plugin_files: Sequence[Path], profile: bool
) -> Job:
    load_plugins(plugin_files)
    plan.check_policies()
    compile_kernels(plan.policy_names)
    return Job(plan, InputBuilder(files), folder, plugin_files, profile)
