"""How completed tasks fared against an equal share of the cluster."""

import pyarrow as pa

from schedlab_core.records import Floats
from schedlab_core.results.measures.base import Column, Measures, Tasks, Values, mean


def _of_tasks(tasks: Tasks) -> Values:
    return _spread(tasks.ledger.fairness[tasks.completed.rows])


def _of_stored(tasks: pa.Table) -> Values:
    return _spread(tasks["finish_time_fairness"].drop_null().to_numpy())


def _spread(ratios: Floats) -> Values:
    return {
        "mean_finish_time_fairness": mean(ratios),
        "max_finish_time_fairness": float(ratios.max()) if len(ratios) else None,
    }


MEASURES = Measures(
    [
        Column(f"{key}_finish_time_fairness", "number", name, of_completed=True)
        for key, name in (
            ("mean", "mean finish-time fairness"),
            ("max", "worst finish-time fairness"),
        )
    ],
    of_tasks=_of_tasks,
    of_stored=_of_stored,
    stored_columns=("finish_time_fairness",),
)
