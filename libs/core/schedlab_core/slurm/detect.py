"""Which of Slurm's exports a file is, by its content."""

import re
from pathlib import Path

from schedlab_core.errors import InputError
from schedlab_core.slurm.entries import Kind
from schedlab_core.slurm.sacctmgr import find_header
from schedlab_core.slurm.scontrol import holds_config
from schedlab_core.slurm.text import cleaned, load_text

_HEAD = 1 << 20
_MARKS: dict[Kind, str] = {
    "config": r"^Configuration data as of",
    "partitions": r"(?<!\S)TotalNodes=",
    "reservations": r"^ReservationName=",
}
"""What one of scontrol's outputs has, and neither the others nor a slurm.conf."""


def joined_kinds(text: str) -> list[Kind]:
    """Of scontrol's outputs, if the text has more than one."""
    found = [kind for kind, mark in _MARKS.items() if re.search(mark, text, re.M)]
    return found if len(found) > 1 else []


def export_kind(path: Path) -> Kind | None:
    """Its key in the section `slurm`. None for any other file, and for one that cannot be read."""
    try:
        return kind_of(load_text(path, path.name))
    except InputError:
        return None


def kind_of(text: str) -> Kind | None:
    head = cleaned(text[:_HEAD])
    if header := find_header(head.split("\n", 100)):
        return header.kind
    if re.search(r"^[ \t]*(ReservationName ?=|No reservations in the system)", head, re.I | re.M):
        return "reservations"
    if holds_config(head):
        return "config"
    if re.search(r"^[ \t]*(PartitionName ?=|No partitions in the system)", head, re.I | re.M):
        return "partitions"
    return None
