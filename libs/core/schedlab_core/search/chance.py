"""Where chance enters an experiment."""

from schedlab_core.experiment.experiment import Experiment
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS


def seeds_change_nothing(experiment: Experiment) -> bool:
    """A plugin may draw random numbers, and `slurm` shifts its timers."""
    cluster, workload = experiment.cluster, experiment.workload
    draws = (
        cluster.sample or cluster.edge or cluster.shuffle,
        workload.arrivals != "replay" or workload.jitter_s,
        experiment.faults or experiment.has_slurm or experiment.model.decision_time_scale,
        any(each.name not in BUILT_IN or each.name == "random" for each in experiment.policies),
        any(
            each.name not in BUILT_IN_SCHEDULERS
            or experiment.scheduling_under(each).order_name not in BUILT_IN_ORDERS
            for each in experiment.schedulers
        ),
    )
    return not any(draws)


def loses_tasks_by_chance(experiment: Experiment) -> bool:
    """Whether a change of pace alone can leave a few more tasks undone."""
    return bool(
        experiment.faults
        or experiment.has_slurm
        or experiment.model.max_time_s
        or experiment.scheduling.when_full == "reject"
    )
