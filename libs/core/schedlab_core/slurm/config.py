"""The cluster's own settings, as the parts of a `Site`."""

from collections.abc import Callable
from typing import Any, Literal, cast

from schedlab_core.settings.slurm import Passes, Preemption, PreemptMode, Priority, Tres
from schedlab_core.slurm import keys
from schedlab_core.slurm.entries import Entry, read_parameters
from schedlab_core.slurm.scontrol import PARAMETER_LISTS

_KILL_WAIT_S, _MESSAGE_TIMEOUT_S = 30, 10
_PRIORITY = {
    **keys.WEIGHTS,
    "PriorityMaxAge": "max_age_s",
    "PriorityDecayHalfLife": "half_life_s",
    "PriorityCalcPeriod": "calc_period_s",
    "FairShareDampeningFactor": "dampening",
    "PriorityFavorSmall": "favor_small",
}
_PREEMPTION = {
    "preempt_youngest_first": "youngest_first",
    "preempt_strict_order": "strict_order",
    "preempt_reorder_count": "reorder_count",
    "requeue_delay": "requeue_delay_s",
}
_NORMALIZED: tuple[Literal["assoc", "part", "qos", "tres"], ...] = ("assoc", "part", "qos", "tres")


def fields(entry: Entry, names: dict[str, str]) -> dict[str, Any]:
    """The values that it has, under a model's names for them."""
    return {field: entry.get(name) for name, field in names.items() if name in entry.values}


def parameters_of(config: Entry) -> Entry:
    return read_parameters(tuple(item for key in PARAMETER_LISTS for item in config.get(key, ())))


def enforces_limits(config: Entry) -> bool:
    return bool(config.words("AccountingStorageEnforce") & {"limits", "safe", "all"})


def schedules_memory(config: Entry) -> bool:
    consumed = config.words("SelectTypeParameters")
    return not consumed & {"cr_cpu", "cr_core", "cr_socket"}


def preempt_mode(entry: Entry) -> PreemptMode | None:
    modes = entry.words("PreemptMode") & {"off", "requeue", "cancel", "suspend"}
    return cast(PreemptMode, max(modes)) if modes else None


def priority(config: Entry, respell: Callable[[Tres], Tres]) -> Priority:
    flags, kind = config.words("PriorityFlags"), config.words("PriorityType")
    # Slurm's default is multifactor since 23.11, and with no weights that is as good as basic.
    has_weights = any(config.get(name) for name in (*keys.WEIGHTS, "PriorityWeightTRES"))
    classic: Literal["classic", "fair_tree"] = "classic" if "no_fair_tree" in flags else "fair_tree"
    return Priority(
        multifactor="basic" not in kind if kind else has_weights,
        algorithm="depth_oblivious" if "depth_oblivious" in flags else classic,
        weight_tres=respell(config.get("PriorityWeightTRES", {})),
        small_relative_to_time="small_relative_to_time" in flags,
        accrue_always="accrue_always" in flags,
        max_tres="max_tres" in flags,
        not_normalized=[of for of in _NORMALIZED if flags & {f"no_normal_{of}", "no_normal_all"}],
        **fields(config, _PRIORITY),
    )


def passes(config: Entry, parameters: Entry) -> Passes:
    given = fields(parameters, {name: name for name in Passes.model_fields})
    given |= fields(parameters, {"bf_window": "bf_window_s"})
    backfill = "builtin" not in config.words("SchedulerType")
    if given.get("bf_interval") == -1:
        backfill = False
        del given["bf_interval"]
    if given.get("sched_interval") == -1:
        given["sched_interval"] = None
    return Passes(backfill=backfill, **given)


def preemption(config: Entry, parameters: Entry) -> Preemption:
    kind = config.words("PreemptType")
    return Preemption(
        by="qos" if "qos" in kind else "partition" if "partition_prio" in kind else "none",
        mode=preempt_mode(config) or "off",
        exempt_s=config.get("PreemptExemptTime", 0),
        pause_s=config.get("KillWait", _KILL_WAIT_S)
        + config.get("MessageTimeout", _MESSAGE_TIMEOUT_S),
        **fields(parameters, _PREEMPTION),
    )
