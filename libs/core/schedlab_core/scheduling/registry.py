"""Every scheduler by name: those built in, and those that plugins add."""

import pkgutil
from typing import TYPE_CHECKING, Any

from schedlab_core.errors import InputError, suggest
from schedlab_core.plugins.plugin import SCHEDULERS, Plugin
from schedlab_core.plugins.policies import PolicyInfo, check_params
from schedlab_core.policies.registry import BUILT_IN, built_in
from schedlab_core.protocol import features
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.settings.slurm import SLURM
from schedlab_core.settings.trial import BASIC, SchedulerChoice, Scheduling

if TYPE_CHECKING:
    from schedlab_core.compiled import Entry
    from schedlab_core.scheduling.scheduler import Scheduler

# Name: its file, and there a subclass of Scheduler.
_BUILT_IN = {
    BASIC: "basic.scheduler:Basic",
    SLURM: "slurm.scheduler:Slurm",
    "gavel": "training.gavel:Gavel",
    "srtf": "training.srtf:Srtf",
    "tiresias": "training.tiresias:Tiresias",
    "optimus": "training.optimus:Optimus",
    "soonest": "training.soonest:Soonest",
}
BUILT_IN_SCHEDULERS = tuple(_BUILT_IN)


def make_scheduler(opening: Opening) -> "Scheduler":
    check_scheduler(SchedulerChoice(name=opening.scheduler, params=opening.scheduler_params))
    if opening.scheduler in _BUILT_IN:
        return _kind(opening.scheduler)(opening)
    from schedlab_core.scheduling.python.plugin import PluginScheduler

    return PluginScheduler(opening, _plugin(opening.scheduler))


def scheduler_entries(name: str) -> "tuple[Entry[Any], ...]":
    return _kind(name).entries


def scheduler_names() -> list[str]:
    return [*BUILT_IN_SCHEDULERS, *SCHEDULERS]


def describe_scheduler(name: str) -> PolicyInfo:
    if name in _BUILT_IN:
        summary = (_kind(name).__doc__ or "").partition("\n")[0]
        return PolicyInfo(name, summary, _kind(name).params().model_dump())
    plugin = _plugin(name)
    return PolicyInfo(name, plugin.summary, plugin.params)


def check_scheduler(choice: SchedulerChoice) -> None:
    model = _kind(choice.name).params if choice.name in _BUILT_IN else None
    check_params(describe_scheduler(choice.name), choice.params, model)


def features_of(name: str) -> frozenset[str]:
    """What a trial of that scheduler needs."""
    return frozenset() if name == BASIC else _kind(name).features | {features.SCHEDULERS}


def trial_features(scheduler: str, scheduling: Scheduling) -> frozenset[str]:
    """What a trial needs: its scheduler's features, and one for the parameters of its order."""
    return features_of(scheduler) | ({features.ORDER_PARAMS} if scheduling.order_params else set())


def reads_task_columns(scheduler: str, scheduling: Scheduling, policy: str) -> bool:
    """Whether a trial may read any column of a task: `basic` and the built-in policies do not."""
    is_plain = scheduler == BASIC and scheduling.order_name in BUILT_IN_ORDERS
    return not (is_plain and policy in BUILT_IN)


def fills_nodes(scheduler: str, policy: str) -> bool:
    """Whether the workers of a task without GPUs always fill a node before they take another."""
    return not _kind(scheduler).chooses_nodes and policy in BUILT_IN and built_in(policy).fills


def _kind(name: str) -> "type[Scheduler]":
    place = _BUILT_IN.get(name, "python.plugin:PluginScheduler")
    kind: type[Scheduler] = pkgutil.resolve_name(f"{__package__}.{place}")
    return kind


def _plugin(name: str) -> Plugin:
    if name not in SCHEDULERS:
        raise InputError(
            f"there is no scheduler {name!r}; {suggest(name, scheduler_names())} "
            "(a scheduler of your own needs --plugin FILE)"
        )
    return SCHEDULERS[name]
