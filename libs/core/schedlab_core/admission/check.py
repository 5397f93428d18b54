"""The one check of a run's size, for `schedlab run`, `validate`, the Python API and the gateway."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from schedlab_core import unit_costs
from schedlab_core.admission import costs, facts
from schedlab_core.admission.costs import Cost
from schedlab_core.admission.misfits import never_fitting, room_to_grow
from schedlab_core.errors import TooLarge
from schedlab_core.experiment.arrivals import first_tasks, shapes_of
from schedlab_core.experiment.edge import edge_tasks
from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.inputs import InputBuilder, Size, Tables
from schedlab_core.experiment.plan import Plan, Point, TrialSpec
from schedlab_core.experiment.shapes import Shapes
from schedlab_core.memory import MIB, MemoryLimit, shown
from schedlab_core.model.rows import rows_limit
from schedlab_core.scheduling.registry import fills_nodes
from schedlab_core.settings.slurm import SLURM
from schedlab_core.table_memo import once_per_table

T = TypeVar("T")
Known: TypeAlias = dict[Hashable, Any]
"""What has been found out about the tables of one builder. Its next plan can use that."""

SMALL_TRIAL = 150 * MIB
"""A trial that needs more is large: a simulator holds few such at a time (--large-trials)."""
_CLOSER_LOOKS = 32
"""How many of a run's points are searched for gangs that never fit, only to prove them small."""
_EDGE_SAMPLE = 1000
_BEARS_ON_FIT: dict[str, Any] = {
    **dict.fromkeys(("cluster", "model", "queues", "seeds"), True),
    "workload": {"speeds"},
}


class Limits(NamedTuple):
    memory: MemoryLimit
    nodes: int | None = None
    tasks: int | None = None
    queues: int | None = None


class Footprint(NamedTuple):
    """The size and the memory of any trial of one point."""

    nodes: int
    tasks: int
    queues: int
    memory: int
    """In bytes, beyond what the process has before the trial."""

    @property
    def is_large(self) -> bool:
        return self.memory > SMALL_TRIAL


def admit(
    plan: Plan, builder: InputBuilder, limits: Limits, known: Known | None = None
) -> list[Footprint]:
    """Read every file, and count each point of the plan without drawing its tasks.

    Raises TooLarge past a limit, and InputError for a file that does not suit its use.
    """
    counter = _Counter(builder, limits, known)
    return [counter.count(spec) for spec in plan.first_trials]


def admit_trial(spec: TrialSpec, builder: InputBuilder, limits: Limits) -> Footprint:
    """As `admit`, for one trial's point alone."""
    return _Counter(builder, limits).count(spec)


class _Counter:
    """A sweep's points mostly share their nodes or their tasks, so each fact is found once."""

    def __init__(self, builder: InputBuilder, limits: Limits, known: Known | None = None) -> None:
        self._builder, self._limits = builder, limits
        self._known = {} if known is None else known
        self._closer_looks = 0

    def count(self, spec: TrialSpec) -> Footprint:
        """A workload is read in one way for `slurm`, and in another for all other schedulers."""
        readers = {each.name == SLURM: each for each in spec.experiment.schedulers}
        counts = [self._count(replace(spec, scheduler=each)) for each in readers.values()]
        return Footprint(*map(max, zip(*counts, strict=True)))

    def _count(self, spec: TrialSpec) -> Footprint:
        experiment, point, limits = spec.experiment, spec.point, self._limits
        size = self._builder.size(spec)
        _check(point, size.nodes, "nodes", limits.nodes, costs.nodes_key(experiment, size.nodes))
        _check(point, size.tasks, "tasks", limits.tasks, costs.tasks_key(experiment))
        files = self._builder.tables(spec)
        nodes = facts.cluster_facts(
            experiment.cluster,
            files.nodes and self._once(id(files.nodes), lambda: facts.listed_facts(files.nodes)),
            size.nodes,
        )
        key, shapes = self._shapes(spec, size)
        limit = _rows_limit(experiment, size)
        tasks = self._once(key, lambda: _facts_of(shapes()))
        workers = self._once((key, "workers", limit), lambda: _workers_of(shapes(), limit))
        if key == "edge":
            tasks = tasks._replace(kinds=size.tasks)
        profile = tasks
        if files.profile is not None:
            profile = _facts_of_rows(files.profile)
        queues = costs.count_queues(experiment, size, tasks)
        _check(point, queues, "queues", limits.queues, costs.kinds_key(experiment))

        others = list(costs.other_costs(experiment, size, nodes, tasks, profile))
        if is_slurm := spec.scheduler.name == SLURM:
            jobs = self._once((key, size.nodes), lambda: facts.slurm_facts(shapes(), size.nodes))
            others += costs.slurm_costs(experiment, size, nodes, jobs)
        if coverage := self._builder.coverage(spec):
            others.append(costs.speeds_cost(coverage))
        for file_key, kept in files.kept.items():
            if file_key == "workload.file" and _replays_as_is(experiment, size, files):
                kept = max(kept - size.tasks * unit_costs.TASK_ROW, 0)
            others.append(Cost(kept, "the file's rows", file_key, "export less of it"))
        fixed = sum(cost.size for cost in others)
        gangs = costs.worker_cost(experiment, size, nodes, workers, is_slurm)
        if workers.placements.most > 1 and self._needs_closer_look(fixed, gangs.size):
            fit = experiment.model_dump_json(include=_BEARS_ON_FIT)
            workers = self._once(
                (key, fit, is_slurm, limit), lambda: self._fitting(spec, shapes(), limit, size)
            )
            gangs = costs.worker_cost(experiment, size, nodes, workers, is_slurm)
        if (total := fixed + gangs.size) > limits.memory.most:
            # Workers were not looked at closely if the rest is too much by itself.
            worst = max(others if fixed > limits.memory.most else [gangs, *others])
            part = "" if worst.size > 0.95 * total else f", {shown(worst.size)} of it"
            raise _refusal(
                point,
                worst.key,
                f"a trial would take about {shown(total)} of memory{part} for {worst.what}; "
                f"{limits.memory.source}; {worst.mend}",
            )
        return Footprint(size.nodes, size.tasks, queues, max(round(total), files.reading))

    def _shapes(self, spec: TrialSpec, size: Size) -> tuple[Hashable, Callable[[], Shapes]]:
        """The kinds of task that the trial draws from, under a key that tells them from others."""
        workload, rows = spec.experiment.workload, self._builder.tables(spec).tasks
        if rows is not None:
            first = size.tasks if workload.arrivals == "replay" and size.tasks < len(rows) else None
            return (id(rows), first), lambda: Shapes(first_tasks(rows, first))
        if workload.mix:
            return workload.model_dump_json(include={"mix"}), lambda: shapes_of(workload, None)
        return "edge", lambda: Shapes(edge_tasks(_EDGE_SAMPLE, np.random.default_rng(0)))

    def _needs_closer_look(self, fixed: float, gangs: float) -> bool:
        if fixed + gangs > self._limits.memory.most:
            return fixed <= self._limits.memory.most
        if gangs < max(fixed, SMALL_TRIAL - fixed):
            return False
        self._closer_looks += 1
        return self._closer_looks <= _CLOSER_LOOKS

    def _fitting(
        self, spec: TrialSpec, shapes: Shapes, limit: int | None, size: Size
    ) -> facts.WorkerFacts:
        misfits = never_fitting(spec, self._builder, shapes.table)
        room = room_to_grow(spec, self._builder, shapes.table, size.nodes)
        return facts.worker_facts(shapes, limit, misfits, room)

    def _once(self, key: Hashable, find: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = find()
        known: T = self._known[key]
        return known


def _replays_as_is(experiment: Experiment, size: Size, files: Tables) -> bool:
    """Whether the trial's tasks are the file's own rows, and no copy."""
    return experiment.workload.arrivals == "replay" and size.tasks == len(files.profile or ())


def _rows_limit(experiment: Experiment, size: Size) -> int | None:
    pairs = product(experiment.schedulers, experiment.policies)
    fills = all(fills_nodes(scheduler.name, policy.name) for scheduler, policy in pairs)
    return rows_limit(size.nodes, fills=fills)


def _facts_of(shapes: Shapes) -> facts.TaskFacts:
    return _facts_of_rows(shapes.table) if shapes.chances is None else facts.task_facts(shapes)


@once_per_table
def _facts_of_rows(rows: pa.Table) -> facts.TaskFacts:
    return facts.task_facts(Shapes(rows))


def _workers_of(shapes: Shapes, limit: int | None) -> facts.WorkerFacts:
    if shapes.chances is None:
        return _workers_of_rows(shapes.table, limit)
    return facts.worker_facts(shapes, limit)


@once_per_table
def _workers_of_rows(rows: pa.Table, limit: int | None) -> facts.WorkerFacts:
    return facts.worker_facts(Shapes(rows), limit)


def _check(point: Point, number: int, what: str, limit: int | None, key: str) -> None:
    if limit is not None and number > limit:
        raise _refusal(
            point,
            key,
            f"a trial has {number:,} {what}; this gateway's limit is {limit:,} (--max-{what}); "
            "take fewer",
        )


def _refusal(point: Point, key: str, message: str) -> TooLarge:
    values = (f"{name} = {str(value)[:60]}" for name, value in point.values.items())
    where = ", ".join(filter(None, [point.scenario, *values]))
    message = f"in {where}, {message}" if where else message
    return TooLarge(str(point.draft.error(tuple(key.split(".")), message)))
