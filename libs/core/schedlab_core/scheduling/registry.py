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

# Name: its file, and there a subclass of Scheduler, or what `@schedlab.scheduler` would take.
_BUILT_IN = {
    BASIC: "basic.scheduler:Basic",
    SLURM: "slurm.scheduler:Slurm",
}
BUILT_IN_SCHEDULERS = tuple(_BUILT_IN)
_PYTHON_FEATURES = frozenset({features.TIMERS, features.SUSPENSION, features.RESIZING})


def make_scheduler(opening: Opening) -> "Scheduler":
    check_scheduler(SchedulerChoice(name=opening.scheduler, params=opening.scheduler_params))
    if kind := _compiled(opening.scheduler):
        return kind(opening)
    from schedlab_core.scheduling.python.scheduler import PythonScheduler

    return PythonScheduler(opening, _in_python(opening.scheduler))


def scheduler_entries(name: str) -> "tuple[Entry[Any], ...]":
    if kind := _compiled(name):
        return kind.entries
    from schedlab_core.scheduling.python.scheduler import PythonScheduler

    return PythonScheduler.entries


def scheduler_names() -> list[str]:
    return [*BUILT_IN_SCHEDULERS, *SCHEDULERS]


def describe_scheduler(name: str) -> PolicyInfo:
    if kind := _compiled(name):
        summary = (kind.__doc__ or "").partition("\n")[0]
        return PolicyInfo(name, summary, kind.params().model_dump())
    plugin = _in_python(name)
    return PolicyInfo(name, plugin.summary, plugin.params)


def check_scheduler(choice: SchedulerChoice) -> None:
    kind = _compiled(choice.name)
    check_params(describe_scheduler(choice.name), choice.params, kind.params if kind else None)


def features_of(name: str) -> frozenset[str]:
    """What a trial of that scheduler needs. One that is not compiled may use every feature."""
    if name == BASIC:
        return frozenset()
    kind = _compiled(name)
    return (kind.features if kind else _PYTHON_FEATURES) | {features.SCHEDULERS}


def trial_features(scheduler: str, scheduling: Scheduling) -> frozenset[str]:
    """What a trial needs: its scheduler's features, and one for the parameters of its order."""
    return features_of(scheduler) | ({features.ORDER_PARAMS} if scheduling.order_params else set())


def reads_task_columns(scheduler: str, scheduling: Scheduling, policy: str) -> bool:
    """Whether a trial may read any column of a task: `basic` and the built-in policies do not."""
    is_plain = scheduler == BASIC and scheduling.order_name in BUILT_IN_ORDERS
    return not (is_plain and policy in BUILT_IN)


def fills_nodes(scheduler: str, policy: str) -> bool:
    """Whether the workers of a task without GPUs always fill a node before they take another."""
    is_placed_by_policy = (kind := _compiled(scheduler)) is not None and not kind.chooses_nodes
    return is_placed_by_policy and policy in BUILT_IN and built_in(policy).fills


def _compiled(name: str) -> "type[Scheduler] | None":
    """The scheduler's class, if it is a built-in one that reads the view itself."""
    if name not in _BUILT_IN:
        return None
    from schedlab_core.scheduling.scheduler import Scheduler

    target = pkgutil.resolve_name(f"{__package__}.{_BUILT_IN[name]}")
    return target if isinstance(target, type) and issubclass(target, Scheduler) else None


def _in_python(name: str) -> Plugin:
    if name in _BUILT_IN:
        return Plugin(name, pkgutil.resolve_name(f"{__package__}.{_BUILT_IN[name]}"), leading=1)
    if name not in SCHEDULERS:
        raise InputError(
            f"there is no scheduler {name!r}; {suggest(name, scheduler_names())} "
            "(a scheduler of your own needs --plugin FILE)"
        )
    return SCHEDULERS[name]
