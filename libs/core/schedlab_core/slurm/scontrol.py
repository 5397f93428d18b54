"""The settings that scontrol prints or slurm.conf holds: cluster, partitions and reservations."""

import re
from collections.abc import Iterator

from schedlab_core.errors import InputError
from schedlab_core.files.slurm_conf import logical_lines
from schedlab_core.slurm import keys
from schedlab_core.slurm.entries import Entry, Export, read_entry, read_into, read_parameters
from schedlab_core.slurm.keys import Keys, nearest
from schedlab_core.slurm.text import first_stamp
from schedlab_core.traces.formats import bounds

PARAMETER_LISTS = ("SchedulerParameters", "PreemptParameters")
NODE_SETS = "NodeSets"
"""Marks a partition whose Nodes name sets, which only the node list can resolve."""
_NOT_THE_CLUSTERS = ("nodename", "partitionname", "nodeset", "frontendname")
_MISSPELT = 0.9


def _pairs(line: str) -> dict[str, str]:
    """As `slurm_nodes.settings`, but messages need the keys as they are written."""
    return {key: text.strip('"') for key, text in re.findall(r'(?<!\S)(\w+)=("[^"]*"|\S*)', line)}


def _subject(pairs: dict[str, str]) -> str:
    return next(iter(pairs), "").lower()


def holds_config(text: str) -> bool:
    """Whether it is `scontrol show config` or a slurm.conf, and more than a list of nodes."""
    first_keys = set(map(str.lower, re.findall(r"^[ \t]*(\w+)[ \t]*=", text, re.M)))
    if re.search(r"^[^#\n]*?(?<!\S)(CPUTot|TotalNodes|ReservationName|JobId)=", text, re.I | re.M):
        return False
    known = set(filter(keys.CONFIG.knows, first_keys))
    if "partitionname" not in first_keys:
        return bool(known)
    return "nodename" in first_keys or not all(map(keys.PARTITION.knows, known))


def read_config(text: str, name: str) -> Export:
    config, is_typed = Entry(name), "configuration data as of" not in text.lower()
    for number, line in logical_lines(text):
        place = f"{name}, line {number}"
        # scontrol prints `SchedulerParameters = bf_window=60`, and `Prolog[0] = …`.
        pairs = _pairs(re.sub(r", ", ",", re.sub(r"^(\w+)(?:\[\d+\])?= ?", r"\1=", line)))
        if line.lower().startswith("include "):
            included = [config.unmodelled.get("Include"), line.split(maxsplit=1)[1]]
            config.unmodelled["Include"] = ",".join(filter(None, included))
        if _subject(pairs) in _NOT_THE_CLUSTERS:
            continue
        for key, value in pairs.items():
            if is_typed:
                _refuse_misspelt(keys.CONFIG, key, place)
            read_into(config, keys.CONFIG, key, value, place)
            if (found := keys.CONFIG.get(key)) and found.name in PARAMETER_LISTS:
                try:
                    read_parameters(config.get(found.name))
                except ValueError as error:
                    raise InputError(f"{place}: {key} {error}") from None
    return Export(name, [config], first_stamp(text))


def _refuse_misspelt(known: Keys, key: str, place: str) -> None:
    """Slurm would not start with it. Other unknown keys may be those of a later release."""
    if not known.knows(key) and (meant := nearest(key, known.names, _MISSPELT)):
        raise InputError(f"{place}: Slurm has no setting {key}; did you mean {meant!r}?")


def _records(text: str, opener: str, one_line: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """Each starts with the key `opener`. scontrol's go on to the next one."""
    record: tuple[str, dict[str, str]] | None = None
    for number, line in logical_lines(text):
        pairs = _pairs(re.sub(r"(?<!\S)Comment=.*", "", line))
        if _subject(pairs) == opener:
            if record:
                yield record
            record = number, pairs
        elif record and not one_line:
            for key, value in pairs.items():
                record[1].setdefault(key, value)
    if record:
        yield record


def read_partitions(text: str, name: str) -> Export:
    is_conf = holds_config(text)
    sets = {each.lower() for each in re.findall(r"^[ \t]*NodeSet ?= ?(\S+)", text, re.I | re.M)}
    defaults, found, named = Entry(), dict[str, Entry](), 0
    for number, pairs in _records(text, "partitionname", one_line=is_conf):
        entry = defaults.copy()
        entry.place = f"{name}, line {number}"
        for key, value in pairs.items():
            _refuse_misspelt(keys.PARTITION, key, entry.place)
            entry.unmodelled.pop(key, None)
            read_into(entry, keys.PARTITION, key, value, entry.place)
        title = entry.get("PartitionName")
        named = _count_hosts(entry, named)
        if title.upper() == "DEFAULT":
            defaults = entry
            continue
        if not title or title in found:
            cause = f"the partition {title!r} is listed twice" if title else "names no partition"
            raise InputError(f"{entry.place}: {cause}")
        if sets and sets & set(map(str.lower, entry.get("Nodes", ()))):
            entry.put(NODE_SETS, True)
        found[title] = entry
    return Export(name, list(found.values()), first_stamp(text))


def read_reservations(text: str, name: str) -> Export:
    entries, named = [], 0
    for number, pairs in _records(text, "reservationname", one_line=False):
        entry = read_entry(keys.RESERVATION, pairs, f"{name}, line {number}")
        named = _count_hosts(entry, named)
        start, end = entry.get("StartTime"), entry.get("EndTime")
        if not start or "Nodes" not in entry.values or not (end or "Duration" in entry.values):
            raise InputError(
                f"{entry.place}: a reservation needs StartTime, Nodes, and EndTime or Duration; "
                "the output may be cut short, so export it again"
            )
        if end and (bool(end.tzinfo) != bool(start.tzinfo) or end < start):
            raise InputError(f"{entry.place}: EndTime must be after StartTime, and written alike")
        entries.append(entry)
    return Export(name, entries, first_stamp(text))


def _count_hosts(entry: Entry, so_far: int) -> int:
    if (total := so_far + len(entry.get("Nodes", ()))) > bounds.MAX_MEMBERSHIPS:
        raise InputError(
            f"{entry.place}: names more than the limit of {bounds.MAX_MEMBERSHIPS:,} nodes in all"
        )
    return total
