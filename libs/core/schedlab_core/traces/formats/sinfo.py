"""The output of `sinfo --Node`, in columns or with a separator."""

import re

import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.plurals import counted
from schedlab_core.traces.formats.sinfo_widths import fills_memory_title, full_columns
from schedlab_core.traces.formats.slurm_nodes import Host, decode, hosts_in
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import RawTable

_COMMAND = "sinfo --Node --format='%N|%P|%c|%m|%G|%w|%f'"
_KEYS = {"memory": "realmemory", "cpus(a/i/o/t)": "cpus", "avail_features": "features"}
_NAME_KEYS = {"nodelist", "hostnames"}


def _is_header(line: str) -> bool:
    words = set(re.split(r'[\s|;,"]+', line.lower()))
    return bool(
        words & _NAME_KEYS
        and words & {"partition", "cpus", "cpus(a/i/o/t)", "memory", "gres"}
        and not words & {"jobid", "jobidraw"}
    )


def looks_like(head: str) -> bool:
    return any(map(_is_header, head.split("\n", 20)[:20]))


def read(text: bytes, name: str, options: ReadOptions) -> tuple[RawTable, pa.Table]:
    lines = list(enumerate(text.decode().split("\n"), start=1))
    first, header = next((pair for pair in lines if _is_header(pair[1])), (0, ""))
    separator = next((mark for mark in "|;," if mark in header), None)
    keys = [_KEYS.get(key, key) for key in _cells(header.lower(), separator)]
    for key, title in (("cpus", "CPUS"), ("realmemory", "MEMORY")):
        if key not in keys:
            raise InputError(f"{name}: lacks sinfo's column {title}; export it with `{_COMMAND}`")
    hosts: list[Host] = []
    by_name: dict[str, Host] = {}
    rows = doubtful = cut_features = 0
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
        full = {keys[at] for at in full_columns(header, line, separator) if at < len(keys)}
        if cause := _why_not_whole(values.get("gres", ""), "gres" in full):
            raise InputError(
                f"{name}, line {number}, column Gres: {values['gres'][:60]!r} {cause}; "
                f"export it with `{_COMMAND}`"
            )
        features = "features" if "features" in values else "active_features"
        values["features"] = "" if features in full else values.get(features, "")
        cut_features += features in full
        doubtful += "realmemory" in full or (not separator and fills_memory_title(header, line))
        partitions = {values.get("partition", "").rstrip("*")} - {""}
        ranges = values.get("nodelist", values.get("hostnames", ""))
        for host_name in hosts_in(ranges, name, number, rows):
            rows += 1
            host = by_name.get(host_name)
            if host and _same_node(host, values, partitions, bool(full & _NAME_KEYS)):
                host.partitions |= partitions
            else:
                by_name[host_name] = Host(number, host_name, values, set(partitions))
                hosts.append(by_name[host_name])
    raw, nodes = decode(hosts, name, options)
    raw.count_unparsed("listed again for another partition", rows - len(hosts))
    if doubtful:
        raw.notes.append(
            "sinfo cuts MEMORY to its column's width, so one that fills it may have lost digits "
            f"({counted(doubtful, 'row')}); `{_COMMAND}` cuts nothing."
        )
    if cut_features:
        raw.notes.append(
            "Features that fill their column may be cut short, and are not read "
            f"({counted(cut_features, 'row')}); `{_COMMAND}` cuts nothing."
        )
    if "gres" not in keys:
        raw.notes.append(f"It has no GRES column, so no node has GPUs; `{_COMMAND}` has one.")
    return raw, nodes


def _cells(line: str, separator: str | None) -> list[str]:
    """A comma inside brackets or parentheses separates nothing."""
    if separator is None:
        return line.split()
    if separator == ",":
        line, separator = re.sub(r'(\([^()]*\)|\[[^\[\]]*\]|"[^"]*")|,', _bar, line), "|"
    return [cell.strip(' \t"') for cell in line.split(separator)]


def _bar(match: re.Match[str]) -> str:
    return match[1] or "|"


def _why_not_whole(gres: str, fills_its_column: bool) -> str | None:
    if re.search(r"(^|,)gpu:[^,]*$", gres) and not re.search(r"(:\d+|\))$", gres):
        return "is cut short, as it does not end with a count"
    if fills_its_column and gres != "(null)":
        return "fills its column, so it may be cut short"
    return None


def _same_node(
    host: Host, values: dict[str, str], partitions: set[str], name_is_full: bool
) -> bool:
    """sinfo repeats a node for each partition and reservation, but may also cut two names alike."""
    if any(host.values.get(key) != values.get(key) for key in ("cpus", "realmemory", "gres")):
        return False
    in_another_partition = bool(partitions) and not partitions & host.partitions
    return (
        not name_is_full
        or in_another_partition
        or host.values.get("reservation") != values.get("reservation")
    )
