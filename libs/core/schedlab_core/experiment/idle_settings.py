"""Settings that cannot do what their writer expects, given the other settings and the tasks.

They are notes and not errors: such an experiment is valid, and may be the control of another.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.hourly_costs import left_without_cost
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, TrialSpec
from schedlab_core.experiment.shapes import mix_shapes
from schedlab_core.experiment.slurm_notes import slurm_notes
from schedlab_core.experiment.speed_notes import speed_remarks
from schedlab_core.experiment.speeds import KEY as SPEEDS
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import (
    BASIC,
    UNLISTED,
    BasicParams,
    Model,
    Resources,
    Scheduling,
)
from schedlab_core.tables import DEFAULT_QUEUE
from schedlab_core.units import MILLI

_NEUTRAL = {"load", "jitter_s", "rate_per_s", "offered_load", "time_range_s", "demand", "estimates"}
"""Keys of the workload that change no fact of `_Tasks`."""
_MAX_NAMED = 3
_NOT_SLURMS = "the scheduler slurm shares by an account's Fairshare; give that under slurm.set"


class _Tasks(NamedTuple):
    """What is true of a workload's tasks, whatever the seed."""

    priorities: int
    queues: set[str]
    exact: Callable[[], float]
    """The share that come with no estimate but their true duration. It may draw the tasks."""
    ask_for_gpus: bool
    share_gpus: bool


_Remarks = Iterator[tuple[str, str | None]]
"""Each setting that is in use, and what is amiss with it, if anything."""


def idle_settings(plan: Plan, builder: InputBuilder) -> Iterator[str]:
    known: dict[str, _Tasks] = {}

    def tasks_of(spec: TrialSpec) -> _Tasks:
        key = spec.experiment.workload.model_dump_json(exclude=_NEUTRAL)
        if key not in known:
            known[key] = _describe_tasks(spec, builder)
        return known[key]

    # A setting that some scenario gives an effect is there for that one, and the rest are controls.
    remarks: dict[str, list[str | None]] = {}
    for point in plan.points:
        for scheduler in point.experiment.schedulers:
            scheduling = point.experiment.scheduling_under(scheduler)
            for setting, remark in _against_settings(point.experiment, scheduling, scheduler.name):
                remarks.setdefault(setting, []).append(remark)
    yield from (f"{name} {each[0]}." for name, each in remarks.items() if all(each))
    yield from _unread_scheduling(plan)
    yield from _undone_models(plan)
    yield from _free_nodes(plan, builder)
    yield from slurm_notes(plan, builder)

    places: dict[tuple[str, str], list[TrialSpec]] = {}
    uses: Counter[str] = Counter()
    for spec in plan.first_trials:
        for setting, remark in _against_tasks(spec.experiment, partial(tasks_of, spec)):
            uses[setting] += 1
            if remark:
                places.setdefault((setting, remark), []).append(spec)
        uses[SPEEDS] += 1
        for remark in speed_remarks(spec, builder):
            places.setdefault((SPEEDS, remark), []).append(spec)
    for (setting, remark), specs in places.items():
        yield f"{_where(specs) * (len(specs) < uses[setting])}{setting} {remark}."


def _unread_scheduling(plan: Plan) -> Iterator[str]:
    """The keys of `scheduling` that are set or varied, and that do not reach some scheduler."""
    experiments = [point.experiment for point in plan.points]
    for key, field in BasicParams.model_fields.items():
        values = [getattr(experiment.scheduling, key) for experiment in experiments]
        varies = any(value != values[0] for value in values)
        listed = [
            scheduler
            for experiment, value in zip(experiments, values, strict=True)
            if value != field.default
            for scheduler in experiment.schedulers
        ]
        basic = [each for each in listed if each.name == BASIC]
        others = [each.label for each in listed if each.name != BASIC]
        replacing = [each.label for each in basic if key in each.params]
        if others:
            yield f"scheduling.{key} has no effect on {_some(others)}: only basic reads it."
        # One value that only some replace is there for the rest.
        if replacing and (varies or len(replacing) == len(basic)):
            yield f"scheduling.{key} has no effect on {_some(replacing)}, whose params replace it."


def _undone_models(plan: Plan) -> Iterator[str]:
    """Notes on variations that replace a whole section, and so what a calibration set in it."""
    experiment = plan.experiment
    fitted = {key for model in experiment.calibration.models.values() for key in model}
    varied = {f"The sweep of {key}": [key] for key in experiment.sweep}
    varied |= {f"The scenario {name}": list(keys) for name, keys in experiment.scenarios.items()}
    for who, keys in varied.items():
        if lost := sorted(key for key in fitted if key.startswith(tuple(f"{k}." for k in keys))):
            yield (
                f"{who} replaces a whole section, and with it the models' {_some(lost)}; "
                "set single keys to keep the calibration."
            )


def _free_nodes(plan: Plan, builder: InputBuilder) -> Iterator[str]:
    clusters = ((spec.experiment.cluster, builder.listed(spec.point)) for spec in plan.first_trials)
    if free := [part for each in clusters for part in left_without_cost(*each)]:
        yield (
            f"The costs leave out {_some(free)}, for want of an hourly_cost. Give one, if only 0, "
            "or set cluster.hourly_cost."
        )


def _some(labels: list[str]) -> str:
    distinct = list(dict.fromkeys(labels))
    more = f" and {len(distinct) - _MAX_NAMED:,} more" * (len(distinct) > _MAX_NAMED)
    return ", ".join(distinct[:_MAX_NAMED]) + more


def _against_settings(experiment: Experiment, scheduling: Scheduling, scheduler: str) -> _Remarks:
    """A scheduler that is neither `basic` nor `slurm` is taken to read all the queues' settings."""
    is_basic = scheduler == BASIC
    queues = experiment.queues.values()
    reclaims = scheduling.preemption == "reclaim"
    has_min = any(any(queue.min.model_dump().values()) for queue in queues)
    if reclaims:
        why = "no queue has a min; give one under queues"
        yield "scheduling.preemption: reclaim", _no_effect(why, unless=has_min)
    if has_min and scheduler == SLURM:
        yield "A queue's min", _no_effect(_NOT_SLURMS, unless=False)
    elif has_min:
        why = "only scheduling.preemption: reclaim enforces it"
        yield "A queue's min", _no_effect(why, unless=reclaims or not is_basic)
    has_weight = any(queue.weight != 1 for queue in queues)
    if has_weight and scheduler == SLURM:
        yield "A queue's weight", _no_effect(_NOT_SLURMS, unless=False)
    elif has_weight:
        why = "only scheduling.order: fair reads it"
        yield "A queue's weight", _no_effect(why, unless=scheduling.order == "fair" or not is_basic)
    if experiment.model.slowdown != Model().slowdown:
        why = "under model.gpu_shortfall: forbid, no task runs without its GPUs"
        yield "model.slowdown", _no_effect(why, unless=experiment.model.gpu_shortfall != "forbid")
    faults, checkpoints = experiment.faults, experiment.checkpoints
    rate = faults.rate if faults else 0
    strikes = bool(faults and (rate or faults.events))
    if faults:
        why = "it has no rate and no events; give it a preset, per_1000_node_days or events"
        yield "faults", _no_effect(why, unless=strikes)
    if checkpoints and checkpoints.interval_s == "auto":
        remark = "takes no checkpoints without a rate of random faults; give a time, as in 30m"
        yield "checkpoints.interval_s: auto", None if rate else remark
    elif checkpoints:
        remark = "only cost time, since neither faults nor preemption can stop a task"
        evicts = scheduling.preemption != "none" or not is_basic
        yield "checkpoints", None if strikes or evicts else remark


def _against_tasks(experiment: Experiment, tasks: Callable[[], _Tasks]) -> _Remarks:
    """`tasks` may have to draw them, so it is called only for a setting that is in use."""
    model = experiment.model
    for setting, value in _orders_and_preemptions(experiment).items():
        if value == "priority":
            why = "every task has the same priority"
            yield setting, _no_effect(why, unless=tasks().priorities > 1)
        elif value in ("fair", "reclaim"):
            why = "every task is in the same queue"
            yield setting, _no_effect(why, unless=len(tasks().queues) > 1)
        elif value == "sjf":
            yield setting, _against_estimates(experiment, tasks)
    for name, queue in experiment.queues.items():
        if queue.min != Resources() or queue.max != Resources() or queue.weight != 1:
            used = tasks().queues
            if name == UNLISTED:
                is_used = bool(used.difference(experiment.listed_queues))
                yield f"queues.{name}", _no_effect("every task's queue is listed", unless=is_used)
            else:
                yield f"queues.{name}", _no_effect("no task is in it", unless=name in used)
        for key, limit in (("min", queue.min), ("max", queue.max)):
            if limit.gpus is not None:
                why = "no task asks for a GPU"
                yield f"queues.{name}.{key}.gpus", _no_effect(why, unless=tasks().ask_for_gpus)
    if model.gpu_shortfall != "forbid":
        why = "no task asks for a GPU"
        yield "model.gpu_shortfall", _no_effect(why, unless=tasks().ask_for_gpus)
    if experiment.workload.estimates == "exact":
        why = "the tasks have no estimates, so schedulers see true durations anyway"
        yield "workload.estimates: exact", _no_effect(why, unless=tasks().exact() < 1)
    if not model.gpu_sharing:
        why = "no task asks for a share of a GPU"
        yield "model.gpu_sharing: false", _no_effect(why, unless=tasks().share_gpus)


def _orders_and_preemptions(experiment: Experiment) -> dict[str, str]:
    """The values in use, each by the setting that gives it."""
    values = {}
    for scheduler in experiment.schedulers:
        scheduling = experiment.scheduling_under(scheduler)
        for key, value in (("order", scheduling.order_name), ("preemption", scheduling.preemption)):
            is_own = key in scheduler.params
            section = f"schedulers.{scheduler.label}.params" if is_own else "scheduling"
            values[f"{section}.{key}: {value}"] = value
    return values


def _against_estimates(experiment: Experiment, tasks: Callable[[], _Tasks]) -> str | None:
    if experiment.workload.arrivals == "fill":
        return _no_effect("no task ever ends", unless=False)
    exact = 1 if experiment.workload.estimates == "exact" else tasks().exact()
    if exact <= 0.5:
        return None
    whose = "every task" if exact == 1 else "most tasks"
    return (
        f"sees the true duration of {whose}, which no real scheduler knows, so its gain is a best "
        "case; a real one has only estimate_s"
    )


def _no_effect(why: str, *, unless: bool) -> str | None:
    return None if unless else f"has no effect: {why}"


def _describe_tasks(spec: TrialSpec, builder: InputBuilder) -> _Tasks:
    workload = spec.experiment.workload
    if workload.mix:
        kinds = mix_shapes(workload.mix).table
        seen = [each.weight for each in workload.mix if each.estimate_s in (None, each.duration_s)]
        share = sum(seen) / sum(each.weight for each in workload.mix)
        return _facts(kinds, lambda: share)
    if workload.estimates == "exact":  # which would drop those that they come with
        given = workload.model_copy(update={"estimates": "given"})
        experiment = spec.experiment.model_copy(update={"workload": given})
        spec = replace(spec, point=replace(spec.point, experiment=experiment))

    @cache
    def exact() -> float:
        drawn = builder.build(spec).tasks
        unlike: int = pc.sum(pc.not_equal(drawn["estimate_us"], drawn["duration_us"])).as_py() or 0
        return 1 - unlike / max(len(drawn), 1)

    # Another seed may draw other rows of the file.
    samples = workload.arrivals != "replay" and not workload.profile
    return _facts((samples and builder.profile(spec)) or builder.build(spec).tasks, exact)


def _facts(tasks: pa.Table, exact: Callable[[], float]) -> _Tasks:
    gpus = pc.unique(tasks["gpu_milli"]).to_pylist()
    return _Tasks(
        priorities=len(pc.unique(tasks["priority"])),
        queues={name or DEFAULT_QUEUE for name in pc.unique(tasks["queue"]).to_pylist()},
        exact=exact,
        ask_for_gpus=any(gpus),
        share_gpus=any(amount % MILLI for amount in gpus),
    )


def _where(specs: list[TrialSpec]) -> str:
    names = [
        ", ".join(filter(None, [point.scenario, *(f"{k} = {v}" for k, v in point.values.items())]))
        for point in (spec.point for spec in specs[:_MAX_NAMED])
    ]
    more = f" and {len(specs) - _MAX_NAMED:,} more" * (len(specs) > _MAX_NAMED)
    return f"In {'; '.join(names)}{more}: "
