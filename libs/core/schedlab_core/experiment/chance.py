"""Where chance enters an experiment."""

from schedlab_core.experiment.experiment import Experiment
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS


def draws_by_itself(experiment: Experiment) -> bool:
    """Whether seeds matter, its plugins aside. `slurm` shifts its timers by the seed."""
    draws = (
        experiment.has_random_inputs,
        experiment.faults or experiment.has_slurm or experiment.model.decision_time_scale,
        any(each.name == "random" for each in experiment.policies),
    )
    return any(draws)


def may_draw_in_a_plugin(experiment: Experiment) -> bool:
    return any(each.name not in BUILT_IN for each in experiment.policies) or any(
        each.name not in BUILT_IN_SCHEDULERS
        or experiment.scheduling_under(each).order_name not in BUILT_IN_ORDERS
        for each in experiment.schedulers
    )


def loses_tasks_by_chance(experiment: Experiment) -> bool:
    """Whether a change of pace alone can leave a few more tasks undone."""
    return bool(
        experiment.faults
        or experiment.has_slurm
        or experiment.model.max_time_s
        or experiment.scheduling.when_full == "reject"
    )
