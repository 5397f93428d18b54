"""Every scheduler by name: those built in, and those that plugins add."""

import pkgutil
from typing import TYPE_CHECKING

from schedlab_core.errors import InputError, suggest
from schedlab_core.plugins.plugin import SCHEDULERS
from schedlab_core.plugins.policies import PolicyInfo, check_params
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.protocol import features
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.settings.trial import BASIC, SchedulerChoice, Scheduling

if TYPE_CHECKING:
    from schedlab_core.scheduling.scheduler import Scheduler

# Name: its file and class.
_CLASSES = {
    BASIC: "basic.scheduler:Basic",
}
BUILT_IN_SCHEDULERS = tuple(_CLASSES)
_OF_A_PLUGIN = frozenset({features.TIMERS, features.SUSPENSION, features.RESIZING})


def make_scheduler(opening: Opening) -> "Scheduler":
    check_scheduler(SchedulerChoice(name=opening.scheduler, params=opening.scheduler_params))
    return scheduler_class(opening.scheduler)(opening)


def scheduler_class(name: str) -> "type[Scheduler]":
    """That of plugins, for any name that is not built in."""
    where = _CLASSES.get(name, "python.scheduler:PythonScheduler")
    kind: type[Scheduler] = pkgutil.resolve_name(f"{__package__}.{where}")
    return kind


def scheduler_names() -> list[str]:
    return [*BUILT_IN_SCHEDULERS, *SCHEDULERS]


def describe_scheduler(name: str) -> PolicyInfo:
    if name in _CLASSES:
        kind = scheduler_class(name)
        summary = (kind.__doc__ or "").partition("\n")[0]
        return PolicyInfo(name, summary, kind.params().model_dump())
    if plugin := SCHEDULERS.get(name):
        return PolicyInfo(name, plugin.summary, plugin.params)
    raise InputError(
        f"there is no scheduler {name!r}; {suggest(name, scheduler_names())} "
        "(a scheduler of your own needs --plugin FILE)"
    )


def check_scheduler(choice: SchedulerChoice) -> None:
    info = describe_scheduler(choice.name)
    model = scheduler_class(choice.name).params if choice.name in _CLASSES else None
    check_params(info, choice.params, model)


def features_of(name: str) -> frozenset[str]:
    """What a trial of that scheduler needs. A plugin may use every feature."""
    if name == BASIC:
        return frozenset()
    own = scheduler_class(name).features if name in _CLASSES else _OF_A_PLUGIN
    return own | {features.SCHEDULERS}


def trial_features(scheduler: str, scheduling: Scheduling) -> frozenset[str]:
    """What a trial needs: its scheduler's features, and one for the parameters of its order."""
    return features_of(scheduler) | ({features.ORDER_PARAMS} if scheduling.order_params else set())


def uses_plugin(scheduler: str, scheduling: Scheduling, policy: str) -> bool:
    """Whether a trial runs code that is not ours, which may read any column of a task."""
    is_ours = scheduler in _CLASSES and scheduling.order_name in BUILT_IN_ORDERS
    return not (is_ours and policy in BUILT_IN)
