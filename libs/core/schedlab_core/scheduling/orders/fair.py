"""First the queue whose dominant share (Ghodsi et al., NSDI 2011) over its weight is least."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, nested
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import UNLIMITED, Records, record
from schedlab_core.scheduling.orders.base import BuiltInOrder, Order, Ranking
from schedlab_core.units import MILLI

CAPACITY = record("", "cpu memory disk gpu")


class Shares(Struct):
    ranking: Ranking = nested(Ranking)
    capacity: Records = array(CAPACITY)  # one row: the whole cluster's


@entry
def rank_by_share(shares: Shares) -> int:
    ranking, capacity = shares.ranking, shares.capacity[0]
    cluster = ranking.view.cluster
    usage = cluster.usage[ranking.queue]
    dominant = max(
        usage["cpu"] / capacity["cpu"],
        usage["memory"] / capacity["memory"],
        usage["disk"] / capacity["disk"],
        usage["gpu"] / capacity["gpu"],
    )
    ranking.rank = dominant / cluster.queues[ranking.queue]["weight"]
    return 0


def _prepare(ranking: Ranking, opening: Opening) -> Order:
    nodes = opening.nodes
    amounts = nodes["cpu"], nodes["memory"], nodes["disk"], nodes["gpus"] * MILLI
    # A resource that is unlimited or absent is infinite, so that it has no say.
    totals = [each.sum() if 0 < each.max() < UNLIMITED else np.inf for each in amounts]
    shares = Shares(ranking=ranking, capacity=np.array([tuple(totals)], CAPACITY))
    return Order(ranking, rank=rank_by_share.bind(shares))


ORDER = BuiltInOrder(_prepare, (rank_by_share,))
