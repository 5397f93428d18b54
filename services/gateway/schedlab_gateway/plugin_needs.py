"""What an experiment needs of plugins, and whether replicas host that.

What is built in needs no replica yet. Anything else must be hosted at submission, or a misspelling
would wait for a replica.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from schedlab_common.protocol.need import Need
from schedlab_common.protocol.replicas import Replica
from schedlab_core.errors import InputError
from schedlab_core.experiment.plan import Plan
from schedlab_core.plugins.policies import check_params
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS, features_of
from schedlab_core.settings.trial import SchedulerChoice


class PluginNeeds(NamedTuple):
    names: set[str]
    """Of the policies and queue orders that are not built in."""
    pairs: set[Need]
    """Each scheduler that is not built in, with each of its policies."""

    def are_met_by(self, replicas: Collection[Replica]) -> bool:
        return self.names <= _hosted_names(replicas) and all(
            any(replica.meets(need) for replica in replicas) for need in self.pairs
        )


def plugin_needs(plan: Plan) -> PluginNeeds:
    names = ({*plan.policy_names} - {*BUILT_IN}) | ({*plan.order_names} - {*BUILT_IN_ORDERS})
    pairs = {
        Need(policy.name, scheduler.name, features_of(scheduler.name))
        for point in plan.points
        for scheduler in point.experiment.schedulers
        if scheduler.name not in BUILT_IN_SCHEDULERS
        for policy in point.experiment.policies
    }
    return PluginNeeds(names, pairs)


def check_hosting(plan: Plan, replicas: Collection[Replica]) -> None:
    """The parameters of a hosted policy or order are its replica's to check."""
    names = _hosted_names(replicas)
    schedulers = {name for replica in replicas for name in replica.schedulers}
    schedulers -= {*BUILT_IN_SCHEDULERS}
    try:
        plan.check_policies(names, schedulers)
    except InputError as error:
        for kind, named, built_in, hosted in (
            ("scheduler", plan.scheduler_names, BUILT_IN_SCHEDULERS, schedulers),
            ("policy", plan.policy_names, BUILT_IN, names),
        ):
            if {*named} - hosted - {*built_in}:
                known = f"these are: {', '.join(sorted(hosted))}" if hosted else "none is"
                raise InputError(
                    f"{error} (a plugin's {kind} must be served by a scheduler replica; {known})"
                ) from None
        raise
    for point in plan.points:
        for index, scheduler in enumerate(point.experiment.schedulers):
            if scheduler.name in schedulers:
                with point.draft.blaming("schedulers", index):
                    for policy in point.experiment.policies:
                        _check_pair(scheduler, policy.name, replicas)


def _hosted_names(replicas: Iterable[Replica]) -> set[str]:
    return {name for each in replicas for name in (*each.policies, *each.orders)} - {*BUILT_IN}


def _check_pair(scheduler: SchedulerChoice, policy: str, replicas: Iterable[Replica]) -> None:
    need = Need(policy, scheduler.name, features_of(scheduler.name))
    hosts = [replica for replica in replicas if need.scheduler in replica.schedulers]
    fit = [replica.schedulers[need.scheduler] for replica in hosts if replica.meets(need)]
    if not fit:
        if granted := [replica.features for replica in hosts if policy in replica.policies]:
            lacking = min((need.features - each for each in granted), key=len)
            raise InputError(f"no replica of {need.name} grants {', '.join(sorted(lacking))}")
        policies = sorted({name for replica in hosts for name in replica.policies})
        raise InputError(
            f"no one replica hosts {need.name}; choose among {', '.join(policies)}, or start one "
            f"that has both ({need.command})"
        )
    for info in fit[1:]:  # replicas may have different versions of the plugin
        with suppress(InputError):
            return check_params(info, scheduler.params, None)
    check_params(fit[0], scheduler.params, None)
