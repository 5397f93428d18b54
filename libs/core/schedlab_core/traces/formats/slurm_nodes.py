"""What Slurm's three node lists share, once each has been split into hosts."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.gpu_layouts import layout_text
from schedlab_core.plurals import counted
from schedlab_core.records import Floats
from schedlab_core.tables import DEFAULT_WEIGHT, MAX_WEIGHT, SHARED_GRES, node_table
from schedlab_core.task_columns import MAX_CORES
from schedlab_core.traces.formats import bounds
from schedlab_core.traces.formats.base import names, node_gpus
from schedlab_core.traces.formats.slurm_values import MIB_PER, expand_hosts, gres_counts
from schedlab_core.traces.numbers import amount, integers, matches
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.traces.totals import skip_totals
from schedlab_core.units import MILLI

_PER_HOST = 1200
"""The bytes that a host takes while it is read."""
_HEADERS = (
    *("NodeName", "CPUs", "RealMemory", "MemSpecLimit", "AllocMem", "Gres", "State"),
    *("Weight", "Features"),
    *("CoreSpecCount", "CpuSpecList", "Boards", "Sockets", "CoresPerSocket", "ThreadsPerCore"),
)


@dataclass
class Host:
    line: int | str
    name: str
    values: dict[str, str]
    """By slurm.conf's keys, in lower case."""
    partitions: set[str] = field(default_factory=set)


def settings(line: str) -> dict[str, str]:
    """The `Key=value` pairs of a line, with keys in lower case."""
    pairs = re.findall(r'(?<!\S)(\w+)=("[^"]*"|\S*)', line)
    return {key.lower(): value.strip('"') for key, value in pairs}


def hosts_in(ranges: str, name: str, line: int | str, so_far: int = 0) -> list[str]:
    try:
        hosts = expand_hosts(ranges)
    except ValueError as error:
        raise InputError(f"{name}, line {line}: {ranges[:60]!r} {error}") from None
    if so_far + len(hosts) > bounds.MAX_NODES:
        raise InputError(f"{name}: names more than the limit of {bounds.MAX_NODES:,} nodes")
    limits.expect(name, (so_far + len(hosts)) * _PER_HOST)
    return hosts


def decode(
    hosts: list[Host], name: str, options: ReadOptions, schedules_memory: bool = True
) -> tuple[RawTable, pa.Table]:
    keys = [header.lower() for header in _HEADERS]
    cells = [
        {key: host.values[key] for key in keys if key in host.values} | {"nodename": host.name}
        for host in hosts
    ]
    # A host range repeats its line's values, and its partitions' names, for each host.
    texts = chain(*(each.values() for each in cells), *(host.partitions for host in hosts))
    limits.check_size(name, sum(map(len, texts)))
    records = [(f"line {host.line}", each) for host, each in zip(hosts, cells, strict=True)]
    raw = RawTable.from_records(records, _HEADERS, name, options)
    raw.usual_decimal = None  # Slurm writes none, so a spreadsheet has been at work
    skip_totals(raw, "nodename")
    raw.skip(matches(raw.text("state"), "(?i)^future"), "not yet installed (FUTURE)")
    in_none = np.array([not host.partitions for host in hosts], bool)
    if not in_none.all():
        raw.skip(in_none, "in no partition")
    out = matches(raw.text("state"), "(?i)(^|[+])(down|drain|drng|fail|maint)") & raw.keep
    if out.any():
        raw.notes.append(f"Down or drained nodes count as working ({counted(out.sum(), 'node')}).")
    gpus, *shared = (_gres(raw, kind) for kind in ("gpu", "shard", "mps"))
    return raw, node_table(
        node=names(raw, "nodename"),
        cpu_milli=integers(_cpus_for_jobs(raw), MILLI),
        memory_mib=integers(_memory_for_jobs(raw, schedules_memory)),
        gpus=node_gpus(raw, "gres", np.array([found.total() for found in gpus], float)),
        gpu_model=[layout_text(found.items()) for found in gpus],
        labels=["|".join(host.partitions) for host in hosts],
        weight=integers(_weights(raw)),
        features=pc.replace_substring_regex(raw.text("features"), r"^\(null\)$", ""),
        **{
            column: [found.total() for found in counts]
            for column, counts in zip(SHARED_GRES, shared, strict=True)
            if any(counts)
        },
    )


def _weights(raw: RawTable) -> Floats:
    """NaN for Slurm's default, so that a list that shows it equals one that does not."""
    weights = amount(raw, "weight", blank=np.nan, most=MAX_WEIGHT, whole=True)
    return np.where((np.isnan(weights) | (weights == DEFAULT_WEIGHT)).all(), np.nan, weights)


def _memory_for_jobs(raw: RawTable, is_scheduled: bool) -> Floats:
    memory = amount(raw, "realmemory", MIB_PER, blank=np.nan)
    if not is_scheduled:
        raw.notes.append("Memory is unlimited, as SelectTypeParameters does not schedule it.")
        return np.full(len(raw), np.nan)
    # 1 is what Slurm shows where RealMemory is not set. It limits only a Slurm that allocates it.
    if not matches(raw.text("allocmem"), "^[1-9]").any():
        memory = np.where(memory == 1, np.nan, memory)
    if unlimited := np.count_nonzero(np.isnan(memory) & raw.keep):
        raw.notes.append(
            f"Memory is unlimited where RealMemory is not set ({counted(unlimited, 'node')})."
        )
    return np.maximum(memory - amount(raw, "memspeclimit", blank=0), 0)


def _cpus_for_jobs(raw: RawTable) -> Floats:
    """Without the specialised cores, which are kept for the system."""

    def count(key: str, blank: float | None) -> Floats:
        return amount(raw, key, blank=blank, most=MAX_CORES, whole=True)

    cpus, kept, lists = count("cpus", None), count("corespeccount", 0), raw.text("cpuspeclist")
    listed = np.flatnonzero((kept == 0) & matches(lists, "."))
    if not kept.any() and not len(listed):
        return cpus
    cores = count("boards", 1) * count("sockets", np.nan) * count("corespersocket", 1)
    # A CPU is a thread, unless the node is given as many CPUs as it has cores.
    cpus_per_core = np.where(cpus == cores, 1, np.maximum(count("threadspercore", 1), 1))
    cores_in = cache(_cores_in)
    kept = kept.copy()
    kept[listed] = [cores_in(lists[row].as_py(), int(cpus_per_core[row])) for row in listed]
    raw.refuse(np.isnan(kept), "cpuspeclist", "is not a list of CPUs such as 0-3,32")
    return np.maximum(cpus - np.nan_to_num(kept) * cpus_per_core, 0)


def _cores_in(cpu_list: str, cpus_per_core: int) -> float:
    """Slurm keeps the whole core of each CPU in the list. NaN if it is no list."""
    if not re.fullmatch(r"[0-9]{1,9}(-[0-9]{1,9})?(,[0-9]{1,9}(-[0-9]{1,9})?)*", cpu_list):
        return np.nan
    count, counted_up_to = 0, -1
    spans = ([int(cpu) // cpus_per_core for cpu in item.split("-")] for item in cpu_list.split(","))
    for span in sorted(spans):
        count += max(span[-1] - max(span[0] - 1, counted_up_to), 0)
        counted_up_to = max(counted_up_to, span[-1])
    return count


def _gres(raw: RawTable, kind: str) -> list[Counter[str]]:
    cells = raw.text("gres").to_pylist()
    parsed: dict[str, Counter[str]] = {}
    for gres in set(cells):
        with suppress(ValueError):
            parsed[gres] = gres_counts(gres, kind)
    raw.refuse(
        np.array([gres not in parsed for gres in cells], bool),
        "gres",
        "is cut short, or is not a list such as gpu:a100:4",
    )
    nothing: Counter[str] = Counter()
    return [parsed.get(gres, nothing) for gres in cells]
