"""Why each of many requests cannot start on a cluster, for callers in Python."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, kernel, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.model_room import usable_room
from schedlab_core.model.speed import can_run, has_rates
from schedlab_core.model.uneven import Uneven, why_not_uneven
from schedlab_core.protocol.reasons import NO_GPU, NO_RATE, TOO_FEW_NODES
from schedlab_core.records import NONE, Ints, Record


class Verdicts(Struct):
    uneven: Uneven = nested(Uneven)
    requests: Ints = array()
    reasons: Ints = array()


@kernel
def why_not_any(uneven: Uneven, request: Record) -> int:
    """The reason that a task of any kind cannot start now, or FITS."""
    cluster, reason = uneven.cluster, why_not_uneven(uneven, request)
    if not has_rates(request) or reason not in (FITS, TOO_FEW_NODES):
        return reason
    workers = usable_room(cluster, request, NONE)
    if workers:
        return FITS if workers == request["workers"] else TOO_FEW_NODES
    for model in range(cluster.models):
        if can_run(cluster, request, request["workers"], model):
            return NO_GPU
    return NO_RATE


@entry
def judge_requests(verdicts: Verdicts) -> int:
    uneven = verdicts.uneven
    for at in range(len(verdicts.requests)):
        request = uneven.cluster.requests[verdicts.requests[at]]
        verdicts.reasons[at] = why_not_any(uneven, request)
    return 0


def reasons_against(cluster: Cluster, requests: Ints | None = None) -> Ints:
    """Return why each request cannot start, or FITS. By default all requests are judged."""
    if requests is None:
        requests = np.arange(len(cluster.requests))
    distinct, places = np.unique(requests, return_inverse=True)
    reasons = np.empty_like(distinct)
    judge_requests(Verdicts(uneven=Uneven(cluster), requests=distinct, reasons=reasons))
    return reasons[places]
