"""What a reader must know of the Slurm that a run simulates."""

from collections.abc import Iterator

from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan
from schedlab_core.settings.slurm import SLURM


def slurm_notes(plan: Plan, builder: InputBuilder) -> Iterator[str]:
    notes: dict[str, None] = {}
    not_modelled: dict[str, None] = {}
    remarks: dict[str, list[str | None]] = {}
    for point in (point for point in plan.points if point.experiment.has_slurm):
        twin = builder.twin(point)
        notes |= dict.fromkeys(twin.notes())
        not_modelled |= dict.fromkeys(twin.not_modelled)
        for change, remark in twin.remarks():
            remarks.setdefault(".".join(change.path), []).append(remark)
    is_given = any(point.experiment.slurm.model_fields_set for point in plan.points)
    if is_given and SLURM not in plan.scheduler_names:
        yield "The section slurm has no effect: only the scheduler slurm reads it."
    if not_modelled:
        listed = "; ".join(not_modelled)
        yield f"These settings of Slurm bear on scheduling, and are not modelled: {listed}."
    yield from notes
    # A what-if that some point gives an effect is there for that one, and the rest are controls.
    yield from (f"slurm.set.{path} {each[0]}." for path, each in remarks.items() if all(each))
