"""The files that an experiment names, each read once and kept within a limit on memory."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import cast

import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.experiment.arrivals import usable_rows
from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.speeds import (
    check_mix,
    digest_of,
    listed_speeds,
)
from schedlab_core.experiment.trace_cache import Parsed, TraceCache
from schedlab_core.files.checksums import Checksum, checksum_of
from schedlab_core.files.limits import metered
from schedlab_core.memory import MemoryLimit
from schedlab_core.slurm.entries import Exports
from schedlab_core.speed_table import SpeedTable
from schedlab_core.traces.options import ReadOptions, Window
from schedlab_core.traces.read import Uses, read_trace
from schedlab_core.traces.trace import Kind, Trace
from schedlab_core.traces.window import cut, is_whole, replayed
from schedlab_core.traces.work import speed_table

_PLAIN = Uses(False, False)


class InputFiles:
    """Opens only the paths in `files`, each once.

    Raises TooLarge for a file that would take it past `limit`, with those that it holds.
    """

    def __init__(
        self, files: Mapping[str, Path], limit: MemoryLimit, cache: TraceCache | None
    ) -> None:
        self.files, self._limit, self.cache = files, limit, cache
        self.checksums: dict[str, Checksum | None] = {}
        """By file, where they are known: what the cache is asked for."""
        self.has_parsed = False
        """Whether it has read a file that the cache did not hold."""
        self.held = 0
        """The bytes of the tables that it keeps of the files."""
        self._sizes: dict[str, tuple[int, int]] = {}  # by file: while it is read, and after
        self._traces: dict[tuple[object, ...], Trace] = {}
        self._rows: dict[tuple[int, str], pa.Table] = {}
        self._speed_tables: dict[str, SpeedTable] = {}

    def checksum(self, name: str) -> Checksum | None:
        """The file's checksum as it was when first asked for."""
        if name not in self.checksums:
            self.checksums[name] = checksum_of(self.files[name])
        return self.checksums[name]

    def _rows_of(self, experiment: Experiment, slurm: bool) -> pa.Table | None:
        if not (trace := self._trace(experiment, slurm)):
            return None
        key = (id(trace), experiment.workload.arrivals)
        if key not in self._rows:
            self._rows[key] = usable_rows(experiment.workload, trace.table)
            self._hold(trace.name, self._rows[key], trace.table)
        return self._rows[key]

    def _listed(self, experiment: Experiment) -> Trace | None:
        return self._read(experiment.cluster.file, "nodes", experiment.cluster)

    def _trace(self, experiment: Experiment, slurm: bool = False) -> Trace | None:
        workload = experiment.workload
        trace = self._read(
            workload.file, "tasks", workload, workload.window, self._uses(experiment)
        )
        if trace is None or workload.arrivals != "replay":
            return trace
        if (key := ("replayed", id(trace), slurm and is_whole(trace))) not in self._traces:
            self._traces[key] = trace if key[-1] else replayed(trace)
            self._hold(trace.name, self._traces[key].table, trace.table)
        return self._traces[key]

    def _profile(self, experiment: Experiment) -> Trace | None:
        workload = experiment.workload
        # The format and columns describe workload.file, so the profile's are detected.
        options = ReadOptions(
            skip_bad_rows=workload.skip_bad_rows, gpu_model_names=workload.gpu_model_names
        )
        if workload.profile and workload.profile == workload.file:
            return self._read(workload.file, "tasks", workload, uses=self._uses(experiment))
        return self._read(workload.profile, "tasks", options)

    def _uses(self, experiment: Experiment) -> Uses:
        return Uses(experiment.has_plugin, experiment.has_slurm, self._speeds(experiment), True)

    def _speeds(self, experiment: Experiment) -> SpeedTable | None:
        workload = experiment.workload
        if not workload.speeds:
            return None
        key = workload.model_dump_json(include={"speeds", "skip_bad_rows", "decimal"})
        if key not in self._speed_tables:
            file = self._speeds_file(experiment)
            listed = [] if isinstance(workload.speeds, str) else workload.speeds
            self._speed_tables[key] = speed_table(file) if file else listed_speeds(listed)
        check_mix(workload.mix or [], self._speed_tables[key])
        return self._speed_tables[key]

    def _speeds_file(self, experiment: Experiment) -> Trace | None:
        workload = experiment.workload
        read = partial(self._read, workload.speeds_file, "speeds")
        try:
            return read(ReadOptions(skip_bad_rows=workload.skip_bad_rows))
        except InputError:
            # `decimal` describes workload.file, so here it only settles a doubt.
            if not workload.decimal:
                raise
        return read(ReadOptions(skip_bad_rows=workload.skip_bad_rows, decimal=workload.decimal))

    def _read(
        self,
        name: str | None,
        kind: Kind,
        options: ReadOptions,
        window: Window | None = None,
        uses: Uses = _PLAIN,
    ) -> Trace | None:
        if name is None:
            return None
        speeds = uses.speeds and digest_of(uses.speeds.rows)
        key = (name, kind, options.cache_key(), window, uses._replace(speeds=None), speeds)
        if key not in self._traces:
            self._check_given(name)
            if window and (whole := self._read(name, kind, options, None, uses)):
                parsed = self._cached(name, key, lambda: Parsed(cut(whole, window)))
            else:
                parse = partial(
                    self._parse, name, lambda path: read_trace(path, options, name, kind, *uses)
                )
                parsed = self._cached(name, key, parse)
                size = parsed.reading, parsed.size
                self._sizes[name] = max(size, self._sizes.get(name, size))
            self._traces[key] = cast(Trace, parsed.content)
            self._hold(name, self._traces[key].table)
        return self._traces[key]

    def _check_given(self, name: str) -> None:
        if name not in self.files:
            raise InputError(f"{name}: the experiment names this file, but it was not given")

    def _read_export(self, name: str, kind: str, read: Callable[[Path], Exports]) -> Exports:
        self._check_given(name)
        parsed = self._cached(name, (name, kind), partial(self._parse, name, read))
        self.held += parsed.size
        return cast(Exports, parsed.content)

    def _parse(self, name: str, read: Callable[[Path], Trace | Exports]) -> Parsed:
        self.has_parsed = True
        with metered(self._limit, self.held) as meter:
            content = read(self.files[name])
        return Parsed(content, meter.needed)

    def _cached(self, name: str, key: Hashable, make: Callable[[], Parsed]) -> Parsed:
        if not self.cache or not (checksum := self.checksum(name)):
            return make()
        parsed = self.cache.get((checksum.sha256, key))
        # Under a lower limit than before, the reader must refuse it as if it were new.
        if parsed is None or self.held + parsed.reading > self._limit.most:
            parsed = make()
            if checksum.holds_for(self.files[name]):
                self.cache.put((checksum.sha256, key), parsed)
        return parsed

    def _hold(self, name: str, table: pa.Table, source: pa.Table | None = None) -> None:
        if table is not source:
            self.held += table.get_total_buffer_size()
            subject = f"{name}: with it, the files and windows that the run reads"
            self._limit.check(self.held, subject, "split the run")
