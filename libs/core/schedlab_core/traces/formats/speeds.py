"""A speed table: `kind, gpu_model, gpus, nodes, rate`."""

from collections.abc import Callable, Collection
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.speed_table import ANY_NODES, MAX_RATES, SPEED_SCHEMA
from schedlab_core.tables import canonical_gpu_model
from schedlab_core.task_columns import MAX_RATE, MAX_WORKERS, MIN_RATE
from schedlab_core.traces.formats.base import TableFormat
from schedlab_core.traces.formats.mapping import Columns
from schedlab_core.traces.numbers import BLANKS, integers, is_among, map_text, matches
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.units import MILLI

_ANY = (*BLANKS, "any", "*")
_SYNONYMS = {
    "gpu_model": ("gpu", "gpu_type", "gpu_name", "model", "device", "accelerator"),
    "nodes": ("num_nodes", "node_count", "servers", "hosts", "machines"),
}
_BYTES_PER_ROW = 1000
"""Of a SpeedTable, if each row is of a kind of its own."""


def model_named(text: str) -> str:
    """Blank for any model."""
    return "" if text.strip().lower() in _ANY else canonical_gpu_model(text)


def first_clash(rows: pa.Table, place: Callable[[int], str]) -> tuple[int, str] | None:
    """A row that contradicts an earlier one, and how."""
    cases: dict[tuple[object, ...], int] = {}
    sizes: dict[tuple[object, ...], int] = {}
    *columns, rates = rows.to_pydict().values()
    for row, case in enumerate(zip(*columns, strict=True)):
        if rates[earlier := cases.setdefault(case, row)] != rates[row]:
            return row, (
                f"gives the rate {rates[row]}, and {place(earlier)} gives {rates[earlier]} for the "
                "same kind, gpu_model, gpus and nodes; keep one"
            )
        if bool(rates[earlier := sizes.setdefault(case[:-1], row)]) != bool(rates[row]):
            return row, (
                f"gives the rate {rates[row]}, and {place(earlier)} gives {rates[earlier]} for the "
                "same GPUs on other nodes. A rate of 0 holds on any number of nodes; remove that "
                "row, or give it a small rate"
            )
    return None


def check_other_columns(keys: Collection[str], name: str) -> None:
    """Refuse a misspelt column of models or nodes, or the rates would silently hold for any."""
    for ours, synonyms in _SYNONYMS.items():
        for key in () if ours in keys else keys:
            if key not in SPEEDS.known and get_close_matches(key, (ours, *synonyms), cutoff=0.8):
                raise InputError(
                    f"{name}: unknown column {key!r}; did you mean {ours!r}? Rename or remove it"
                )


def _speeds(raw: RawTable) -> pa.Table:
    if len(raw) > MAX_RATES:
        raise InputError(
            f"{raw.name}: has more than the limit of {MAX_RATES:,} rates; list fewer, "
            "since those between are interpolated"
        )
    limits.expect(raw.name, len(raw) * _BYTES_PER_ROW)
    columns = Columns(raw)
    kinds, models = columns.names("kind"), columns.text("gpu_model")
    raw.refuse(matches(models, r"\|"), "gpu_model", "names several models; give each its own row")
    models = map_text(models, model_named)
    gpus = columns.amount("gpus", least=1 / MILLI, most=1e9)
    if "nodes" in raw and is_among(cells := raw.text("nodes"), ("any", "*")).any():
        raw.columns["nodes"] = pc.if_else(is_among(cells, _ANY), "", cells)
    nodes = columns.amount("nodes", blank=ANY_NODES, least=1, most=MAX_WORKERS, whole=True)
    rates = columns.amount("rate", most=MAX_RATE)
    why = f"is under {MIN_RATE:g}; write 0 if the task cannot run so"
    raw.refuse((rates > 0) & (rates < MIN_RATE), "rate", why)
    table = pa.table(
        [kinds, models, integers(gpus, MILLI), integers(nodes), np.abs(rates)], SPEED_SCHEMA.names
    )
    kept = np.flatnonzero(raw.keep)
    if clash := first_clash(table.take(kept), lambda row: raw.place(kept[row])):
        raise InputError(f"{raw.name}, {raw.place(kept[clash[0]])}: {clash[1]}")
    return table


SPEEDS = TableFormat(
    "schedlab",
    "speeds",
    required=("kind", "gpus", "rate"),
    optional=("gpu_model", "nodes"),
    numeric=("gpus", "nodes", "rate"),
    decode=_speeds,
)
