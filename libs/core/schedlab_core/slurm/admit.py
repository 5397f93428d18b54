"""Limits change, so the record may have jobs that the exported ones would never let start.

Their work must not vanish. Such a limit is raised to the largest job that ran under it.
"""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from schedlab_core.settings.slurm import DEFAULT_QOS
from schedlab_core.slurm.billing import amounts, billing, grouped, numbers
from schedlab_core.slurm.entries import Entry
from schedlab_core.slurm.jobs import RUN_NAMES
from schedlab_core.slurm.setup import Setup
from schedlab_core.slurm.tree import Who
from schedlab_core.tables import DEFAULT_QUEUE

ADMITTED_ACCOUNTS, ADMITTED_QOS = "AdmittedAccounts", "AdmittedQos"
_ON_JOBS = ("GrpJobs", "MaxJobs", "MaxJobsPerUser", "MaxJobsPerAccount")
_ON_TRES = (
    "GrpTRES",
    "GrpTRESRunMins",
    "MaxTRES",
    "MaxTRESPerUser",
    "MaxTRESPerAccount",
    "MaxTRESPerNode",
)


def default_qos(association: Entry) -> str:
    allowed = association.get("QOS", ())
    return str(association.get("DefaultQOS") or (allowed[0] if len(allowed) == 1 else DEFAULT_QOS))


def allowed_accounts(partition: Entry, setup: Setup) -> set[str] | None:
    """None for all. Slurm ignores DenyAccounts where AllowAccounts is given."""
    tree, allow, deny = (
        setup.tree,
        _listed(partition, "AllowAccounts"),
        partition.get("DenyAccounts"),
    )
    if not allow and not deny:
        return None
    every = {who.account for who in tree.entries}
    allowed = tree.accounts_under(allow) if allow else every - tree.accounts_under(deny)
    return allowed.union(partition.get(ADMITTED_ACCOUNTS, ()))


def allowed_qos(partition: Entry, setup: Setup) -> set[str] | None:
    allow, deny = _listed(partition, "AllowQos"), _listed(partition, "DenyQos")
    if not allow and not deny:
        return None
    allowed = {q for q in setup.qos if (q.lower() in allow if allow else q.lower() not in deny)}
    return allowed.union(partition.get(ADMITTED_QOS, ()))


def _listed(partition: Entry, key: str) -> set[str]:
    return set(map(str.lower, partition.get(key, ()))) - {"all"}


def admit_recorded(setup: Setup, runs: pa.Table) -> list[str]:
    """Raise the limits that would bar recorded jobs, and return notes on what changed."""
    if not runs.num_rows:
        return []
    groups, codes = grouped(runs, *RUN_NAMES)
    nodes = np.maximum(np.nan_to_num(numbers(runs, "node")), 1)

    def most(values: np.ndarray) -> list[float]:
        found = np.full(len(groups), -math.inf)
        np.maximum.at(found, codes, values)
        return list(found.tolist())

    sizes = [*amounts(runs, setup), ("billing", np.floor(billing(runs, setup)))]
    whole = {of: most(amount) for of, amount in sizes}
    measures = {
        "MaxTRESPerNode": {of: most(np.ceil(amount / nodes)) for of, amount in sizes},
        "GrpTRESRunMins": {
            of: most(amount * numbers(runs, "limit_s") / 60) for of, amount in sizes
        },
    }
    fewest_nodes, inherited = most(-nodes), setup.tree.inherited()
    allowed = {
        name: (allowed_accounts(entry, setup), allowed_qos(entry, setup))
        for name, entry in setup.partitions.items()
    }
    changes: dict[str, str] = {}
    default = setup.default_partition
    for group, (account, user, name, qos) in enumerate(groups):
        account, name = account or DEFAULT_QUEUE, name or default
        if not (who := setup.tree.find(account, user, name)) or name not in setup.partitions:
            continue
        qos, partition = qos or default_qos(inherited[who]), setup.partitions[name]
        for owner, entry, key in _limits_on(setup, who, qos, partition):
            limit, _, of = key.partition(" ")
            size = measures.get(limit, whole)
            held = (size[each][group] for each in setup.respell({of: 0}) if each in size)
            needed = max(held, default=0) if of else 1
            if needed > (value := entry.get(key)):
                # A limit of 0 closes an account, and says nothing of what it had been.
                entry.put(key, math.ceil(needed) if value else None)
                to = f"to {math.ceil(needed):,}" if value else "to none"
                changes[f"{limit}{f' {of}' * bool(of)} of {owner}"] = to
        # Other time limits follow over_time_limit, but no chain of jobs gets anywhere under 0.
        walls = [(its, entry, "MaxWall") for its, entry, _ in _owners(setup, who, qos, partition)]
        for owner, entry, key in [*walls, (f"partition {name}", partition, "MaxTime")]:
            if entry.get(key) == 0:
                entry.put(key, None)
                changes[f"{key} of {owner}"] = "to none"
        if (widest := int(whole["node"][group])) > partition.get("MaxNodes", math.inf):
            partition.put("MaxNodes", widest)
            changes[f"MaxNodes of partition {name}"] = f"to {widest:,}"
        if (least := int(-fewest_nodes[group])) < partition.get("MinNodes", 0):
            partition.put("MinNodes", least)
            changes[f"MinNodes of partition {name}"] = f"to {least:,}"
        for key, noun, own, those in zip(
            (ADMITTED_ACCOUNTS, ADMITTED_QOS), ("account", "QOS"), (account, qos), allowed[name],
            strict=True,
        ):  # fmt: skip
            if those is not None and own not in those:
                partition.put(key, partition.get(key, set()) | {own})
                changes[f"partition {name} to {noun} {own}"] = ""
    return [f"{what} {to}".strip() for what, to in changes.items()]


def _limits_on(
    setup: Setup, who: Who, qos: str, partition: Entry
) -> Iterator[tuple[str, Entry, str]]:
    """Of those that share a name, Slurm heeds the first: the partition's QOS, the job's, then up
    the tree. Only Grp limits hold at every level of the tree.
    """
    settled = set()
    for owner, entry, in_tree in _owners(setup, who, qos, partition):
        for key in [key for key in entry.values if key.split()[0] in (*_ON_JOBS, *_ON_TRES)]:
            if key not in settled:
                yield owner, entry, key
            if not (in_tree and key.startswith("Grp")):
                settled.add(key)


def _owners(setup: Setup, who: Who, qos: str, partition: Entry) -> list[tuple[str, Entry, bool]]:
    """Whose limits a job is under, in Slurm's order, and whether each is an association."""
    names = [name for name in (partition.get("QOS"), qos) if name in setup.qos]
    if qos in setup.qos and "overpartqos" in setup.qos[qos].words("Flags"):
        names.reverse()
    owners = [(f"QOS {name}", setup.qos[name], False) for name in names]
    return owners + [(str(each), setup.tree.entries[each], True) for each in setup.tree.upward(who)]
