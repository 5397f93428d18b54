"""From a trial's place in the plan to its nodes and tasks."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.experiment.arrivals import count_tasks, draw_tasks, usable_rows
from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.nodes import count_nodes, draw_nodes
from schedlab_core.experiment.plan import Plan, Point, TrialSpec
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.model.inputs import TrialInputs, random_stream
from schedlab_core.model.settings import Settings
from schedlab_core.traces.matching import match
from schedlab_core.traces.options import ReadOptions, Window
from schedlab_core.traces.read import read_trace
from schedlab_core.traces.record_checks import notes_on_pair
from schedlab_core.traces.shared_gpus import shared_gres_in, with_shares
from schedlab_core.traces.trace import Kind, Trace
from schedlab_core.traces.window import cut, replayed

_DRAWS_KEPT = 2


class Size(NamedTuple):
    nodes: int
    tasks: int


class _Draw(NamedTuple):
    nodes: pa.Table
    tasks: pa.Table
    profile: pa.Table | None


class InputBuilder:
    """Opens only the paths in `files`, each once. Threads may share one."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self.files = files
        self._lock = threading.RLock()
        self._traces: dict[tuple[object, ...], Trace] = {}
        self._rows: dict[tuple[int, str], pa.Table] = {}
        self._draws: dict[tuple[object, ...], _Draw] = {}

    def build(self, spec: TrialSpec) -> TrialInputs:
        experiment = spec.experiment
        cluster = experiment.cluster
        key = (spec.seed, experiment.model_dump_json(include={"cluster", "workload", "model"}))
        with self._working_on(spec.point):
            if key not in self._draws:
                if len(self._draws) == _DRAWS_KEPT:
                    del self._draws[next(iter(self._draws))]
                self._draws[key] = self._draw(experiment, spec.seed)
            drawn = self._draws[key]
        return TrialInputs(
            nodes=drawn.nodes,
            tasks=drawn.tasks,
            policy=spec.policy,
            seed=spec.seed,
            settings=Settings.model_construct(
                **{name: getattr(experiment, name) for name in Settings.model_fields}
            ),
            reserved=cluster.reserved,
            links=tuple(cluster.links),
            profile=drawn.profile,
        )

    def size(self, spec: TrialSpec) -> Size:
        return self._size(spec.point)

    def check(self, plan: Plan) -> Size:
        """Read every file, check that it suits its use, and return the largest trial's size."""
        sizes = [self._size(point) for point in plan.points]
        return Size(max(size.nodes for size in sizes), max(size.tasks for size in sizes))

    def reports(self, plan: Plan) -> dict[str, dict[str, Any]]:
        """By file: the rows read, those left out and why, and what the reader has to add."""
        reports: dict[str, dict[str, Any]] = {}
        matched = set()
        for point in plan.points:
            experiment = point.experiment
            with self._working_on(point):
                listed, trace = self._listed(experiment), self._trace(experiment)
                for each in filter(None, (listed, trace, self._profile(experiment))):
                    report = reports.setdefault(each.name, each.as_record())
                    report["notes"] += [note for note in each.notes if note not in report["notes"]]
                if trace and (pair := (id(trace), repr(experiment.cluster))) not in matched:
                    matched.add(pair)
                    notes = notes_on_pair(self._all_nodes(experiment), trace, listed)
                    known = reports[trace.name]["notes"]
                    known += [note for note in notes if note not in known]
                if trace and (rows := self._usable_rows(experiment)) is not None:
                    reports[trace.name].setdefault("rows_used", rows.num_rows)
        return reports

    @contextmanager
    def _working_on(self, point: Point) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except KeyProblem as problem:
                raise point.draft.error(tuple(problem.key.split(".")), str(problem)) from None

    def _size(self, point: Point) -> Size:
        experiment = point.experiment
        with self._working_on(point):
            listed = self._listed(experiment)
            nodes = count_nodes(experiment.cluster, listed and listed.table)
            gpus = 0
            if experiment.workload.arrivals == "fill":
                gpus = pc.sum(self._nodes(experiment, experiment.seeds[0])["gpus"]).as_py()
            self._profile(experiment)
            return Size(nodes, count_tasks(experiment, self._usable_rows(experiment), gpus))

    def _draw(self, experiment: Experiment, seed: int) -> _Draw:
        nodes = self._nodes(experiment, seed)
        rows = self._usable_rows(experiment)
        tasks = draw_tasks(experiment, rows, nodes, random_stream(seed, "workload"))
        listed, trace = self._listed(experiment), self._trace(experiment)
        in_file = listed and listed.table
        profile = self._profile(experiment) or trace
        if not profile and not experiment.workload.mix:
            # Edge tasks name their accelerators exactly.
            return _Draw(nodes, tasks, None)
        matched = match(nodes, tasks, in_file)
        return _Draw(
            matched.nodes,
            matched.tasks,
            profile and match(nodes, self._with_shares(experiment, profile.table), in_file).tasks,
        )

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

    def _usable_rows(self, experiment: Experiment) -> pa.Table | None:
        if not (trace := self._trace(experiment)):
            return None
        key = (id(trace), experiment.workload.arrivals)
        if key not in self._rows:
            self._rows[key] = usable_rows(experiment.workload, trace.table)
        return self._with_shares(experiment, self._rows[key])

    def _listed(self, experiment: Experiment) -> Trace | None:
        return self._read(experiment.cluster.file, "nodes", experiment.cluster)

    def _trace(self, experiment: Experiment) -> Trace | None:
        workload = experiment.workload
        trace = self._read(workload.file, "tasks", workload, workload.window)
        if trace is None or workload.arrivals != "replay":
            return trace
        if (key := ("replayed", id(trace))) not in self._traces:
            self._traces[key] = replayed(trace)
        return self._traces[key]

    def _profile(self, experiment: Experiment) -> Trace | None:
        workload = experiment.workload
        # The format and columns describe workload.file, so the profile's are detected.
        options = ReadOptions(
            skip_bad_rows=workload.skip_bad_rows, gpu_model_names=workload.gpu_model_names
        )
        is_own_file = workload.profile == workload.file
        return self._read(workload.profile, "tasks", workload if is_own_file else options)

    def _read(
        self, name: str | None, kind: Kind, options: ReadOptions, window: Window | None = None
    ) -> Trace | None:
        if name is None:
            return None
        key = (name, kind, options.cache_key(), window)
        if key not in self._traces:
            if name not in self.files:
                raise InputError(f"{name}: the experiment names this file, but it was not given")
            whole = self._read(name, kind, options) if window else None
            self._traces[key] = (
                cut(whole, window)
                if whole and window
                else read_trace(self.files[name], options, name, kind)
            )
        return self._traces[key]
