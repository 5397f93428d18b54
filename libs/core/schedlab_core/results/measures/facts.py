"""Facts about the trial itself: its size, its digest, and the scheduler's speed."""

import hashlib

from schedlab_core.engine import state
from schedlab_core.protocol.features import AMOUNTS, HOLDS
from schedlab_core.results.ledger import Ledger
from schedlab_core.results.measures.base import Column, Measures, Values
from schedlab_core.results.timeline import Timeline


def _facts(ledger: Ledger, _: Timeline) -> Values:
    starts, rejections = ledger.placements["worker"] == 0, ledger.tasks["state"] == state.REJECTED
    decisions = int(starts.sum() + rejections.sum())
    return {
        "decision_us": ledger.outcome.deciding_ns / 1000 / decisions if decisions else None,
        "nodes": len(ledger.opening.nodes),
        "gpus": ledger.gpus,
        "faults": len(ledger.outcome.faults),
        "reproducible": not ledger.inputs.settings.model.decision_time_scale,
        "digest": _digest(ledger),
    }


def _digest(ledger: Ledger) -> str:
    """Of what happened to each task and where, by number: no name and no wall-clock time."""
    tasks, rows = ledger.tasks, ledger.placements
    digest = hashlib.sha256(f"{len(tasks['state'])} {len(rows['task'])}".encode())
    digest.update(tasks["submit"].data)
    digest.update((tasks["reason"] * 8 + tasks["state"]).astype("<i2").data)
    digest.update((rows["task"] * 4 + rows["outcome"]).astype("<i8").data)
    digest.update(rows["node"].astype("<i4").data)
    for name in ("devices", "start", "end"):
        digest.update(rows[name].data)
    if rows["outcome"].max(initial=0) >= state.SUSPENDED:  # these overflow their two bits above
        digest.update(rows["outcome"].astype("<i1").data)
    features, amounts = ledger.opening.features, ("cpu", "memory")
    if AMOUNTS in features and any((rows[name] != ledger.placed[name]).any() for name in amounts):
        for name in amounts:
            digest.update(rows[name].data)
    if HOLDS in features and rows["ineligible"].any():
        digest.update(rows["ineligible"].data)
    return digest.hexdigest()


MEASURES = Measures(
    [
        Column("decision_us", "number", "decision time", symbol="µs"),
        *(Column(key, "count") for key in ("nodes", "gpus", "faults")),
        Column("reproducible", "flag"),
        Column("digest", "text"),
    ],
    of_trial=_facts,
)
