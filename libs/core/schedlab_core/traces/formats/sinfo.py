"""The output of `sinfo --Node`, in columns or with a separator."""

import re

import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.traces.formats.slurm_nodes import Host, decode, hosts_in
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.sheet import Sheet

_COMMAND = "sinfo --Node --format='%N|%P|%c|%m|%G'"
_KEYS = {"memory": "realmemory", "cpus(a/i/o/t)": "cpus"}


def _is_header(line: str) -> bool:
    words = set(re.split(r'[\s|;,"]+', line.lower()))
    return bool(
        words & {"nodelist", "hostnames"}
        and words & {"partition", "cpus", "cpus(a/i/o/t)", "memory", "gres"}
        and not words & {"jobid", "jobidraw"}
    )


def looks_like(head: str) -> bool:
    return any(map(_is_header, head.split("\n", 20)[:20]))


def read(text: bytes, name: str, options: ReadOptions) -> tuple[Sheet, pa.Table]:
    lines = list(enumerate(text.decode().split("\n"), start=1))
    first, header = next((pair for pair in lines if _is_header(pair[1])), (0, ""))
    separator = next((mark for mark in "|;," if mark in header), None)
    keys = [_KEYS.get(key, key) for key in _cells(header.lower(), separator)]
    for key, title in (("cpus", "CPUS"), ("realmemory", "MEMORY")):
        if key not in keys:
            raise InputError(f"{name}: lacks sinfo's column {title}; export it with `{_COMMAND}`")
    hosts: list[Host] = []
    by_name: dict[str, Host] = {}
    rows = 0
    for number, line in lines[first:]:
        cells = _cells(line, separator)
        if not any(cells) or line.startswith("#") or _is_header(line):
            continue
        if separator == "," and keys[-1] == "gres" and len(cells) > len(keys):
            cells[len(keys) - 1 :] = [",".join(cells[len(keys) - 1 :])]
        if len(cells) < len(keys) or (len(cells) > len(keys) and keys[-1] != "reason"):
            raise InputError(
                f"{name}, line {number}: has {len(cells)} cells, but the header has {len(keys)}; "
                f"columns may have run together, so export it with `{_COMMAND}`"
            )
        values = dict(zip(keys, cells, strict=False))
        values["cpus"] = values["cpus"].rpartition("/")[2]
        if values["cpus"].endswith("+") or values["realmemory"].endswith("+"):
            raise InputError(
                f"{name}, line {number}: sums up unlike nodes; export it with `{_COMMAND}`"
            )
        partitions = {values.get("partition", "").rstrip("*")} - {""}
        ranges = values.get("nodelist", values.get("hostnames", ""))
        for host_name in hosts_in(ranges, name, number, rows):
            rows += 1
            host = by_name.get(host_name)
            if host and _same_node(host, values, partitions):
                host.partitions |= partitions
            else:
                by_name[host_name] = Host(number, host_name, values, set(partitions))
                hosts.append(by_name[host_name])
    sheet, nodes = decode(hosts, name, options)
    sheet.count_unparsed("listed again for another partition", rows - len(hosts))
    if "gres" not in keys:
        sheet.notes.append(f"It has no GRES column, so no node has GPUs; `{_COMMAND}` has one.")
    return sheet, nodes


def _cells(line: str, separator: str | None) -> list[str]:
    """A comma inside brackets or parentheses separates nothing."""
    if separator is None:
        return line.split()
    if separator == ",":
        line, separator = re.sub(r'(\([^()]*\)|\[[^\[\]]*\]|"[^"]*")|,', _bar, line), "|"
    return [cell.strip(' \t"') for cell in line.split(separator)]


def _bar(match: re.Match[str]) -> str:
    return match[1] or "|"


def _same_node(host: Host, values: dict[str, str], partitions: set[str]) -> bool:
    """Otherwise two nodes share a name, as when a narrow column cuts names short."""
    return not partitions & host.partitions and all(
        host.values.get(key) == values.get(key) for key in ("cpus", "realmemory", "gres")
    )
