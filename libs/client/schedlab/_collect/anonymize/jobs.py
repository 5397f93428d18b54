"""What sacct prints."""

import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from schedlab._collect.anonymize.aliases import Aliases
from schedlab_core.errors import InputError
from schedlab_core.tables import column_key
from schedlab_core.traces.delimited import possible_headers, read_delimited
from schedlab_core.traces.formats import sacct, sacct_lines
from schedlab_core.traces.formats.submit_line import scheduling_only
from schedlab_core.traces.numbers import map_text, matches
from schedlab_core.traces.options import ReadOptions

Columns = dict[str, pa.ChunkedArray]
"""By their headers."""

_NAMES = {"jobname": "job"} | {key: key for key in ("user", "account", "qos", "reservation")}
_RESOURCES = ("reqtres", "alloctres", "reqgres", "allocgres")
_RESOURCE_LIST = re.compile(r"([\w/:.@+-]+[=:][\d.]+[KMGTP]?(,|$))*")
_OPTION = re.compile(r"--([\w-]+)=(\S*)")
_NAMING_OPTIONS = {"job-name": "job"} | {
    kind: kind for kind in ("account", "reservation", "partition", "qos")
}


def read_columns(text: bytes, name: str) -> Columns:
    """Those that a run reads, parsed as it parses them. Job steps are left out."""
    wanted = sacct.TASKS.known.union(sacct.TASKS.for_slurm)
    header = next((h for h in possible_headers(text) if not sacct.TASKS.missing(h.keys)), None)
    if not header:
        raise InputError(f"{name}: is not the text that sacct prints; export it again")
    if is_plain := header.separator == "|" and not header.has_quotes:
        text, _ = sacct_lines.mend(text, header, wanted)
    raw = read_delimited(text, header, name, ReadOptions(), wanted, quoted=not is_plain)
    keep = raw.keep & ~matches(raw.text(raw.first_of("jobid", "jobidraw") or ""), r"^[\d_+]+\.")
    return {
        title: sacct_lines.with_bars(raw.text(key).filter(keep))
        for title, key in zip(header.names, header.keys, strict=True)
        if key in wanted
    }


def owners(columns: Columns) -> set[str]:
    named = (cells for title, cells in columns.items() if column_key(title) in ("user", "account"))
    return {name for cells in named for name in pc.unique(cells).to_pylist()}


def rewritten(columns: Columns, aliases: Aliases) -> bytes:
    # What Slurm wrote comes first, since it tells which of the users' words mean something.
    first = (*_RESOURCES, "nodelist", "partition", "qos")
    titles = sorted(columns, key=lambda title: column_key(title) not in first)
    made = {title: map_text(columns[title], _rule(column_key(title), aliases)) for title in titles}
    rows = pc.binary_join_element_wise(*(made[title] for title in columns), "|")
    return "\n".join(["|".join(columns), *rows.to_pylist(), ""]).encode()


def _rule(key: str, aliases: Aliases) -> Callable[[str], str]:
    def resources(cell: str) -> str:
        return aliases.resources(cell) if _RESOURCE_LIST.fullmatch(cell) else aliases.scrubbed(cell)

    def state(cell: str) -> str:
        """The state alone, since `CANCELLED by 1234` names a user."""
        found = re.fullmatch(r"([A-Z_]+|[a-z_]+)( by \S+)?", cell)
        return found[1] if found else aliases.scrubbed(cell)

    def rename(kind: str, name: str) -> str:
        return aliases.given(kind, name) if kind in _NAMING_OPTIONS.values() else name

    def option(found: re.Match[str]) -> str:
        # The words of a --wrap can pass for options, so any value may be anything.
        name, value = found.groups()
        return f"--{name}={value if name in _NAMING_OPTIONS else aliases.scrubbed(value)}"

    def submit_line(cell: str) -> str:
        return _OPTION.sub(option, scheduling_only(cell, rename))

    if key in _NAMES:
        return partial(aliases.name, _NAMES[key])
    rules: dict[str, Callable[[str], str]] = {
        **dict.fromkeys(_RESOURCES, resources),
        "partition": partial(aliases.names, "partition"),
        "nodelist": aliases.equipment,
        "state": state,
        "submitline": submit_line,
    }
    return rules.get(key, aliases.scrubbed)
