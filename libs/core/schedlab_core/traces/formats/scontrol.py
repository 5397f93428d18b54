"""The output of `scontrol show nodes`, with or without `--oneliner`."""

import re

import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.plurals import counted
from schedlab_core.traces.formats.slurm_nodes import Host, decode, settings
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import RawTable

FREE_TEXT = re.compile(r"(?<!\S)(?:Reason|Comment|Extra)=.*", re.I)
"""The settings whose value runs to the end of the line, and may look like more settings."""


def looks_like(head: str) -> bool:
    return all(re.search(rf"(?<!\S){key}=", head, re.I) for key in ("NodeName", "CPUTot"))


def read(text: bytes, name: str, options: ReadOptions) -> tuple[RawTable, pa.Table]:
    hosts: list[Host] = []
    for number, line in enumerate(text.decode().split("\n"), start=1):
        values = {} if line.lstrip().startswith("#") else settings(FREE_TEXT.sub("", line))
        if next(iter(values), None) == "nodename":
            hosts.append(Host(number, values["nodename"], values))
        elif hosts:
            for key, value in values.items():
                hosts[-1].values.setdefault(key, value)
    disagreeing = 0
    for host in hosts:
        values = host.values
        if lacking := [key for key in ("CPUTot", "RealMemory") if key.lower() not in values]:
            raise InputError(
                f"{name}, line {host.line}: the node {host.name!r} has no {lacking[0]}; "
                "the output may be cut short, so export it again"
            )
        values["cpus"] = values.get("cpuefctv") or values["cputot"]
        values["boards"] = "1"  # here Sockets counts those of all boards
        if values.get("cpuefctv"):  # since 22.05; it leaves out the specialised cores already
            values["corespeccount"] = values["cpuspeclist"] = ""
        # A job may ask for a feature that is not active: Slurm then reboots the node into it.
        listed = (values.get(key) for key in ("availablefeatures", "activefeatures", "features"))
        values["features"] = next((each for each in listed if each and each != "(null)"), "")
        host.partitions = set(values.get("partitions", "").split(",")) - {"", "(null)"}
        has_gpus = "gpu" in values.get("gres", "")
        disagreeing += "gres/gpu" in values.get("cfgtres", "") and not has_gpus
    raw, nodes = decode(hosts, name, options)
    if disagreeing:
        raw.notes.append(
            f"GPUs in CfgTRES but not in Gres do not count ({counted(disagreeing, 'node')})."
        )
    return raw, nodes
