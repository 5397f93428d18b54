"""The highest priority first."""

from schedlab_core.compiled import entry
from schedlab_core.scheduling.orders.base import Ranking, by_key


@entry
def key_by_priority(ranking: Ranking) -> int:
    view = ranking.view
    request = view.cluster.requests[view.tasks.rows[ranking.task]["request"]]
    ranking.keys[ranking.task] = ~request["priority"]  # unlike its negation, this never overflows
    return 0


ORDER = by_key(key_by_priority)
