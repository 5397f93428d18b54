"""Finding bad input before any trial runs."""

from collections.abc import Sequence
from pathlib import Path

from schedlab_core import unit_costs
from schedlab_core.admission.check import Footprint, Known, Limits, admit
from schedlab_core.engine.fault_stream import fault_stream
from schedlab_core.engine.opening import describe_trial
from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, TrialSpec
from schedlab_core.memory import MemoryLimit, local_limit
from schedlab_core.plugins.loading import load_plugins

_MUST_AGREE = {
    "queues": True,
    "faults": {"events"},
    "cluster": {"file", "links"},
    "workload": {"file"},
    "model": {"gpus"},
}
"""The keys that can be right alone, and wrong for the nodes and tasks that are drawn."""


def check_run(plan: Plan, builder: InputBuilder, plugins: Sequence[Path]) -> Footprint:
    """Returns the most that any trial has of each thing."""
    load_plugins(plugins)
    largest = check_size(plan, builder, local_limit())
    distinct: dict[tuple[str, str], TrialSpec] = {}
    for spec in plan.first_trials:
        keys = spec.experiment.model_dump_json(include=_MUST_AGREE)  # type: ignore[arg-type]
        distinct.setdefault((spec.point.scenario, keys), spec)
    # The first goes last, so that its draw is still there when it runs.
    for spec in reversed(distinct.values()):
        check_opening(spec, builder)
    return largest


def check_size(
    plan: Plan, builder: InputBuilder, limit: MemoryLimit, known: Known | None = None
) -> Footprint:
    """The part of that which draws no trial. The plugins must be loaded."""
    plan.check_policies()
    footprints = admit(plan, builder, Limits(limit), known)
    rows = sum(
        point.experiment.trial_count * (1 + footprint.queues)
        for point, footprint in zip(plan.points, footprints, strict=True)
    )
    limit.check(
        plan.memory + rows * unit_costs.SUMMARY_ROW,
        f"{plan.points[0].draft.place(('seeds',))}: the {rows:,} rows that sum up "
        f"{len(plan):,} trials and their queues",
        "split the run",
    )
    return Footprint(*map(max, zip(*footprints, strict=True)))


def check_opening(spec: TrialSpec, builder: InputBuilder) -> None:
    """Draw the trial, and check that its settings suit its nodes and tasks."""
    inputs = builder.build(spec)
    try:
        opening, _ = describe_trial(inputs, inputs.tasks)
        if inputs.settings.faults:
            next(fault_stream(inputs.settings.faults, opening, start=0), None)
    except InputError as error:
        key = str(error).partition(": ")[0]
        raise InputError(f"{spec.point.draft.place(tuple(key.split('.')))}: {error}") from None
