"""What a process does with one trial: run it, write or return its tables, and say how it went."""

import linecache
import pickle
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from schedlab._run.finish import fatal_of
from schedlab._run.step import Columns
from schedlab_core.errors import InputError, SchedlabError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.experiment.trace_cache import Key, Parsed, TraceCache
from schedlab_core.files.checksums import Checksum
from schedlab_core.plugins.errors import filename_of
from schedlab_core.plugins.loading import load_plugins
from schedlab_core.plugins.plugin import ORDERS, POLICIES, SCHEDULERS, Plugin
from schedlab_core.results.folder_writer import write_tables
from schedlab_core.results.schema import TABLES
from schedlab_core.trial import run_trial
from schedlab_core.warm_up import compile_kernels, needed_by

_REGISTRIES = (POLICIES, ORDERS, SCHEDULERS)


@dataclass(frozen=True)
class Outcome:
    trial: int
    summary: dict[str, Any] = field(default_factory=dict)
    queues: list[dict[str, Any]] = field(default_factory=list)
    profile: dict[str, Any] | None = None
    error: str | None = None
    is_bad_input: bool = False
    tables: dict[str, pa.Table] = field(default_factory=dict)
    cpu_s: float = 0


@dataclass(frozen=True)
class Job:
    plan: Plan
    builder: InputBuilder
    output: Path | Columns
    """The folder that a run's tables are written to, or those that a step's outcomes carry."""
    plugin_files: Sequence[Path]
    profile: bool = False
    sequence: str = ""
    """The same for steps that share their parsed files and their plugins' files."""

    def run(self, trial: int) -> Outcome:
        spec, profile, output = self.plan[trial], None, self.output
        began = time.thread_time()
        try:
            inputs = self.builder.build(spec)
            if self.profile and isinstance(output, Path):
                from schedlab._local.profile import profile_trial

                result, profile = profile_trial(inputs, trial, output)
            else:
                result = run_trial(
                    inputs, trial, tables=TABLES if isinstance(output, Path) else output
                )
        except SchedlabError as error:
            return Outcome(trial, error=str(error), is_bad_input=isinstance(error, InputError))
        except MemoryError:
            return Outcome(trial, error="it ran out of memory; try fewer --jobs")
        if isinstance(output, Path):
            write_tables(output, trial, result.tables | fatal_of(result.tables, spec))
            return Outcome(trial, result.summary, result.queues, profile)
        tables = {
            name: table.select(output[name] or table.column_names)
            for name, table in result.tables.items()
        }
        cpu_s = time.thread_time() - began
        return Outcome(trial, result.summary, result.queues, tables=tables, cpu_s=cpu_s)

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

    def pack(self) -> "PackedJob | None":
        """What makes this job again in another process; None if a plugin cannot be sent."""
        import cloudpickle

        # A notebook's cells are in no file, and an error message quotes their lines.
        cells = {filename_of(each.target) for kind in self._plugins for each in kind.values()}
        lines = {cell: linecache.cache[cell] for cell in cells if cell in linecache.cache}
        try:
            plugins = cloudpickle.dumps((self._plugins, lines))
        except Exception:
            return None
        return PackedJob(
            self.plan,
            self.builder.files,
            self.builder.checksums,
            self.output,
            self.plugin_files if self.has_plugins else (),
            self.profile,
            self.sequence,
            plugins,
        )

    def parsed(self) -> dict[Key, Parsed]:
        """Its files as this process has read them."""
        sha256s = {each.sha256 for each in self.builder.checksums.values() if each}
        return self.builder.cache.of_files(sha256s) if self.builder.cache else {}


@dataclass(frozen=True)
class PackedJob:
    plan: Plan
    files: Mapping[str, Path]
    checksums: dict[str, Checksum | None]
    output: Path | Columns
    plugin_files: Sequence[Path]
    profile: bool
    sequence: str
    plugins: bytes
    parsed: dict[Key, Parsed] = field(default_factory=dict)
    """For a process that is new to the sequence, so that it need not read the files."""

    def unpack(self, traces: TraceCache, last: Job | None) -> Job:
        """`last` is the step before it, if this process took part in its sequence."""
        if self.plugin_files and not (last and last.plugin_files):
            load_plugins(self.plugin_files)  # first, since the pickle refers to their modules
        kinds, lines = pickle.loads(self.plugins)
        for registry, kind in zip(_REGISTRIES, kinds, strict=True):
            registry.update(kind)
        linecache.cache.update(lines)
        compile_kernels(needed_by(self.plan))
        for key, parsed in self.parsed.items():
            traces.put(key, parsed)
        builder = last.builder if last else InputBuilder(self.files, cache=traces)
        builder.files, builder.checksums = self.files, self.checksums
        return Job(self.plan, builder, self.output, self.plugin_files, self.profile, self.sequence)
