"""The least cost: estimated run time on the node + `price_weight` × its price × the task's cores.

Run time is in seconds. Only what differs between nodes is counted: the time lost to a slowdown or
a slower GPU, the image pull and the data transfer. After ScheduleSimPy's policy of this name.
"""

from typing import Annotated

from pydantic import Field

from schedlab_core.compiled import Struct, entry, nested, real
from schedlab_core.model.fit import devices_taken
from schedlab_core.model.run_time import fetch_time, slowdown_factor
from schedlab_core.model.speed import has_rates, top_speed_at
from schedlab_core.policies.base import BuiltIn, Choice, Scorer
from schedlab_core.protocol.opening import Opening
from schedlab_core.settings.section import Section
from schedlab_core.units import MICROS, MILLI


class Params(Section):
    price_weight: Annotated[float, Field(ge=0, le=1e12)] = 1


class Odcs(Struct):
    choice: Choice = nested(Choice)
    price_weight: float = real()


@entry
def score_odcs(state: Odcs) -> int:
    choice = state.choice
    cluster = choice.cluster
    request = cluster.requests[choice.request]
    weighted_cores = state.price_weight * request["cpu"] / MILLI
    for at in range(choice.count):
        index = choice.candidates[at]
        node = cluster.nodes[index]
        factor = slowdown_factor(cluster, request, devices_taken(cluster, node, request))
        if has_rates(request):
            factor = 1 / top_speed_at(cluster, request, choice.workers, index)
        time = choice.estimate * (factor - 1) + fetch_time(cluster, index, request, choice.now)
        choice.scores[at] = -(time / MICROS + node["price"] * weighted_cores)
    return 0


def _prepare(choice: Choice, opening: Opening, params: Params) -> Scorer:
    hook = score_odcs.bind(Odcs(choice=choice, price_weight=float(params.price_weight)))
    can_slow = opening.gpu_shortfall != "forbid" or len(opening.speeds) > 0
    return Scorer(hook, local=not can_slow and not opening.images, per_task=can_slow)


POLICY = BuiltIn(
    "The least estimated run time plus price.", score_odcs, _prepare, Params, fills=True
)
