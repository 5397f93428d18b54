"""Which format a file is in, by its content."""

import re
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

import pyarrow as pa

from schedlab_core.errors import InputError
from schedlab_core.traces.formats import (
    acme,
    kubernetes,
    openb,
    own,
    philly,
    sacct,
    scontrol,
    sinfo,
    slurm_conf,
    speeds,
    spot,
    swf,
)
from schedlab_core.traces.formats.base import TableFormat
from schedlab_core.traces.formats.mapping import source_of
from schedlab_core.traces.options import FormatName, ReadOptions
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.traces.trace import Kind


class TextFormat(NamedTuple):
    """A format with no header row."""

    name: FormatName
    kind: Kind
    looks_like: Callable[[str], bool]
    read: Callable[[bytes, str, ReadOptions], tuple[RawTable, pa.Table]]


TABLE_FORMATS = (
    own.TASKS,
    own.NODES,
    openb.TASKS,
    openb.NODES,
    spot.TASKS,
    spot.NODES,
    acme.HELIOS,
    acme.ACME,
    philly.NODES,
    sacct.TASKS,
    speeds.SPEEDS,
)
TEXT_FORMATS = (
    TextFormat("swf", "tasks", swf.looks_like, swf.read),
    TextFormat("philly", "tasks", philly.looks_like_jobs, philly.read_jobs),
    TextFormat("philly", "nodes", philly.looks_like_machines, philly.read_machines),
    TextFormat("kubernetes", "nodes", kubernetes.looks_like, kubernetes.read),
    TextFormat("scontrol", "nodes", scontrol.looks_like, scontrol.read),
    TextFormat("slurm.conf", "nodes", slurm_conf.looks_like, slurm_conf.read),
    TextFormat("sinfo", "nodes", sinfo.looks_like, sinfo.read),
)


def _slurm_document(lists: str) -> str:
    return rf'\A\s*\{{(?s:.*)"({lists})"\s*:\s*\[|^({lists}):\s*(- |\[\])'


_NEAR_MISSES = {
    r"\bJobID\b.*\n *-{5,} +-{3,}": "is sacct's output in columns, which cuts values short; "
    "run sacct again with --parsable2",
    r"\A\d[^|\n]*\|(.*\|)?\d{4}-\d\d-\d\dT|\A.*\|(billing|cpu)=\d": "looks like sacct's output "
    "with no header; give the list of its --format as `fields:` (--fields), "
    "or run sacct again without --noheader",
    _slurm_document("jobs"): "is Slurm's JSON or YAML, which is not read; export the jobs with "
    f"`{sacct.COMMAND}`",
    _slurm_document("nodes|sinfo|partitions"): "is Slurm's JSON or YAML, which is not read; "
    "export the nodes with `scontrol --all show nodes`",
    r"\Aversion https://git-lfs": "is a Git LFS pointer; run `git lfs pull` to get the data",
    r"\ANAME +STATUS +ROLES": "is kubectl's table, which has no capacities; "
    "use `kubectl get nodes -o json`",
}
_HEAD_BYTES = 1 << 20


def text_format(text: bytes, name: str, options: ReadOptions) -> TextFormat | None:
    head = text[:_HEAD_BYTES].decode(errors="ignore")
    if named := [found for found in TEXT_FORMATS if found.name == options.format]:
        return next((found for found in named[1:] if found.looks_like(head)), named[0])
    for pattern, advice in _NEAR_MISSES.items():
        if re.search(pattern, head[:4096], re.M) and not kubernetes.looks_like(head):
            raise InputError(f"{name}: {advice}")
    if options.format:
        return None
    return next((found for found in TEXT_FORMATS if found.looks_like(head)), None)


def table_formats(kind: Kind | None, options: ReadOptions, name: str) -> list[TableFormat]:
    """The formats that the options leave open."""
    if not options.columns:
        return [found for found in TABLE_FORMATS if options.format in (None, found.name)]
    if options.format not in (None, "schedlab"):
        raise InputError(f"{name}: `columns` maps a table that has no format; leave out `format`")
    if kind is None and any(source_of(options, ours).total for ours in options.columns):
        kind = "tasks"
    if kind is None:
        only_nodes = options.columns.keys() & (own.NODES.known - own.TASKS.known)
        if not only_nodes and options.columns.keys() <= own.NODES.known:  # the header will tell
            return [own.as_mapped(each, options, name) for each in (own.TASKS, own.NODES)]
        kind = "nodes" if only_nodes else "tasks"
    return [own.as_mapped(own.TASKS if kind == "tasks" else own.NODES, options, name)]


def complete_format(formats: Iterable[TableFormat], keys: Collection[str]) -> TableFormat | None:
    return next((found for found in formats if not found.missing(keys)), None)


def no_format(
    formats: Iterable[TableFormat],
    headers: Iterable[Collection[str]],
    kind: Kind | None,
    name: str,
    options: ReadOptions,
) -> InputError:
    """Names the columns that the nearest format misses."""
    if kind == "speeds":
        return _no_speeds(headers, name)
    pairs = [(found, keys) for keys in headers for found in formats]
    if pairs:
        nearest, keys = max(
            pairs,
            key=lambda pair: (
                len(pair[0].known.intersection(pair[1])) - len(pair[0].missing(pair[1])) / 2,
                pair[0].kind == kind,
                len(pair[1]),
            ),
        )
        missing = nearest.missing(keys)
        if options.format or options.columns or len(nearest.known.intersection(keys)) >= 2:
            others = [key for key in keys if key not in nearest.known]
            wanted = ", ".join(_with_hint(need, others) for need in missing)
            return InputError(
                f"{name}: lacks the column{'s' * (len(missing) > 1)} {wanted}, which a list of "
                f"{nearest.kind} in the {nearest.name} format needs. It has: {_listed(keys)}. "
                "Add what is missing, or map its columns to ours with `columns:` (--column)"
            )
    names = dict.fromkeys(found.name for found in (*TABLE_FORMATS, *TEXT_FORMATS))
    first = f" Its first row of cells is: {_listed(pairs[0][1])}." if pairs else ""
    return InputError(
        f"{name}: is in no format that schedlab knows ({', '.join(names)}).{first} A table needs "
        "a header row, or `fields:` (--fields); map its columns to ours with `columns:` (--column)"
    )


def _no_speeds(headers: Iterable[Collection[str]], name: str) -> InputError:
    form = speeds.SPEEDS
    keys = max(headers, key=lambda each: len(form.known.intersection(each)), default=())
    others = [key for key in keys if key not in form.known]
    missing = ", ".join(_with_hint(need, others) for need in form.missing(keys))
    return InputError(
        f"{name}: lacks {missing}. A speed table has a header row, with kind, gpus and rate, and "
        "perhaps gpu_model and nodes" + f". It has: {_listed(keys)}" * bool(keys)
    )


def _with_hint(need: str, others: list[str]) -> str:
    near = get_close_matches(need, others, n=1)
    return need.replace("/", " or ") + (f" (is it {near[0]!r}?)" if near else "")


def _listed(keys: Collection[str]) -> str:
    text = ", ".join(key if key.isprintable() else repr(key) for key in keys)
    return text if len(text) <= 300 else text[:300] + "…"
