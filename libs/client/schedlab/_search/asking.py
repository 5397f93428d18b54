"""From a request and its experiment to a question, with every mistake found before any trial."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from schedlab._search.request import Request
from schedlab._search.subject import Subject
from schedlab_core.analysis.visible import visible
from schedlab_core.engine.opening import describe_trial
from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.chance import (
    draws_by_itself,
    loses_tasks_by_chance,
    may_draw_in_a_plugin,
)
from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.overrides import Override
from schedlab_core.experiment.plan import Plan, TrialSpec
from schedlab_core.records import Floats
from schedlab_core.search.evidence import FEWEST_FOR_INTERVAL, STEADY, Looks
from schedlab_core.search.goal import Goal, choose_goal
from schedlab_core.search.keys import Key, resolve_keys
from schedlab_core.search.question import SLIGHT, Question, guards_for
from schedlab_core.search.sizes import sizes_of

_MOST_SEEDS, _SMALL_GRID = 40, 200
"""A small grid of several keys gets half as many, or a sweep would cost little more."""


def ask(request: Request, subject: Subject, builder: InputBuilder) -> Question:
    keys = resolve_keys(request.ranges, subject.draft)
    subject.hold_workload(keys, builder)
    spec = subject.base.plan[0]
    listed = builder.tables(spec).nodes
    sizes = sizes_of(spec.experiment.cluster, listed, keys)
    if not sizes["nodes"].any():
        raise InputError(f"{keys[0].place}: no setting in range has a node; raise the most")
    _check_ends(subject, keys, sizes["nodes"], builder)
    largest = subject.source({"largest": {key.name: key.values[-1] for key in keys}}).plan
    goal = choose_goal(request.minimize, request.maximize, keys, sizes)
    if goal.is_most:  # so that a setting further along a range is always further from the goal
        keys = [k._replace(values=k.values[::-1]) if k.name == goal.name else k for k in keys]
        sizes = sizes_of(spec.experiment.cluster, listed, keys)
    if goal.name == "hourly_cost":
        subject.notes += [
            f"{visible(key.name)} adds nodes that cost nothing; give them an hourly_cost."
            for axis, key in enumerate(keys)
            if np.ptp(sizes["nodes"], axis).any() and not np.ptp(sizes[goal.name], axis).any()
        ]
    _check_queues(request, goal, largest[0], builder)
    models = [point.experiment for point in largest.points]
    cluster = models[0].cluster
    guards = guards_for(request.targets) if models[0].workload.arrivals != "fill" else []
    draws, may_draw = any(map(draws_by_itself, models)), any(map(may_draw_in_a_plugin, models))
    return Question(
        keys,
        request.targets,
        goal,
        sizes,
        _looks(models, sizes["nodes"], request.max_seeds) if draws or may_draw else STEADY,
        models=[point.model for point in largest.points],
        guards=dict.fromkeys(guards, SLIGHT),
        tolerance=SLIGHT * any(map(loses_tasks_by_chance, models)),
        may_be_steady=may_draw and not draws,
        has_exact_sizes=not (cluster.sample or cluster.edge),
        exhaustive=request.exhaustive,
    )


def has_record(subject: Subject, builder: InputBuilder) -> bool:
    spec = subject.base.plan[0]
    rows, is_replay = builder.tables(spec).tasks, spec.experiment.workload.arrivals == "replay"
    return is_replay and rows is not None and bool(pc.count(rows["recorded_wait_us"]).as_py())


def _check_ends(
    subject: Subject, keys: Sequence[Key], nodes: Floats, builder: InputBuilder
) -> None:
    """Each key at each end of its range, with the others at their most."""
    largest = subject.draft
    for key in keys:
        largest = largest.with_override(Override(key.name, key.values[-1], key.place))
    builder.size(Plan(largest)[0])
    for axis, key in enumerate(keys):
        along = nodes[tuple(slice(None) if each == axis else -1 for each in range(len(keys)))]
        least = next(value for value, count in zip(key.values, along, strict=True) if count)
        builder.size(Plan(largest.with_override(Override(key.name, least, key.place)))[0])


def _check_queues(request: Request, goal: Goal, spec: TrialSpec, builder: InputBuilder) -> None:
    places = {each.gauge.queue: f"--target {each.text}" for each in request.targets}
    if goal.gauge:
        places[goal.gauge.queue] = f"--{'maximize' if goal.is_most else 'minimize'} {goal.name}"
    if not places.keys() - {None}:
        return
    inputs = builder.build(spec)
    drawn = describe_trial(inputs, inputs.tasks)[0].queue_names
    known = dict.fromkeys([*drawn, *(each.queue for each in spec.experiment.workload.mix or ())])
    for queue, place in places.items():
        if queue is not None and queue not in known:
            mend = suggest(queue, list(filter(None, known))[:1000])
            raise InputError(f"{place}: no task is in the queue {queue!r}; {mend}")


def _looks(models: Sequence[Experiment], grid: Floats, most: int | None) -> Looks:
    least = max(len(models[0].seeds), FEWEST_FOR_INTERVAL)
    is_small = grid.ndim > 1 and grid.size < _SMALL_GRID
    most = most or max(_MOST_SEEDS // 2 if is_small else _MOST_SEEDS, 2 * least)
    return Looks(min(least, most), most)
