"""How often tasks left their nodes and kept their work."""

from schedlab_core.engine import state
from schedlab_core.results.measures.base import Column, Measures, Tasks, Values

_OUTCOMES = {"suspensions": state.SUSPENDED, "moves": state.MOVED, "resizes": state.RESIZED}


def _count(tasks: Tasks) -> Values:
    return {key: tasks.ledger.stops(outcome, tasks.rows) for key, outcome in _OUTCOMES.items()}


MEASURES = Measures([Column(key, "count", key, earlier=0) for key in _OUTCOMES], of_tasks=_count)
