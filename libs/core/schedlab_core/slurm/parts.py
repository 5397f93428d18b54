"""Entries as the partitions, QOS and associations of a `Site`."""

from typing import Any

from schedlab_core.settings.slurm import Association, Partition, Qos
from schedlab_core.slurm import values
from schedlab_core.slurm.admit import allowed_accounts, allowed_qos, default_qos
from schedlab_core.slurm.config import fields, preempt_mode
from schedlab_core.slurm.entries import Entry
from schedlab_core.slurm.setup import Setup
from schedlab_core.slurm.usage import Usage

_COMMON = {"GrpJobs": "grp_jobs", "MaxWall": "max_wall_s", "Priority": "priority"}
_TRES = {
    "GrpTRES": "grp_tres",
    "GrpTRESRunMins": "grp_tres_run_mins",
    "MaxTRES": "max_tres",
    "MaxTRESPerNode": "max_tres_per_node",
    "MaxTRESPerUser": "max_tres_per_user",
    "MaxTRESPerAccount": "max_tres_per_account",
}
_QOS = {
    "UsageFactor": "usage_factor",
    "PreemptExemptTime": "preempt_exempt_s",
    "GraceTime": "grace_s",
    "MaxJobsPerUser": "max_jobs_per_user",
    "MaxJobsPerAccount": "max_jobs_per_account",
}
_PARTITION = {
    "PriorityTier": "tier",
    "PriorityJobFactor": "job_factor",
    "QOS": "qos",
    "MaxTime": "max_time_s",
    "MinNodes": "min_nodes",
    "MaxNodes": "max_nodes",
    "GraceTime": "grace_s",
}


def _limits(entry: Entry, setup: Setup) -> dict[str, Any]:
    given = {key.split()[0] for key in entry.values} & _TRES.keys()
    return fields(entry, _COMMON) | {_TRES[key]: setup.respell(entry.tres(key)) for key in given}


def partitions(setup: Setup) -> list[Partition]:
    """The site's partitions, with no nodes yet."""
    config, default = setup.config, setup.default_partition
    found = []
    for name, entry in setup.partitions.items():
        accounts, qos = allowed_accounts(entry, setup), allowed_qos(entry, setup)
        selection = entry.words("OverSubscribe") | entry.words("Exclusive")
        partition = Partition(
            name=name,
            nodes=[],
            default=name == default,
            exclusive=bool(selection & {"exclusive", "node"})
            or "linear" in config.words("SelectType"),
            least_loaded=entry.get("LLN", False)
            or "cr_lln" in config.words("SelectTypeParameters"),
            billing_weights=setup.respell(entry.get("TRESBillingWeights", {})),
            preempt_mode=preempt_mode(entry),
            accounts=None if accounts is None else sorted(accounts),
            qos_allowed=None if qos is None else sorted(qos),
            **fields(entry, _PARTITION),
        )
        found.append(partition)
    return found


def qos(setup: Setup) -> list[Qos]:
    found = []
    for name, entry in setup.qos.items():
        flags, mode = entry.words("Flags"), preempt_mode(entry)
        each = Qos(
            name=name,
            over_part_qos="overpartqos" in flags,
            partition_time_limit="partitiontimelimit" in flags,
            no_reserve="noreserve" in flags,
            preempts=[other for other in entry.get("Preempt", ()) if other in setup.qos],
            preempt_mode=None if mode == "off" else mode,  # to sacctmgr, OFF is the cluster's mode
            **fields(entry, _QOS),
            **_limits(entry, setup),
        )
        found.append(each)
    return found


def associations(setup: Setup, usage: Usage) -> list[Association]:
    inherited = setup.tree.inherited()
    places = {who: place for place, who in enumerate(inherited)}
    found = []
    for who, entry in inherited.items():
        parent, shares = setup.tree.parent(who), entry.get("Fairshare", 1)
        association = Association(
            **who._asdict(),
            parent=None if parent is None else places[parent],
            shares=1 if parent is None else None if shares == values.PARENT else shares,
            default_qos=default_qos(entry),
            max_jobs=entry.get("MaxJobs"),
            usage=usage.get(who, 0),
            **_limits(entry, setup),
        )
        found.append(association)
    return found
