"""The terms on which a job may run: its association, its QOS and one of its partitions."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedlab_core.errors import TrialError
from schedlab_core.records import Records, record
from schedlab_core.settings.slurm import DEFAULT_QOS, Qos, Site
from schedlab_core.units import NEVER, to_micros

OFF, REQUEUE, CANCEL, SUSPEND_MODE = range(4)
_MODES = {"off": OFF, "requeue": REQUEUE, "cancel": CANCEL, "suspend": SUSPEND_MODE}

TERMS = record(
    "association partition qos"
    " precedence"  # goes before priority: whom its QOS can preempt, then PriorityTier
    " max_time exclusive least_loaded min_nodes max_nodes no_reserve"
    " node_cap"  # the least of MaxNodes and its limits on nodes
    " caste"  # its row and its column of `preempts`
    " victim_order preempt_mode grace exempt"
    " queued stuck_in"  # its bids in the queue; the round in which limits held back all of them
    # Its places among the counts of jobs that a backfill pass has tested.
    " by_user by_user_partition by_partition by_association",
    "usage_factor association_priority partition_priority qos_priority",
)


class Terms(NamedTuple):
    """An association, a QOS and a partition, as places in the site's lists."""

    association: int
    qos: int
    partition: int


class Directory:
    """Finds a job's terms from the names that it gives."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._associations = {
            (each.account, each.user, each.partition): index
            for index, each in enumerate(site.associations)
        }
        self._qos = {each.name: index for index, each in enumerate(site.qos)}
        self._partitions = {each.name: index for index, each in enumerate(site.partitions)}
        self._default = next((each for each in site.partitions if each.default), site.partitions[0])

    def terms(self, user: str, account: str, qos: str, partitions: str) -> list[Terms]:
        found = []
        try:
            for name in dict.fromkeys((partitions or self._default.name).split(",")):
                association = self._associations.get((account, user, name))
                if association is None:
                    association = self._associations[account, user, ""]
                named = qos or self._site.associations[association].default_qos or DEFAULT_QOS
                found.append(Terms(association, self._qos[named], self._partitions[name]))
        except KeyError as error:
            raise TrialError(f"a job names {error}, which Slurm's settings lack") from None
        return found


def qos_in_force(site: Site, terms: Terms) -> list[Qos]:
    """The job's and its partition's, with the one whose limits prevail first."""
    own, name = site.qos[terms.qos], site.partitions[terms.partition].qos
    other = [each for each in site.qos if each.name == name and each is not own]
    return [own, *other] if own.over_part_qos else [*other, own]


def refusal(site: Site, terms: Terms) -> str:
    """Slurm's reason if the partition does not admit that account or QOS, or there is no time."""
    partition = site.partitions[terms.partition]
    account = site.associations[terms.association].account
    if partition.accounts is not None and account not in partition.accounts:
        return "AccountNotAllowed"
    if partition.qos_allowed is not None and site.qos[terms.qos].name not in partition.qos_allowed:
        return "QOSNotAllowed"
    longest, reason = time_limit(site, terms)
    return "" if longest else reason


def time_limit(site: Site, terms: Terms) -> tuple[int, str]:
    """The longest that a job may ask for, and Slurm's reason for refusing more."""
    in_force = qos_in_force(site, terms)
    walls = [(each.max_wall_s, "QOSMaxWallDurationPerJobLimit") for each in in_force]
    walls.append(
        (site.associations[terms.association].max_wall_s, "AssocMaxWallDurationPerJobLimit")
    )
    limits = [(to_micros(wall), reason) for wall, reason in walls if wall is not None][:1]
    max_time = site.partitions[terms.partition].max_time_s
    if max_time is not None and not any(each.partition_time_limit for each in in_force):
        limits.append((to_micros(max_time), "PartitionTimeLimit"))
    return min(limits, default=(NEVER, ""))


def tabulate(site: Site, listed: list[Terms]) -> tuple[Records, NDArray[np.bool_]]:
    """Return TERMS, and whether a job of one caste may preempt a job of another."""
    rows, preemption = np.zeros(len(listed), TERMS), site.preemption
    tiers = sorted({each.tier for each in site.partitions})
    grades = _grades(site, {each.qos for each in listed})
    slots: dict[object, int] = {}
    for row, terms in zip(rows, listed, strict=True):
        association, qos = site.associations[terms.association], site.qos[terms.qos]
        partition, by_qos = site.partitions[terms.partition], preemption.by == "qos"
        row["association"], row["qos"], row["partition"] = terms
        row["precedence"] = grades[terms.qos] * len(tiers) + tiers.index(partition.tier)
        row["max_time"], row["max_nodes"] = time_limit(site, terms)[0], NEVER
        if partition.max_nodes is not None:
            row["max_nodes"] = partition.max_nodes
        row["exclusive"], row["least_loaded"] = partition.exclusive, partition.least_loaded
        row["min_nodes"], row["no_reserve"] = partition.min_nodes, qos.no_reserve
        row["caste"] = terms.qos if by_qos else terms.partition
        row["victim_order"] = qos.priority if by_qos else partition.tier
        victim = qos if by_qos else partition
        row["preempt_mode"] = _MODES[victim.preempt_mode or preemption.mode]
        exempt = [each.preempt_exempt_s for each in qos_in_force(site, terms)]
        row["exempt"] = to_micros(next((s for s in exempt if s is not None), preemption.exempt_s))
        row["grace"], row["usage_factor"] = to_micros(victim.grace_s), qos.usage_factor
        for name, key in (
            ("by_user", association.user),
            ("by_user_partition", (association.user, terms.partition)),
            ("by_partition", terms.partition),
            ("by_association", terms.association),
        ):
            row[name] = slots.setdefault((name, key), len(slots))
    _add_priorities(site, rows)
    return rows, _preempts(site)


def _add_priorities(site: Site, rows: Records) -> None:
    priority = site.priority
    for name, flag, weight, values in (
        ("association", "assoc", priority.weight_assoc, [a.priority for a in site.associations]),
        ("partition", "part", priority.weight_partition, [p.job_factor for p in site.partitions]),
        ("qos", "qos", priority.weight_qos, [qos.priority for qos in site.qos]),
    ):
        largest = 1 if flag in priority.not_normalized else max(*values, 1)
        rows[f"{name}_priority"] = np.array(values)[rows[name]] / largest * weight


def _preempts(site: Site) -> NDArray[np.bool_]:
    if site.preemption.by == "qos":
        return np.array([[b.name in a.preempts and a is not b for b in site.qos] for a in site.qos])
    tiers = np.array([each.tier for each in site.partitions])
    preempts: NDArray[np.bool_] = (tiers[:, None] > tiers) & (site.preemption.by == "partition")
    return preempts


def _grades(site: Site, used: set[int]) -> dict[int, int]:
    """Slurm puts a job before those that its QOS can preempt, which need not be a consistent order.

    So one QOS goes before another only where all on its side can preempt all on the other.
    """
    if site.preemption.by != "qos":
        return dict.fromkeys(used, 0)
    preempts = _preempts(site)
    ordered = sorted(used, key=lambda qos: (preempts[qos, list(used)].sum(), qos))
    cuts = [
        at > 0 and preempts[np.ix_(ordered[at:], ordered[:at])].all() for at in range(len(ordered))
    ]
    return dict(zip(ordered, accumulate(map(int, cuts)), strict=True))
