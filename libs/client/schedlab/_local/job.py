"""What a process does with one trial: run it, write its tables, and say how it went."""

import linecache
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from schedlab._run.finish import fatal_of
from schedlab_core.errors import InputError, SchedlabError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.experiment.trace_cache import TraceCache
from schedlab_core.files.checksums import Checksum
from schedlab_core.plugins.errors import filename_of
from schedlab_core.plugins.loading import load_plugins
from schedlab_core.plugins.plugin import ORDERS, POLICIES, SCHEDULERS, Plugin
from schedlab_core.results.folder_writer import write_tables
from schedlab_core.trial import run_trial
from schedlab_core.warm_up import compile_kernels

PackedJob: TypeAlias = Callable[[TraceCache], "Job"]
_REGISTRIES = (POLICIES, ORDERS, SCHEDULERS)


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
    def has_plugins(self) -> bool:
        return any(self._plugins)

    @property
    def _plugins(self) -> list[dict[str, Plugin]]:
        """Of each of the registries, those that the plan names."""
        named = self.plan.policy_names, self.plan.order_names, self.plan.scheduler_names
        return [
            {name: registry[name] for name in names if name in registry}
            for registry, names in zip(_REGISTRIES, named, strict=True)
        ]

    def pack(self) -> PackedJob | None:
        """What makes this job again in another process; None if a plugin cannot be sent."""
        import cloudpickle

        # A notebook's cells are in no file, and an error message quotes their lines.
        cells = {filename_of(each.target) for kind in self._plugins for each in kind.values()}
        lines = {cell: linecache.cache[cell] for cell in cells if cell in linecache.cache}
        try:
            plugins = cloudpickle.dumps((self._plugins, lines))
        except Exception:
            return None
        files = self.builder.files, self.builder.checksums
        plugin_files = self.plugin_files if self.has_plugins else ()
        return partial(_unpack, self.plan, *files, self.folder, plugin_files, self.profile, plugins)


def _unpack(
    plan: Plan,
    files: Mapping[str, Path],
    checksums: dict[str, Checksum | None],
    folder: Path,
    plugin_files: Sequence[Path],
    profile: bool,
    plugins: bytes,
    traces: TraceCache,
) -> Job:
    if plugin_files:
        load_plugins(plugin_files)  # first, since the pickle refers to their modules
    kinds, lines = pickle.loads(plugins)
    for registry, kind in zip(_REGISTRIES, kinds, strict=True):
        registry.update(kind)
    linecache.cache.update(lines)
    compile_kernels(plan.names)
    builder = InputBuilder(files, cache=traces)
    builder.checksums = checksums
    return Job(plan, builder, folder, plugin_files, profile)
