"""Facts about the trial itself: its size, its digest, and the scheduler's speed."""

from schedlab_core.engine import state
from schedlab_core.results.digest import digest_of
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
        "digest": digest_of(ledger),
    }


MEASURES = Measures(
    [
        Column("decision_us", "number", "decision time", symbol="µs"),
        *(Column(key, "count") for key in ("nodes", "gpus", "faults")),
        Column("reproducible", "flag"),
        Column("digest", "text"),
    ],
    of_trial=_facts,
)
