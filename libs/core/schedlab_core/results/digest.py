"""A trial's digest: a hash of what happened to each task and where."""

import hashlib
from itertools import pairwise

import numpy as np

from schedlab_core.engine import state
from schedlab_core.protocol.features import AMOUNTS, HOLDS
from schedlab_core.records import Ints, Records
from schedlab_core.results.ledger import Ledger

MOST_WORKERS = 1 << 31
"""Fewer workers are hashed one by one, as in stored digests. More are hashed by row."""
_BLOCK = 1 << 15
"""About so many workers are spelled out at once, which stay in the processor's cache."""


def digest_of(ledger: Ledger) -> str:
    """It goes by numbers alone: no name and no wall-clock time."""
    tasks, counts = ledger.tasks, ledger.placements["count"]
    workers, columns = int(counts.sum()), _columns(ledger)
    digest = hashlib.sha256(f"{len(tasks['state'])} {workers}".encode())
    digest.update(tasks["submit"].data)
    digest.update((tasks["reason"] * 8 + tasks["state"]).astype("<i2").data)
    if workers >= MOST_WORKERS:
        columns.append(counts)
    if len(counts) < workers < MOST_WORKERS:
        blocks = _blocks(counts)
        for column in columns:
            for block in blocks:
                digest.update(column[block].repeat(counts[block]).data)
    else:
        for column in columns:
            digest.update(column.data)
    return digest.hexdigest()


def _columns(ledger: Ledger) -> list[Records]:
    """By placement: what holds for each of its workers."""
    rows, features = ledger.placements, ledger.opening.features
    columns = [(rows["task"] * 4 + rows["outcome"]).astype("<i8"), rows["node"].astype("<i4")]
    columns += [rows[name] for name in ("devices", "start", "end")]
    if rows["outcome"].max(initial=0) >= state.SUSPENDED:  # these overflow their two bits above
        columns.append(rows["outcome"].astype("<i1"))
    if AMOUNTS in features:
        held = {name: rows[name] // rows["count"] for name in ("cpu", "memory")}
        if any((each != ledger.placed[name]).any() for name, each in held.items()):
            columns += held.values()
    if HOLDS in features and rows["ineligible"].any():
        columns.append(rows["ineligible"])
    return columns


def _blocks(counts: Ints) -> list[slice]:
    ends = counts.cumsum()
    cuts = np.searchsorted(ends, np.arange(0, ends[-1], _BLOCK)).tolist()
    return [slice(*pair) for pair in pairwise([*cuts, len(counts)])]
