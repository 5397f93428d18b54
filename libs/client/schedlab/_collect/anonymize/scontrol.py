"""What scontrol prints: the configuration, nodes, partitions and reservations."""

import re
from collections.abc import Iterator

from schedlab._collect.anonymize.aliases import Aliases
from schedlab._collect.anonymize.settings import is_needed, new_value
from schedlab_core.errors import InputError
from schedlab_core.slurm import keys
from schedlab_core.slurm.scontrol import holds_config
from schedlab_core.slurm.text import first_stamp
from schedlab_core.traces.formats.scontrol import FREE_TEXT

_PAIR = re.compile(r"(?<!\S)(\w+)=(\S*)")
_OWNERS = re.compile(r"(?<!\S)(?:(?:Allow|Deny)?(?:Users|Accounts|Groups)|Owner)=([^\s(]+)", re.I)
_NODE_NUMBERS = (
    *("cputot", "cpuefctv", "corespeccount", "cpuspeclist", "sockets", "boards", "weight"),
    *("corespersocket", "threadspercore", "realmemory", "allocmem", "memspeclimit"),
)
_NODE_EQUIPMENT = ("nodename", "availablefeatures", "activefeatures", "features")
_RECORDS = {
    "partitions": ("PartitionName", keys.PARTITION),
    "reservations": ("ReservationName", keys.RESERVATION),
}


def owners(text: str) -> set[str]:
    lists = (listed for listed in _OWNERS.findall(text) if listed not in ("ALL", "N/A"))
    return {name.lstrip("-") for listed in lists for name in listed.split(",")}


def rewritten(kind: str, text: str, name: str, aliases: Aliases) -> str:
    if kind == "nodes":
        lines = [_node(record, aliases) for record in _records(text, "NodeName")]
    elif kind == "config" and "configuration data as of" in text.lower():
        lines = list(_config(text, aliases))
    elif holds_config(text):
        raise InputError(
            f"{name}: is a slurm.conf, and only scontrol's output can be anonymized; "
            "`schedlab collect slurm` exports that"
        )
    else:
        opener, known = _RECORDS[kind]
        lines = [
            " ".join(
                f"{key}={new_value(known, key, value, aliases)}"
                for key, value in record.items()
                if is_needed(known, key, value)
            )
            for record in _records(text, opener)
        ] or [f"No {kind} in the system"]
        if stamp := first_stamp(text):
            lines.insert(0, f"# {stamp.isoformat()}")
    return "".join(f"{line}\n" for line in lines)


def _config(text: str, aliases: Aliases) -> Iterator[str]:
    stamp = first_stamp(text)
    yield f"Configuration data as of {stamp.isoformat() if stamp else ''}"
    for key, value in re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(\S*)", text):
        if key == "SLURM_VERSION":
            yield f"{key:<23} = {aliases.scrubbed(value)}"
        elif is_needed(keys.CONFIG, key, value):
            yield f"{key:<23} = {new_value(keys.CONFIG, key, value, aliases)}"


def _records(text: str, opener: str) -> list[dict[str, str]]:
    records: list[dict[str, str]] = []
    for line in text.split("\n"):
        pairs = [] if line.lstrip().startswith("#") else _PAIR.findall(FREE_TEXT.sub("", line))
        if pairs and pairs[0][0].lower() == opener.lower():
            records.append({})
        for key, value in pairs if records else ():
            records[-1].setdefault(key, value)
    return records


def _node(record: dict[str, str], aliases: Aliases) -> str:
    kept = {}
    for key, value in record.items():
        if key.lower() in _NODE_EQUIPMENT:
            kept[key] = aliases.equipment(value)
        elif key.lower() in _NODE_NUMBERS:
            kept[key] = aliases.scrubbed(value)
        elif key.lower() in ("gres", "cfgtres"):
            kept[key] = aliases.resources(value)
        elif key.lower() == "partitions":
            kept[key] = aliases.names("partition", value)
        elif key.lower() == "state":
            kept[key] = value
    return " ".join(f"{key}={value}" for key, value in kept.items())
