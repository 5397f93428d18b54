"""What-ifs that cannot do what their writer expects, given the other settings."""

from schedlab_core.settings.slurm import Site
from schedlab_core.slurm import keys, values
from schedlab_core.slurm.jobs import Names
from schedlab_core.slurm.what_ifs import CLUSTER, Change

_FAIR_SHARE = ("PriorityDecayHalfLife", "FairShareDampeningFactor", "Fairshare", "UsageFactor")
_WEIGHT_OF = {
    **dict.fromkeys(_FAIR_SHARE, "PriorityWeightFairshare"),
    "PriorityMaxAge": "PriorityWeightAge",
    "PriorityFavorSmall": "PriorityWeightJobSize",
    "PriorityJobFactor": "PriorityWeightPartition",
}
_PRIORITY_WEIGHT = {
    "qos": "PriorityWeightQOS",
    "account": "PriorityWeightAssoc",
    "user": "PriorityWeightAssoc",
}
_FOR_PREEMPTION = ("GraceTime", "KillWait", "MessageTimeout", "requeue_delay")


def remark_on(change: Change, site: Site, jobs: list[Names]) -> str | None:
    if why := _why_idle(change, site) or _why_unused(change, site, jobs):
        return f"has no effect: {why}"
    is_time = change.key.read in (values.time, values.time_limit)
    if is_time and change.text.isdecimal() and (minutes := int(change.text)) >= 3600:
        # Some programs turn 12:00:00 into 43200 when they rewrite YAML.
        return f"is {minutes / 1440:,.3g} days, since a bare number is minutes"
    return None


def _why_idle(change: Change, site: Site) -> str | None:
    name, priority, preemption = change.key.name, site.priority, site.preemption
    if name == "DefaultTime":
        return "each job keeps the time limit that it came with; change MaxTime"
    weight = _PRIORITY_WEIGHT.get(change.kind) if name == "Priority" else _WEIGHT_OF.get(name)
    if name == "TRESBillingWeights" and "'billing'" not in repr((site.qos, site.associations)):
        weight = "PriorityWeightFairshare"
    if name == "Priority" and change.kind == "qos" and preemption.by == "qos":
        weight = None  # it also chooses whom to preempt
    is_priority = change.kind == CLUSTER and name.startswith("Priority") and name != "PriorityType"
    if (weight or is_priority) and not priority.multifactor:
        return "it needs PriorityType priority/multifactor, with a weight above 0"
    if weight and not getattr(priority, keys.WEIGHTS[weight]):
        return f"{weight} is 0"
    weights = [priority.weight_tres, *(getattr(priority, each) for each in keys.WEIGHTS.values())]
    if name == "PriorityType" and priority.multifactor and not any(weights):
        return "every PriorityWeight is 0"
    if name == "FairShareDampeningFactor" and priority.algorithm == "fair_tree":
        return "Fair Tree does not use it"
    if name == "PriorityWeightQOS" and len({each.priority for each in site.qos}) == 1:
        return "every QOS has the same Priority"
    if name == "PriorityWeightPartition" and len({p.job_factor for p in site.partitions}) == 1:
        return "every partition has the same PriorityJobFactor"
    if name == "PriorityWeightAssoc" and len({each.priority for each in site.associations}) == 1:
        return "every association has the same Priority"
    if name.startswith("bf_") and name != "bf_interval" and not site.passes.backfill:
        return "there is no backfill; set SchedulerType to sched/backfill"
    if name == "bf_interval" and change.value != -1 and not site.passes.backfill:
        return "there is no backfill; set SchedulerType to sched/backfill"
    return _why_no_preemption(change, site)


def _why_no_preemption(change: Change, site: Site) -> str | None:
    name, preemption = change.key.name, site.preemption
    if not name.lower().startswith("preempt") and name not in _FOR_PREEMPTION:
        return None
    if name == "PreemptType" and preemption.by == "none":
        return None
    if change.kind == "qos" and name != "PreemptExemptTime" and preemption.by != "qos":
        return "PreemptType is not preempt/qos"
    if preemption.by == "none":
        return "PreemptType is preempt/none"
    if preemption.by == "qos" and not any(each.preempts for each in site.qos):
        return "no QOS has another under Preempt"
    if preemption.by == "partition" and len({each.tier for each in site.partitions}) == 1:
        return "every partition has the same PriorityTier"
    modes = {
        each.preempt_mode for each in (site.qos if preemption.by == "qos" else site.partitions)
    }
    if name != "PreemptMode" and modes | {preemption.mode} <= {None, "off"}:
        return "PreemptMode is OFF"
    return None


def _why_unused(change: Change, site: Site, jobs: list[Names]) -> str | None:
    """Why a changed limit touches no job. Priorities and shares count even when unused."""
    if not change.key.name.startswith(("Grp", "Max", "Min")):
        return None
    used: set[str]
    if change.kind == "partition":
        default = [each.name for each in site.partitions if each.default]
        used = {name for job in jobs for name in job.partitions or default}
    elif change.kind == "qos":
        used = {job.qos for job in jobs} | {each.qos for each in site.partitions}
        if not all(job.qos for job in jobs):
            used |= {each.default_qos for each in site.associations}
    elif change.kind == "user":
        used = {job.user for job in jobs}
    elif change.kind == "account":
        used = {job.account or "default" for job in jobs}
        for each in reversed(site.associations):
            if each.account in used and each.parent is not None:
                used.add(site.associations[each.parent].account)
    else:
        return None
    return (
        None if change.name.lower() in map(str.lower, used) else f"no job uses this {change.kind}"
    )
