"""Keeping a plan to one GPU model, and letting the policy choose which."""

from schedlab_core.compiled import kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import SLOW
from schedlab_core.model.fit import is_mixed
from schedlab_core.model.gpu_models import devices_of, model_of
from schedlab_core.model.uneven import is_uneven
from schedlab_core.records import NONE, Ints
from schedlab_core.scheduling.parts.placement import present
from schedlab_core.scheduling.parts.placer import choose_node
from schedlab_core.scheduling.parts.view import View

_BARRED = 2
"""The bit that this file sets in the placer's `taken` and `restricted`."""


@kernel
def keep_to(view: View, number: int, model: int) -> None:
    """Until `lift`, let the task have no GPU of another model than this, unless it is NONE.

    A task that asks for one worker and is given several also keeps off nodes whose link is down.
    """
    cluster, placer, task = view.cluster, view.placer, view.tasks.rows[number]
    request = cluster.requests[task["request"]]
    has_grown = request["workers"] == 1 and task["workers"] > 1 and not is_uneven(request)
    if model == NONE and not has_grown:
        return
    placer.restricted |= _BARRED
    for index in range(len(cluster.nodes)):
        lacks_model = model != NONE and not devices_of(cluster, index, model)
        if lacks_model or (has_grown and not cluster.nodes[index]["link_up"]):
            placer.taken[index] |= _BARRED
    for layout in range(cluster.layouts):
        placer.accepted[layout] = cluster.accepted[request["model_set"], layout]
        if model != NONE:
            cluster.accepted[request["model_set"], layout] &= cluster.model_devices[model, layout]


@kernel
def lift(view: View, number: int) -> None:
    cluster, placer = view.cluster, view.placer
    if placer.restricted & _BARRED:
        model_set = cluster.requests[view.tasks.rows[number]["request"]]["model_set"]
        for layout in range(cluster.layouts):
            cluster.accepted[model_set, layout] = placer.accepted[layout]
        _unbar(view)


@kernel
def may_stand(view: View, number: int, model: int) -> bool:
    """Whether a plan that was kept to the model holds once that is lifted.

    Where GPUs are optional, a worker that is short of them must take those of other models too.
    """
    cluster, task = view.cluster, view.tasks.rows[number]
    if model == NONE or cluster.shortfall != SLOW:
        return True
    for row in range(task["first_row"], task["end_row"]):
        worker = view.tasks.workers[row]
        is_short = bit_count(worker["devices"]) < cluster.requests[task["request"]]["gpus"]
        if is_short and is_mixed(cluster, cluster.nodes[worker["node"]]):
            return False
    return True


@kernel
def _unbar(view: View) -> None:
    view.placer.restricted &= ~_BARRED
    for index in range(len(view.placer.taken)):
        view.placer.taken[index] &= ~_BARRED


@kernel
def choose_model(view: View, number: int, is_open: Ints) -> int:
    """That of the GPU which the policy picks for the first worker, of the open models; or NONE."""
    cluster, placer = view.cluster, view.placer
    placer.restricted |= _BARRED
    for index in range(len(cluster.nodes)):
        if _first_open(view, index, is_open) == NONE:
            placer.taken[index] |= _BARRED
    present(view, number)
    placer.choice.worker = 0
    index = choose_node(placer)
    _unbar(view)
    if index == NONE:
        return NONE
    model = model_of(cluster, index, placer.devices)
    return model if model != NONE and is_open[model] else _first_open(view, index, is_open)


@kernel
def _first_open(view: View, index: int, is_open: Ints) -> int:
    for model in range(view.cluster.models):
        if is_open[model] and devices_of(view.cluster, index, model):
            return model
    return NONE
