"""What Slurm's three node lists share, once each has been split into hosts."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.model.tables import node_table
from schedlab_core.plurals import counted
from schedlab_core.traces import limits
from schedlab_core.traces.formats.base import MAX_CORES, names, node_gpus
from schedlab_core.traces.formats.slurm_values import MIB_PER, expand_hosts, gpus_by_model
from schedlab_core.traces.numbers import amount, integers, matches
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.sheet import Sheet
from schedlab_core.units import MILLI

_HEADERS = ("NodeName", "CPUs", "RealMemory", "MemSpecLimit", "Gres", "State")


@dataclass
class Host:
    line: int
    name: str
    values: dict[str, str]
    """By slurm.conf's keys, in lower case."""
    partitions: set[str] = field(default_factory=set)


def settings(line: str) -> dict[str, str]:
    """The `Key=value` pairs of a line, with keys in lower case."""
    pairs = re.findall(r'(?<!\S)(\w+)=("[^"]*"|\S*)', line)
    return {key.lower(): value.strip('"') for key, value in pairs}


def hosts_in(ranges: str, name: str, line: int, so_far: int = 0) -> list[str]:
    try:
        hosts = expand_hosts(ranges)
    except ValueError as error:
        raise InputError(f"{name}, line {line}: {ranges[:60]!r} {error}") from None
    if so_far + len(hosts) > limits.MAX_NODES:
        raise InputError(f"{name}: names more than the limit of {limits.MAX_NODES:,} nodes")
    return hosts


def decode(hosts: list[Host], name: str, options: ReadOptions) -> tuple[Sheet, pa.Table]:
    keys = [header.lower() for header in _HEADERS]
    cells = [{k: host.values.get(k, "") for k in keys} | {"nodename": host.name} for host in hosts]
    # A host range repeats its line's values, and its partitions' names, for each host.
    texts = chain(*(each.values() for each in cells), *(host.partitions for host in hosts))
    limits.check_size(name, sum(map(len, texts)))
    records = [(f"line {host.line}", each) for host, each in zip(hosts, cells, strict=True)]
    sheet = Sheet.from_records(records, _HEADERS, name, options)
    sheet.usual_decimal = None  # Slurm writes none, so a spreadsheet has been at work
    sheet.skip(matches(sheet.text("state"), "(?i)^future"), "not yet installed (FUTURE)")
    in_none = np.array([not host.partitions for host in hosts], bool)
    if not in_none.all():
        sheet.skip(in_none, "in no partition")
    out = matches(sheet.text("state"), "(?i)(^|[+])(down|drain|drng|fail|maint)") & sheet.keep
    if out.any():
        sheet.notes.append(
            f"Down or drained nodes count as working ({counted(out.sum(), 'node')})."
        )
    memory = amount(sheet, "realmemory", MIB_PER, blank=np.nan)
    if unlimited := np.count_nonzero(np.isnan(memory) & sheet.keep):
        sheet.notes.append(
            f"Memory is unlimited where none is given ({counted(unlimited, 'node')})."
        )
    gpus = _gpus(sheet)
    return sheet, node_table(
        node=names(sheet, "nodename"),
        cpu_milli=integers(amount(sheet, "cpus", most=MAX_CORES, whole=True), MILLI),
        memory_mib=integers(np.maximum(memory - amount(sheet, "memspeclimit", blank=0), 0)),
        gpus=node_gpus(sheet, "gres", np.array([found.total() for found in gpus], float)),
        gpu_model=[max(found, key=found.__getitem__, default="") for found in gpus],
        labels=["|".join(host.partitions) for host in hosts],
    )


def _gpus(sheet: Sheet) -> list[Counter[str]]:
    cells = sheet.text("gres").to_pylist()
    parsed: dict[str, Counter[str]] = {}
    unreadable = set()
    for gres in set(cells):
        try:
            parsed[gres] = gpus_by_model(gres)
        except ValueError:
            parsed[gres] = Counter()
            unreadable.add(gres)
    sheet.refuse(
        np.array([gres in unreadable for gres in cells], bool),
        "gres",
        "is cut short, or is not a list such as gpu:a100:4",
    )
    if mixed := sum(len(parsed[gres]) > 1 for gres in cells):
        sheet.notes.append(
            f"GPUs of mixed models count as their node's commonest ({counted(mixed, 'node')})."
        )
    return [parsed[gres] for gres in cells]
