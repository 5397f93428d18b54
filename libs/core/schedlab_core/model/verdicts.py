"""Why each of many requests cannot start on a cluster, for callers in Python."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.uneven import Uneven, why_not_uneven
from schedlab_core.records import Ints


class Verdicts(Struct):
    uneven: Uneven = nested(Uneven)
    requests: Ints = array()
    reasons: Ints = array()


@entry
def judge_requests(verdicts: Verdicts) -> int:
    uneven = verdicts.uneven
    for at in range(len(verdicts.requests)):
        request = uneven.cluster.requests[verdicts.requests[at]]
        verdicts.reasons[at] = why_not_uneven(uneven, request)
    return 0


def reasons_against(cluster: Cluster, requests: Ints | None = None) -> Ints:
    """Return why each request cannot start, or FITS. By default all requests are judged."""
    if requests is None:
        requests = np.arange(len(cluster.requests))
    distinct, places = np.unique(requests, return_inverse=True)
    reasons = np.empty_like(distinct)
    judge_requests(Verdicts(uneven=Uneven(cluster), requests=distinct, reasons=reasons))
    return reasons[places]
