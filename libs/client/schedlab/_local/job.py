"""What a worker does with one trial: run it, write its tables, and say how it went."""

import linecache
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from schedlab._run.finish import fatal_of
from schedlab_core.errors import InputError, SchedlabError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.plugins.errors import filename_of
from schedlab_core.plugins.loading import load_plugins
from schedlab_core.plugins.plugin import ORDERS, POLICIES, Plugin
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
    is_bad_input: bool = False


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
                from schedlab._local.profile import profile_trial

                result, profile = profile_trial(inputs, trial, self.folder)
            else:
                result = run_trial(inputs, trial)
        except SchedlabError as error:
            return Outcome(trial, error=str(error), is_bad_input=isinstance(error, InputError))
        except MemoryError:
            return Outcome(trial, error="it ran out of memory; try fewer --jobs")
        write_tables(self.folder, trial, result.tables | fatal_of(result.tables, spec))
        return Outcome(trial, result.summary, result.queues, profile)

    @property
    def plugins(self) -> tuple[dict[str, Plugin], dict[str, Plugin]]:
        """The users' policies, and their queue orders, that the plan names."""
        return (
            {name: POLICIES[name] for name in self.plan.policy_names if name in POLICIES},
            {name: ORDERS[name] for name in self.plan.order_names if name in ORDERS},
        )

    def pack(self) -> Callable[[], "Job"] | None:
        """What makes this job again in a fresh interpreter; None if a plugin cannot be sent."""
        import cloudpickle

        policies, orders = self.plugins
        # A notebook's cells are in no file, and an error message quotes their lines.
        cells = {filename_of(each.target) for each in [*policies.values(), *orders.values()]}
        lines = {cell: linecache.cache[cell] for cell in cells if cell in linecache.cache}
        try:
            plugins = cloudpickle.dumps((policies, orders, lines))
        except Exception:
            return None
        plain = (self.plan, self.builder.files, self.folder, self.plugin_files, self.profile)
        return partial(_unpack, *plain, plugins)


def _unpack(
    plan: Plan,
    files: Mapping[str, Path],
    folder: Path,
    plugin_files: Sequence[Path],
    profile: bool,
    plugins: bytes,
) -> Job:
    load_plugins(plugin_files)  # first, since the pickle refers to their modules
    policies, orders, lines = pickle.loads(plugins)
    POLICIES.update(policies)
    ORDERS.update(orders)
    linecache.cache.update(lines)
    compile_kernels(plan.names)
    return Job(plan, InputBuilder(files), folder, plugin_files, profile)
