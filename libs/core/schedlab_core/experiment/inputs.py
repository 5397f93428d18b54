"""From a trial's place in the plan to its nodes and tasks."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from schedlab_core.experiment.arrivals import count_tasks, draw_tasks
from schedlab_core.experiment.downtime import check_downtime, downtime_of
from schedlab_core.experiment.experiment import NOT_OF_NODES, Experiment
from schedlab_core.experiment.input_files import InputFiles
from schedlab_core.experiment.nodes import count_gpus, count_nodes, draw_nodes
from schedlab_core.experiment.plan import Plan, Point, TrialSpec
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.experiment.shapes import mix_shapes
from schedlab_core.experiment.slurm_site import TwinBuilder, on_site
from schedlab_core.experiment.speeds import (
    Coverage,
    coverage_of,
    gpu_models_of,
    kinds_in,
)
from schedlab_core.experiment.trace_cache import TraceCache
from schedlab_core.inputs import TrialInputs, random_stream
from schedlab_core.memory import NO_LIMIT, MemoryLimit
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC, Settings
from schedlab_core.slurm.twin import Twin
from schedlab_core.speed_table import SpeedTable
from schedlab_core.traces.matching import match
from schedlab_core.traces.record_checks import notes_on_pair
from schedlab_core.traces.shared_gpus import shared_gres_in, with_shares

_DRAWS_KEPT = 2
_DRAWN_FROM: dict[str, Any] = {"cluster": True, "workload": True, "model": {"gpu_sharing"}}


class Size(NamedTuple):
    nodes: int
    tasks: int


class Tables(NamedTuple):
    """What a trial takes from its files. Trials that read a file alike get the same object."""

    nodes: pa.Table | None
    tasks: pa.Table | None
    """The rows that its arrivals can use."""
    profile: pa.Table | None
    reading: int
    """The bytes that reading them takes, at the peak."""
    kept: dict[str, int]
    """The bytes that stay, by the key that names the file."""


class _Sources(NamedTuple):
    """What a trial's tasks are drawn from, and for."""

    nodes: pa.Table
    rows: pa.Table | None
    profile: pa.Table | None


class _Draw(NamedTuple):
    nodes: pa.Table
    tasks: pa.Table
    profile: pa.Table | None


class InputBuilder(InputFiles):
    """Makes trials' nodes and tasks from an experiment's files. Threads may share one."""

    def __init__(
        self,
        files: Mapping[str, Path],
        limit: MemoryLimit = NO_LIMIT,
        cache: TraceCache | None = None,
    ) -> None:
        super().__init__(files, limit, cache)
        self._lock = threading.RLock()
        self._coverages: dict[tuple[object, ...], Coverage] = {}
        self._draws: dict[tuple[object, ...], _Draw] = {}
        self._twins = TwinBuilder(self._read_export)
        self._last_sources: tuple[object, _Sources] | None = None

    def build(self, spec: TrialSpec) -> TrialInputs:
        experiment = spec.experiment
        sections = experiment.model_dump_json(include=_DRAWN_FROM, exclude=NOT_OF_NODES)
        slurm = _is_slurm(spec)
        seed = spec.seed if experiment.has_random_inputs else None
        key = (seed, sections, experiment.has_plugin, experiment.has_slurm, slurm)
        with self._working_on(spec.point):
            if key not in self._draws:
                if len(self._draws) == _DRAWS_KEPT:
                    del self._draws[next(iter(self._draws))]
                self._draws[key] = self._draw(experiment, spec.seed, key[1:], slurm)
            drawn, listed = self._draws[key], self._listed(experiment)
            downtime = downtime_of(
                spec.point, listed and listed.table, drawn.nodes, drawn.tasks, self.opened_us(spec)
            )
            speeds = self._speeds(experiment)
            inputs = replace(_inputs(spec, drawn), downtime=downtime, speeds=speeds)
            return on_site(inputs, self.twin(spec.point)) if slurm else inputs

    def profile(self, spec: TrialSpec) -> pa.Table | None:
        """That of the trial's inputs, with no task drawn."""
        with self._working_on(spec.point):
            return self._sources(spec.experiment, spec.seed, _is_slurm(spec)).profile

    def opened_us(self, spec: TrialSpec) -> int:
        """The time in its trace at which a trial's clock starts."""
        with self._working_on(spec.point):
            trace = self._trace(spec.experiment, _is_slurm(spec))
        return trace.opened_us if trace else 0

    def twin(self, point: Point) -> Twin:
        """The Slurm of its trials under the scheduler `slurm`."""
        experiment, workload = point.experiment, point.experiment.workload
        with self._working_on(point):
            whole = self._read(workload.file, "tasks", workload, uses=self._uses(experiment))
            used, listed = self._trace(experiment, slurm=True), self._listed(experiment)
            return self._twins.twin(point, whole, used, listed, lambda: self._all_nodes(experiment))

    def listed(self, point: Point) -> pa.Table | None:
        """The nodes of `cluster.file`."""
        with self._working_on(point):
            trace = self._listed(point.experiment)
        return trace and trace.table

    def speeds(self, point: Point) -> SpeedTable | None:
        with self._working_on(point):
            return self._speeds(point.experiment)

    def shapes(self, spec: TrialSpec) -> pa.Table | None:
        """The rows of the file or of the mix that the trial's tasks are drawn from."""
        experiment = spec.experiment
        with self._working_on(spec.point):
            if mix := experiment.workload.mix:
                return mix_shapes(mix, self._speeds(experiment)).table
            return self._rows_of(experiment, _is_slurm(spec))

    def coverage(self, spec: TrialSpec) -> Coverage | None:
        """How far the trial's speed table covers its kinds and GPU models. None without one."""
        with self._working_on(spec.point):
            if not (speeds := self._speeds(spec.experiment)):
                return None
            shapes = self.shapes(spec)
            models = gpu_models_of(spec.experiment.cluster, self.listed(spec.point))
            if (key := (speeds, kinds_in(shapes) if shapes else (), models)) not in self._coverages:
                self._coverages[key] = coverage_of(*key)
            return self._coverages[key]

    def at_best(self, spec: TrialSpec, tasks: pa.Table) -> TrialInputs:
        """These tasks, on nodes that have room for whatever the nodes of any seed have."""
        experiment, cluster = spec.experiment, spec.experiment.cluster
        with self._working_on(spec.point):
            listed = self._listed(experiment)
            nodes = self._nodes(experiment, spec.seed)
            if len(experiment.seeds) > 1 and (cluster.sample or cluster.edge):
                # Each seed draws its own: all that there are to draw from, and two draws beside.
                others = self._all_nodes(experiment), self._nodes(experiment, experiment.seeds[-1])
                nodes = pa.concat_tables([nodes, *others])
            tasks = self._with_shares(experiment, tasks)
            matched = match(nodes, tasks, listed and listed.table, _is_slurm(spec))
            speeds = self._speeds(experiment)
        return replace(_inputs(spec, _Draw(matched.nodes, matched.tasks, None)), speeds=speeds)

    def size(self, spec: TrialSpec) -> Size:
        """Reads the trial's files, and checks that they suit their use."""
        experiment = spec.experiment
        with self._working_on(spec.point):
            listed = self._listed(experiment)
            nodes = count_nodes(experiment.cluster, listed and listed.table)
            check_downtime(spec.point, listed and listed.table)
            self._profile(experiment)
            if experiment.has_slurm:
                self.twin(spec.point)
            else:
                self._twins.exports(experiment)
            rows, gpus = self._rows_of(experiment, _is_slurm(spec)), 0
            self.coverage(spec)  # refuses a GPU model that the table leaves ambiguous
            if experiment.workload.arrivals == "fill":
                random = random_stream(experiment.seeds[0], "cluster")
                gpus = count_gpus(experiment.cluster, listed and listed.table, random)
                rows = self._usable_rows(experiment)
            return Size(nodes, count_tasks(experiment, rows, gpus, _is_slurm(spec)))

    def tables(self, spec: TrialSpec) -> Tables:
        experiment, workload = spec.experiment, spec.experiment.workload
        with self._working_on(spec.point):
            listed = self._listed(experiment)
            profile = self._profile(experiment) or self._trace(experiment, _is_slurm(spec))
            rows = self._rows_of(experiment, _is_slurm(spec))
        keys = {
            workload.profile: "workload.profile",
            workload.file: "workload.file",
            workload.speeds_file: "workload.speeds",
            experiment.cluster.file: "cluster.file",
        }
        sizes = {key: self._sizes[name] for name, key in keys.items() if name}
        return Tables(
            nodes=listed and listed.table,
            tasks=rows,
            profile=profile and profile.table,
            reading=sum(reading for reading, _ in sizes.values()),
            kept={key: kept for key, (_, kept) in sizes.items()},
        )

    def reports(self, plan: Plan) -> dict[str, dict[str, Any]]:
        """By file: the rows read, those left out and why, and what the reader has to add."""
        reports: dict[str, dict[str, Any]] = {}
        matched = set()
        for point in plan.points:
            experiment = point.experiment
            readings = {each.name == SLURM for each in experiment.schedulers}
            with self._working_on(point):
                listed, trace = self._listed(experiment), self._trace(experiment, all(readings))
                others = self._profile(experiment), self._speeds_file(experiment)
                for each in filter(None, (listed, trace, *others)):
                    report = reports.setdefault(each.name, each.as_record())
                    report["notes"] += [note for note in each.notes if note not in report["notes"]]
                nodes = experiment.model_dump_json(include={"cluster"}, exclude=NOT_OF_NODES)
                if trace and (pair := (id(trace), nodes)) not in matched:
                    matched.add(pair)
                    known = reports[trace.name]["notes"]
                    for slurm in sorted(readings):
                        notes = notes_on_pair(self._all_nodes(experiment), trace, listed, slurm)
                        known += [note for note in notes if note not in known]
                if trace and (rows := self._usable_rows(experiment, all(readings))) is not None:
                    reports[trace.name].setdefault("rows_used", rows.num_rows)
        return reports

    @contextmanager
    def _working_on(self, point: Point) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except KeyProblem as problem:
                raise point.draft.error(problem.path, str(problem)) from None

    def _draw(self, experiment: Experiment, seed: int, sections: object, slurm: bool) -> _Draw:
        listed = self._listed(experiment)
        key = (sections, seed if experiment.cluster.is_random else None)
        if not self._last_sources or self._last_sources[0] != key:
            self._last_sources = key, self._sources(experiment, seed, slurm)
        nodes, rows, profile = self._last_sources[1]
        random = random_stream(seed, "workload")
        tasks = draw_tasks(experiment, rows, nodes, random, slurm, self._speeds(experiment))
        if profile is None and not experiment.workload.mix:
            # Edge tasks name their accelerators exactly.
            return _Draw(nodes, tasks, None)
        matched = match(nodes, tasks, listed and listed.table, slurm)
        return _Draw(matched.nodes, matched.tasks, profile)

    def _sources(self, experiment: Experiment, seed: int, slurm: bool) -> _Sources:
        nodes, rows = self._nodes(experiment, seed), self._usable_rows(experiment, slurm)
        if not (profile := self._profile(experiment) or self._trace(experiment, slurm)):
            return _Sources(nodes, rows, None)
        listed, counted = self._listed(experiment), self._with_shares(experiment, profile.table)
        return _Sources(nodes, rows, match(nodes, counted, listed and listed.table).tasks)

    def _nodes(self, experiment: Experiment, seed: int) -> pa.Table:
        listed = self._listed(experiment)
        random = random_stream(seed, "cluster")
        return draw_nodes(experiment.cluster, listed and listed.table, random)

    def _all_nodes(self, experiment: Experiment) -> pa.Table:
        """The cluster as it is stated, before any seed picks from it."""
        listed = self._listed(experiment)
        whole = experiment.cluster.model_copy(
            update={"first": None, "sample": None, "shuffle": False}
        )
        return draw_nodes(
            whole, listed and listed.table, random_stream(experiment.seeds[0], "cluster")
        )

    def _with_shares(self, experiment: Experiment, tasks: pa.Table) -> pa.Table:
        return (
            with_shares(tasks, self._all_nodes(experiment))[0] if shared_gres_in(tasks) else tasks
        )

    def _usable_rows(self, experiment: Experiment, slurm: bool = False) -> pa.Table | None:
        rows = self._rows_of(experiment, slurm)
        return None if rows is None else self._with_shares(experiment, rows)


def _is_slurm(spec: TrialSpec) -> bool:
    return spec.scheduler.name == SLURM


def _inputs(spec: TrialSpec, drawn: _Draw) -> TrialInputs:
    experiment, scheduler = spec.experiment, spec.scheduler
    sections = {name: getattr(experiment, name) for name in Settings.model_fields}
    sections["scheduling"] = spec.scheduling
    if scheduler.name == BASIC:  # its params are in `scheduling` now, where every replica looks
        scheduler = scheduler.model_copy(update={"params": {}})
    return TrialInputs(
        nodes=drawn.nodes,
        tasks=drawn.tasks,
        policy=spec.policy,
        seed=spec.seed,
        settings=Settings.model_construct(**sections),
        reserved=experiment.cluster.reserved,
        links=tuple(experiment.cluster.links),
        profile=drawn.profile,
        scheduler=scheduler,
        usable=experiment.cluster.usable,
    )
