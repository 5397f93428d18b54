"""The nodes and partitions of a slurm.conf."""

import math
import re
from collections import defaultdict
from itertools import chain

import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.files.slurm_conf import logical_lines
from schedlab_core.traces.formats import bounds
from schedlab_core.traces.formats.slurm_nodes import Host, decode, hosts_in, settings
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import RawTable

_TOPOLOGY = ("boards", "sockets", "corespersocket", "threadspercore")
_NODE_KEYS = (
    *(*_TOPOLOGY, "cpus", "corespeccount", "cpuspeclist"),
    *("realmemory", "memspeclimit", "gres", "features", "weight", "state"),
)
_CONSUMABLE = re.compile(r"\bcr_(?:cpu|core|socket|memory)(?:_memory)?\b")
_MOST_FEATURES = 100
_SYNONYMS = {"procs": "cpus", "socketsperboard": "sockets", "feature": "features"}


def looks_like(head: str) -> bool:
    return bool(re.search(r"^[ \t]*(NodeName|ClusterName|SlurmctldHost)[ \t]*=", head, re.I | re.M))


def read(text: bytes, name: str, options: ReadOptions) -> tuple[RawTable, pa.Table]:
    hosts: list[Host] = []
    defaults: dict[str, str] = {}
    groups: list[tuple[str, dict[str, str]]] = []
    included = []
    selected = []
    for number, line in logical_lines(text.decode()):
        values = {_SYNONYMS.get(key, key): value for key, value in settings(line).items()}
        subject = next(iter(values), None)
        selected += _CONSUMABLE.findall(values.get("selecttypeparameters", "").lower())
        if line.lower().startswith("include "):
            included.append(line.split(maxsplit=1)[1])
        elif subject in ("partitionname", "nodeset"):
            groups.append((number, values))
        elif subject in _NODE_KEYS or values.get("nodename") == "":
            raise InputError(
                f"{name}, line {number}: describes nodes but names none; "
                "start it with NodeName=NAMES, or end the line above with a backslash"
            )
        elif subject == "nodename" and values.keys() & {"name", "file", "autodetect"}:
            raise InputError(f"{name}, line {number}: this is a gres.conf; give the slurm.conf")
        elif subject == "nodename" and values[subject].upper() == "DEFAULT":
            defaults |= {key: values[key] for key in _NODE_KEYS if key in values}
        elif subject == "nodename":
            values = defaults | values
            values.setdefault("cpus", _cpus_of_topology(values))
            names = hosts_in(values[subject], name, number, len(hosts))
            hosts += (Host(number, host, values) for host in names)
    not_read = f"files that it includes were not found beside it ({', '.join(included)})"
    if included and not hosts:
        raise InputError(
            f"{name}: lists no nodes, and {not_read}; copy them there, or in a browser attach them"
        )
    _join_partitions(hosts, groups, name)
    schedules_memory = not selected or any("memory" in each for each in selected)
    raw, nodes = decode(hosts, name, options, schedules_memory)
    if included:
        raw.notes.append(f"Nodes may be missing: {not_read}.")
    return raw, nodes


def _cpus_of_topology(values: dict[str, str]) -> str:
    counts = [values.get(key, "1") for key in _TOPOLOGY]
    unreadable = [count for count in counts if not re.fullmatch("[0-9]{1,9}", count)]
    return unreadable[0] if unreadable else str(math.prod(map(int, counts)))


def _join_partitions(
    hosts: list[Host], groups: list[tuple[str, dict[str, str]]], name: str
) -> None:
    sets = {"ALL": hosts}
    by_name = {host.name: [host] for host in hosts}
    by_feature = defaultdict(list)
    for host in hosts:
        for feature in host.values.get("features", "").split(",", _MOST_FEATURES):
            by_feature[feature].append(host)
    named = 0

    def members(ranges: str, line: str, feature: str = "") -> list[Host]:
        nonlocal named
        items = hosts_in(ranges, name, line)
        lists = [by_name.get(item) or sets.get(item.upper(), []) for item in items]
        lists += [by_feature[feature]] if feature else []
        named += sum(len(each) or 1 for each in lists)
        if named > bounds.MAX_MEMBERSHIPS:
            raise InputError(
                f"{name}, line {line}: its partitions and sets name more than the limit of "
                f"{bounds.MAX_MEMBERSHIPS:,} nodes in all; use `scontrol show nodes`"
            )
        return list(chain(*lists))

    for line, values in groups:
        if "nodeset" in values:
            found = members(values.get("nodes", ""), line, values.get("features", ""))
            sets[values["nodeset"].upper()] = found
    default_nodes = ""
    for line, values in groups:
        partition = values.get("partitionname")
        if partition and partition.upper() == "DEFAULT":
            default_nodes = values.get("nodes", default_nodes)
        elif partition:
            for host in members(values.get("nodes", default_nodes), line):
                host.partitions.add(partition)
