"""Planning a job with the policy, clear of downtime.

The policy places a job's components in turn. If that shuts a later one out although packing finds
room for all, they go where packing puts them. It is not asked about an uneven task.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.model.model_room import has_room_on
from schedlab_core.model.speed import has_rates
from schedlab_core.model.uneven import is_uneven
from schedlab_core.records import NONE, Flags, Ints, Records
from schedlab_core.scheduling.parts.closing import Place, is_clear, list_closed
from schedlab_core.scheduling.parts.one_model import choose_model, keep_to, lift, may_stand
from schedlab_core.scheduling.parts.packing import pack, spread_unevenly
from schedlab_core.scheduling.parts.placement import estimated_end, plan, restrict
from schedlab_core.scheduling.parts.planner import COMPONENT, DECLINED, NO_ROOM, PLANNED
from schedlab_core.scheduling.parts.view import View, occupy_task


class JobPlans(Struct):
    view: View = nested(View)
    place: Place = nested(Place)  # the view's cluster; an uneven search there obeys `placer.taken`
    components: Records = array(COMPONENT)
    may_decline: int = integer()
    picks_model: Flags = array(np.bool_)  # as the planner has it
    is_open: Ints = array()  # by GPU model: whether it is still to be tried


@kernel
def plan_one(plans: JobPlans, number: int) -> bool:
    view, cluster, task = plans.view, plans.view.cluster, plans.view.tasks.rows[number]
    request, wanted = cluster.requests[task["request"]], task["model"]
    is_as_asked = task["workers"] == request["workers"] and wanted == NONE
    if not has_rates(request) or (is_as_asked and not plans.picks_model[task["request"]]):
        return _plan_on(plans, number, wanted)
    count = model = 0
    for each in range(cluster.models):
        is_open = wanted in (NONE, each) and has_room_on(cluster, request, task["workers"], each)
        plans.is_open[each], count, model = is_open, count + is_open, each if is_open else model
    for _ in range(count):
        if count > 1:
            model = choose_model(view, number, plans.is_open)
        if model == NONE or _plan_on(plans, number, model):
            return model != NONE
        plans.is_open[model] = 0
    return False


@kernel
def _plan_on(plans: JobPlans, number: int, model: int) -> bool:
    keep_to(plans.view, number, model)
    planned = _plan_clear(plans, number)
    lift(plans.view, number)
    return planned and may_stand(plans.view, number, model)


@kernel
def _plan_clear(plans: JobPlans, number: int) -> bool:
    view, place, placer = plans.view, plans.place, plans.view.placer
    restricted, least_end = placer.restricted, 0
    while True:
        count = list_closed(place, number, view.now, least_end, True)
        for at in range(count):
            placer.taken[place.closed[at]] = placer.restricted = 1
        if is_uneven(view.cluster.requests[view.tasks.rows[number]["request"]]):
            planned = spread_unevenly(place, number)
        else:
            planned = plan(view, number)
        for at in range(count):
            placer.taken[place.closed[at]] = 0
        placer.restricted = restricted
        if not planned or is_clear(place.downtime, number):
            return planned
        least_end = estimated_end(view, number)  # its slowest worker keeps the others there


@kernel
def plan_components(plans: JobPlans, first: int, end: int) -> int:
    """Plan those that these rows give their turn to, and return the outcome."""
    place, now = plans.place, plans.view.now
    if not pack(place, plans.components, first, end, now):
        return NO_ROOM
    if _plan_in_turn(plans, first, end, False):
        return PLANNED
    if plans.view.placer.failed or not pack(place, plans.components, first, end, now):
        return DECLINED
    if plans.may_decline:
        return PLANNED if _plan_in_turn(plans, first, end, True) else DECLINED
    for at in range(first, end):
        if not is_clear(place.downtime, plans.components[at]["turn"]):
            return DECLINED
    return PLANNED


@kernel
def _plan_in_turn(plans: JobPlans, first: int, end: int, as_packed: bool) -> bool:
    """`as_packed`: the policy may only take or refuse the nodes that each has in its plan."""
    view, placer, at = plans.view, plans.view.placer, first
    placed = placer.choice.placed
    while at < end:
        number = plans.components[at]["turn"]
        task = view.tasks.rows[number]
        if as_packed:
            restrict(view, 1)
            for row in range(task["first_row"], task["end_row"]):
                placer.taken[view.tasks.workers[row]["node"]] = 0
        planned = plan_one(plans, number)
        if as_packed:
            restrict(view, 0)
        if not planned:
            break
        occupy_task(view, number, 1)
        placer.choice.placed += task["workers"]
        at += 1
    for held in range(first, at):
        occupy_task(view, plans.components[held]["turn"], -1)
    placer.choice.placed = placed
    return at == end
