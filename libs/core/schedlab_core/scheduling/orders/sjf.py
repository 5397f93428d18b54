"""The shortest estimate first."""

from schedlab_core.compiled import entry
from schedlab_core.scheduling.orders.base import Ranking, by_key


@entry
def key_by_estimate(ranking: Ranking) -> int:
    ranking.keys[ranking.task] = ranking.view.tasks.rows[ranking.task]["estimate"]
    return 0


ORDER = by_key(key_by_estimate)
