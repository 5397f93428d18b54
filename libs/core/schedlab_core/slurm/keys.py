"""The settings that are modelled: their names, their other names, and how each is read."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NamedTuple

from schedlab_core.slurm import unmodelled, values
from schedlab_core.slurm.values import count, names, seconds, time, time_limit, tres, yes


class Key(NamedTuple):
    name: str
    read: Callable[[str], Any]
    aliases: str = ""
    words: str = ""
    """For a choice or a list of flags: those that are modelled, or that change nothing."""


def plain(name: str) -> str:
    """One spelling of a setting's name: sacctmgr's header for DefaultQOS is `Def QOS`."""
    return "".join(name.lower().split())


def word(text: str) -> str:
    """One spelling of a flag or a plugin: `sched/backfill` is `backfill`."""
    return text.lower().rpartition("/")[2]


def nearest(name: str, known: list[str], cutoff: float = 0.6) -> str | None:
    spellings = {each.lower(): each for each in known}
    found = get_close_matches(name.lower()[:100], spellings, n=1, cutoff=cutoff)
    return spellings[found[0]] if found else None


class Keys:
    """The settings of one kind of thing, such as a partition or a QOS."""

    def __init__(self, others: unmodelled.Others, *keys: Key) -> None:
        self.others, self.all = others, keys
        self.names = [name for key in keys for name in (key.name, *key.aliases.split())]
        self._by_name = {
            plain(name): key for key in keys for name in (key.name, *key.aliases.split())
        }

    def get(self, name: str) -> Key | None:
        return self._by_name.get(plain(name))

    def knows(self, name: str) -> bool:
        return plain(name) in self._by_name or self.others.knows(plain(name))


_MODES = "OFF CANCEL REQUEUE SUSPEND"
WEIGHTS = {
    "PriorityWeightAge": "weight_age",
    "PriorityWeightAssoc": "weight_assoc",
    "PriorityWeightFairshare": "weight_fairshare",
    "PriorityWeightJobSize": "weight_job_size",
    "PriorityWeightPartition": "weight_partition",
    "PriorityWeightQOS": "weight_qos",
}

CONFIG = Keys(
    unmodelled.CONFIG,
    Key("AccountingStorageEnforce", names, words="associations limits qos safe all wckeys "
        "nojobs nosteps"),
    Key("ClusterName", values.name),
    Key("FairShareDampeningFactor", values.positive),
    Key("KillWait", count),
    Key("MessageTimeout", count),
    Key("PreemptExemptTime", time),
    Key("PreemptMode", names, words=_MODES),
    Key("PreemptParameters", names),
    Key("PreemptType", names, words="preempt/none preempt/qos preempt/partition_prio"),
    Key("PriorityCalcPeriod", values.period),
    Key("PriorityDecayHalfLife", time),
    Key("PriorityFavorSmall", yes),
    Key("PriorityFlags", names, words="ACCRUE_ALWAYS DEPTH_OBLIVIOUS FAIR_TREE NO_FAIR_TREE "
        "MAX_TRES NO_NORMAL_ALL NO_NORMAL_ASSOC NO_NORMAL_PART NO_NORMAL_QOS NO_NORMAL_TRES "
        "SMALL_RELATIVE_TO_TIME"),
    Key("PriorityMaxAge", time),
    Key("PriorityType", names, words="priority/basic priority/multifactor"),
    *(Key(name, count) for name in WEIGHTS),
    Key("PriorityWeightTRES", values.weights),
    Key("SchedulerParameters", names),
    Key("SchedulerType", names, words="sched/backfill sched/builtin"),
    Key("SelectType", names, words="select/cons_tres select/cons_res select/linear"),
    Key("SelectTypeParameters", names, words="CR_CPU CR_CPU_Memory CR_Core CR_Core_Memory "
        "CR_LLN CR_CORE_DEFAULT_DIST_BLOCK"),
)  # fmt: skip

PARAMETERS = Keys(
    unmodelled.PARAMETERS,
    Key("assoc_limit_stop", yes),
    Key("defer", yes),
    Key("bf_interval", values.interval),
    Key("sched_interval", values.interval),
    Key("bf_window", values.period),
    Key("bf_resolution", values.positive),
    Key("bf_max_job_test", values.positive),
    Key("batch_sched_delay", seconds),
    Key("bf_min_age_reserve", seconds),
    Key("requeue_delay", seconds),
    *(Key(f"bf_max_job_{of}", count) for of in ("user", "user_part", "part", "assoc", "start")),
    Key("bf_max_job_array_resv", count),
    Key("bf_min_prio_reserve", count),
    Key("bf_job_part_count_reserve", count),
    Key("default_queue_depth", count),
    Key("partition_job_depth", count),
    Key("sched_max_job_start", count),
    Key("preempt_reorder_count", count, "reorder_count"),
    Key("preempt_strict_order", yes, "strict_order"),
    Key("preempt_youngest_first", yes, "youngest_first"),
)
"""Those of SchedulerParameters and PreemptParameters."""

PARTITION = Keys(
    unmodelled.PARTITION,
    Key("PartitionName", str),
    Key("Nodes", values.hosts),
    Key("Default", yes),
    Key("PriorityTier", count),
    Key("PriorityJobFactor", count),
    Key("Priority", count),  # both of those
    Key("QOS", values.name),
    Key("MaxTime", time_limit),
    Key("DefaultTime", time_limit),
    Key("MinNodes", count),
    Key("MaxNodes", count),
    Key("OverSubscribe", names, "Shared", words="NO EXCLUSIVE"),
    Key("Exclusive", names, words="NO NODE"),
    Key("LLN", yes),
    Key("TRESBillingWeights", values.weights),
    Key("PreemptMode", names, words=_MODES),
    Key("GraceTime", seconds),
    *(Key(name, names) for name in ("AllowAccounts", "DenyAccounts", "AllowQos", "DenyQos")),
)

LIMITS = (
    Key("GrpTRES", tres),
    Key("GrpTRESRunMins", tres, "GrpTRESRunMin"),
    Key("GrpJobs", count),
    Key("MaxTRES", tres, "MaxTRESPerJob MaxTRESPJ"),
    Key("MaxTRESPerNode", tres, "MaxTRESPN"),
    Key("MaxWall", time_limit, "MaxWallDurationPerJob"),
)
QOS_LIMITS = (
    *LIMITS,
    Key("MaxTRESPerUser", tres, "MaxTRESPU"),
    Key("MaxTRESPerAccount", tres, "MaxTRESPA MaxTRESPerAcct"),
    Key("MaxJobsPerUser", count, "MaxJobsPU MaxJobs"),
    Key("MaxJobsPerAccount", count, "MaxJobsPA MaxJobsPerAcct"),
)
ASSOCIATION_LIMITS = (*LIMITS, Key("MaxJobs", count))
ONE_TRES = {
    plain(alias): (key, of)
    for aliases, key, of in (
        ("GrpCPUs", "GrpTRES", "cpu"),
        ("GrpMem GrpMemory", "GrpTRES", "mem"),
        ("GrpNodes", "GrpTRES", "node"),
        ("GrpCPURunMins", "GrpTRESRunMins", "cpu"),
        ("MaxCPUs MaxCPUsPerJob", "MaxTRES", "cpu"),
        ("MaxNodes MaxNodesPerJob", "MaxTRES", "node"),
        ("MaxCPUsPerUser MaxCPUsPU", "MaxTRESPerUser", "cpu"),
        ("MaxNodesPerUser MaxNodesPU", "MaxTRESPerUser", "node"),
    )
    for alias in aliases.split()
}
"""sacctmgr's short names for one entry of a list of TRES."""

QOS = Keys(
    unmodelled.QOS,
    Key("Name", str, "QOS"),
    Key("Priority", count),
    Key("UsageFactor", values.number),
    Key("Flags", names, words="OverPartQOS PartitionTimeLimit NoReserve DenyOnLimit NoDecay "
        "UsageFactorSafe PartitionQOS"),
    Key("Preempt", names),
    Key("PreemptMode", names, words=f"cluster {_MODES}"),
    Key("PreemptExemptTime", time),
    Key("GraceTime", seconds),
    *QOS_LIMITS,
)  # fmt: skip

_WHOSE = (Key("Cluster", str), Key("Account", str, "Acct"), Key("User", str), Key("Partition", str))
ASSOCIATION = Keys(
    unmodelled.ASSOCIATION,
    *_WHOSE,
    Key("Parent", values.name, "ParentName ParName"),
    Key("Fairshare", values.shares, "Share Shares"),
    Key("Priority", count),
    Key("DefaultQOS", values.name, "DefQOS"),
    Key("QOS", names, "QosLevel"),
    *ASSOCIATION_LIMITS,
)

SHARE = Keys(
    unmodelled.SHARE, *_WHOSE, Key("RawShares", values.shares), Key("RawUsage", values.usage)
)

RESERVATION = Keys(
    unmodelled.RESERVATION,
    Key("ReservationName", str),
    Key("StartTime", values.date),
    Key("EndTime", values.date),
    Key("Duration", time),
    Key("Nodes", values.hosts),
    Key("PartitionName", values.name),
    Key("Flags", names, words="MAINT SPEC_NODES ALL_NODES PART_NODES IGNORE_JOBS OVERLAP STATIC "
        "STATIC_ALLOC FLEX HOURLY DAILY WEEKDAY WEEKEND WEEKLY USER_DELETE"),
)  # fmt: skip
