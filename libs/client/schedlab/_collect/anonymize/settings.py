"""One setting of a cluster, a partition, a reservation, a QOS or an association."""

import re

from schedlab._collect.anonymize.aliases import Aliases
from schedlab_core.slurm import keys, values
from schedlab_core.slurm.keys import Keys, plain
from schedlab_core.slurm.scontrol import PARAMETER_LISTS

_KINDS = {
    **dict.fromkeys(("Account", "Parent", "AllowAccounts", "DenyAccounts"), "account"),
    **dict.fromkeys(("Name", "QOS", "DefaultQOS", "Preempt", "AllowQos", "DenyQos"), "qos"),
    **dict.fromkeys(("Partition", "PartitionName"), "partition"),
    **dict.fromkeys(("Cluster", "ClusterName"), "cluster"),
    "User": "user",
    "ReservationName": "reservation",
}
_TEXT_READERS = (str, values.name, values.names)
_NUMBERS = re.compile(r"[-\d:.]*|((cpu|mem|node|billing|gres/gpu)=[\d.]+[KMGTP]?,?)+")


def is_needed(known: Keys, name: str, value: str) -> bool:
    """Whether it is modelled, or else has to be named as not modelled."""
    is_read = known.get(name) or plain(name) in keys.ONE_TRES
    return bool(is_read) or known.others.matters(name, value)


def new_value(known: Keys, name: str, value: str, aliases: Aliases) -> str:
    if not (key := known.get(name)):  # it may be a path, or a list of groups
        if _NUMBERS.fullmatch(value) or plain(name) in keys.ONE_TRES:
            return value
        return "set" if known.others.matters(name, value) else ""
    if kind := _KINDS.get(key.name):
        if value == "ALL":
            return value
        # In order, since Slurm's is that of the old names.
        return ",".join(sorted(aliases.names(kind, value).split(",")))
    if key.name == "Nodes":
        return aliases.equipment(value)
    if key.read in _TEXT_READERS and not key.words and key.name not in PARAMETER_LISTS:
        return aliases.scrubbed(value)
    return aliases.resources(value) if "/" in value and "=" in value else value
