"""The tables that sacctmgr and sshare print: with `-P`, with `-p`, or in columns."""

import csv
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from schedlab_core.errors import InputError
from schedlab_core.slurm import keys
from schedlab_core.slurm.entries import COMMANDS, Entry, Export, Kind, find_key, read_entry
from schedlab_core.slurm.keys import Keys, plain
from schedlab_core.slurm.text import first_stamp, stamp_in

DEPTH = "Depth"
"""How far an account's name is indented, which shows the tree."""
_KEYS: dict[Kind, Keys] = {"shares": keys.SHARE, "associations": keys.ASSOCIATION, "qos": keys.QOS}
_HEADER_WITHIN = 50
_RULER = re.compile(r" *-{2,}( +-+)* *")
_NO_ROW = re.compile(r"#|```|~~~|\S*[$%>#](\s|$)|\[\S+ \S+\][$#]|PS \S+>|\(\S+\) \S")
"""A comment, a fence or a prompt."""


class Header(NamedTuple):
    line: int
    kind: Kind
    names: list[str]
    split: Callable[[str], list[str]]


def find_header(lines: list[str]) -> Header | None:
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for split in _splitters(line, "".join(lines[index + 1 : index + 2])):
            names = [cell.strip() for cell in split(line)]
            if kind := _kind_of([name for name in names if name]):
                return Header(index, kind, names, split)
    return None


def _splitters(line: str, below: str) -> Iterator[Callable[[str], list[str]]]:
    if _RULER.fullmatch(below):
        starts = [0, *(dashes.end() + 1 for dashes in re.finditer("-+", below))][:-1]
        spans = list(map(slice, starts, [*starts[1:], None]))
        yield lambda row: [row[span] for span in spans]
    if separator := next((each for each in "|\t;," if each in line), None):

        def split(row: str) -> list[str]:
            try:
                return next(csv.reader([row], delimiter=separator))
            except csv.Error:  # a cell that is longer than the module allows
                return row.split(separator)

        yield split


def _kind_of(names: list[str]) -> Kind | None:
    have = set(map(plain, names))
    if have & {"jobid", "jobidraw", "submit", "start", "task", "node", "nodelist"}:
        return None
    kind: Kind = "qos"
    if have & {"account", "acct"}:
        kind = "shares" if have & {"rawusage", "rawshares"} else "associations"
    elif not have & {"name", "qos"}:
        return None
    known = sum(_KEYS[kind].knows(name) or plain(name) in keys.ONE_TRES for name in names)
    return kind if known >= 2 and known > len(names) * 2 / 3 else None


def _rows(text: str, name: str) -> Iterator[tuple[datetime | None, Entry]]:
    """An export's rows, each with the last time that the file gave before it."""
    lines = text.rstrip("\n").split("\n")
    if re.match(r"Total\b", lines[-1]):  # a spreadsheet's; Slurm's names are in lower case
        del lines[-1]
    header = find_header(lines)
    assert header, "the caller has checked the file's kind"
    known, names = _KEYS[header.kind], header.names
    if len(set(map(plain, filter(None, names)))) < len(list(filter(None, names))):
        raise InputError(f"{name}, line {header.line + 1}: names a column twice")
    indented = next((at for at, each in enumerate(names) if plain(each) == "account"), None)
    taken, cluster = None, {}
    for index, line in enumerate(lines):
        taken = stamp_in(line) or taken
        if line.startswith("CLUSTER: "):  # as --clusters prints
            cluster = {"Cluster": line.removeprefix("CLUSTER: ").strip()}
            continue
        is_prose = _NO_ROW.match(line.lstrip()) or _RULER.fullmatch(line)
        if index <= header.line or is_prose or not line.strip(" \t|;,"):
            continue
        place, cells = f"{name}, line {index + 1}", header.split(line)
        texts = [cell.strip() for cell in cells]
        if texts == names:
            continue
        if len(texts) < len(names) - (not names[-1]) or any(texts[len(names) :]):
            raise InputError(
                f"{place}: has {len(cells)} columns where the header has {len(names)}; "
                f"export it again with `{COMMANDS[header.kind]}`"
            )
        given = {
            column: cell for column, cell in zip(names, texts, strict=False) if column and cell
        }
        for column, cell in given.items():
            is_needed = find_key(known, column, cell) and plain(column) != "qos"
            if cell.endswith("+") and is_needed:
                raise InputError(
                    f"{place}: {column}: {cell!r} is cut short; "
                    f"export it again with `{COMMANDS[header.kind]}`"
                )
        entry = read_entry(known, cluster | given, place)
        if indented is not None:
            entry.put(DEPTH, len(cells[indented]) - len(cells[indented].lstrip()))
        yield taken, entry


def read_qos(text: str, name: str) -> Export:
    found: dict[str, Entry] = {}
    for _, entry in _rows(text, name):
        if not (title := entry.get("Name")) or title in found:
            cause = f"the QOS {title!r} is listed twice" if title else "names no QOS"
            raise InputError(f"{entry.place}: {cause}")
        found[title] = entry
    return Export(name, list(found.values()), first_stamp(text))


def read_associations(text: str, name: str) -> Export:
    # `show user withassoc` has a row for a user with no association.
    entries = [entry for _, entry in _rows(text, name) if entry.get("Account")]
    return Export(name, entries, first_stamp(text))


def read_shares(text: str, name: str) -> list[Export]:
    """A snapshot for each time that the file gives."""
    snapshots: dict[datetime | None, list[Entry]] = {}
    seen = set()
    for taken, entry in _rows(text, name):
        if not entry.get("Account"):
            raise InputError(f"{entry.place}: names no account")
        # A user has a row for each of their partitions, but an account has one.
        if (row := (taken, entry.get("Cluster"), entry.get("Account"))) in seen and not entry.get(
            "User"
        ):
            raise InputError(
                f"{entry.place}: lists the account {entry.get('Account')} again; keep one "
                "snapshot, or start each with its time, as in `# 2025-03-01T07:00:00+0100`"
            )
        seen |= set() if entry.get("User") else {row}
        snapshots.setdefault(taken, []).append(entry)
    return [Export(name, entries, taken) for taken, entries in snapshots.items()]
