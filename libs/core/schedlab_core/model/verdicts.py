"""Why each of many requests cannot start on a cluster, for callers in Python."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import why_not
from schedlab_core.records import Ints


class Verdicts(Struct):
    cluster: Cluster = nested(Cluster)
    requests: Ints = array()
    reasons: Ints = array()


@entry
def judge_requests(verdicts: Verdicts) -> int:
    cluster = verdicts.cluster
    for at in range(len(verdicts.requests)):
        verdicts.reasons[at] = why_not(cluster, cluster.requests[verdicts.requests[at]])
    return 0


def reasons_against(cluster: Cluster, requests: Ints | None = None) -> Ints:
    """Return why each request cannot start, or FITS. By default all requests are judged."""
    if requests is None:
        requests = np.arange(len(cluster.requests))
    distinct, places = np.unique(requests, return_inverse=True)
    reasons = np.empty_like(distinct)
    judge_requests(Verdicts(cluster=cluster, requests=distinct, reasons=reasons))
    return reasons[places]
