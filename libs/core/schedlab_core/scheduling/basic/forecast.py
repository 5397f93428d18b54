"""Whether the policy would place every task of a group in the way of EASY's reservation.

If a policy is monotone in the resources in which the group's tasks differ, each task's score for a
node lies between those of the group's least and most. That tells which nodes could be chosen.
Without such a promise, any node that fits could be.

Invariant while a gang is followed: the first `steps` rows of `workers` are on the cluster and on
the reservation's, as workers of the least request. Any task of the group either puts its first
workers there too, or takes the reserved room.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, fire, integer, kernel, nested
from schedlab_core.model.cluster import hold
from schedlab_core.model.fit import amounts_room, devices_taken, fits, pick_devices, room
from schedlab_core.policies.base import REFUSAL, Scorer
from schedlab_core.records import NONE, Record, Records, record
from schedlab_core.scheduling.parts.placer import Placer
from schedlab_core.scheduling.parts.quotas import CPU, DISK, MEMORY, RESOURCE_NAMES
from schedlab_core.scheduling.parts.reservation import Reservation, has_room, shift_workers
from schedlab_core.scheduling.parts.tasks import WORKER, share_a_row
from schedlab_core.units import MILLI

OPTION = record(
    "node workers"  # how many are placed there
    " wish",  # the device that the policy picks for a share, or NONE
    "low"  # no task scores the node lower; REFUSAL if some may not fit
    " high",  # and none higher; REFUSAL if none fits
)
_FOLLOWED_STEPS = 1024
_NOWHERE, _SEVERAL = -1, -2


class Forecast(Struct):
    placer: Placer = nested(Placer)
    reservation: Reservation = nested(Reservation)
    enabled: int = integer()
    monotone_in: int = integer()  # a set of resources

    least: int = integer()  # requests
    most: int = integer()
    may_spare: int = integer()  # 0 if none of them could be placed and leave the reserved room
    scored: int = integer()  # whether their scores bound all between
    options: Records = array(OPTION)  # the first `count` are the nodes that `least` fits
    count: int = integer()
    workers: Records = array(WORKER)
    steps: int = integer()

    def __init__(
        self, placer: Placer, reservation: Reservation, scorer: Scorer, *, used: bool
    ) -> None:
        nodes = len(placer.cluster.nodes)
        # A forecast looks at every node. With few shapes, cached scores are quicker.
        pays = len(placer.rooms) > nodes // 2
        # A plugin in Python may count its calls, or draw random numbers.
        must_be_asked = scorer.per_task and scorer.may_decline
        super().__init__(
            placer=placer,
            reservation=reservation,
            enabled=int(used and pays and not must_be_asked),
            monotone_in=sum(1 << RESOURCE_NAMES.index(name) for name in scorer.monotone_in),
            options=np.empty(nodes * used, OPTION),
            workers=np.empty(_FOLLOWED_STEPS * used, WORKER),
        )


@entry
def make_forecast(forecast: Forecast) -> int:
    """Set `may_spare` for the tasks between `least` and `most`."""
    cluster = forecast.placer.cluster
    least, most = cluster.requests[forecast.least], cluster.requests[forecast.most]
    forecast.may_spare = 1
    if not _take_the_same_devices(least, most):
        return 0
    differ = CPU * (least["cpu"] != most["cpu"]) | DISK * (least["disk"] != most["disk"])
    differ |= MEMORY * (least["memory"] != most["memory"])
    cached = len(forecast.placer.slots) > 0  # not while `explain` watches the policy
    promised = forecast.monotone_in != 0 and differ & ~forecast.monotone_in == 0
    forecast.scored = int(cached and promised)
    _list_options(forecast)
    left = least["workers"]
    while True:
        at = _harmless_option(forecast)
        if at < 0 or left == 1 or forecast.steps + 1 == _FOLLOWED_STEPS:
            break
        count = _workers_at_once(forecast, forecast.options[at], left - 1)
        _place(forecast, at, count)
        left -= count
        if not has_room(forecast.reservation):
            at = _NOWHERE
            break
    while forecast.steps:
        forecast.steps -= 1
        _shift(forecast, forecast.workers[forecast.steps], -1)
    forecast.may_spare = int(at != _NOWHERE)
    return 0


@kernel
def _take_the_same_devices(least: Record, most: Record) -> bool:
    same: bool = (
        (least["gpus"] == most["gpus"])
        & (least["gpu_share"] == most["gpu_share"])
        & (least["model_set"] == most["model_set"])
        & (least["label_set"] == most["label_set"])
        & (least["spread"] == most["spread"])
    )
    return same


@kernel
def _list_options(forecast: Forecast) -> None:
    cluster, count = forecast.placer.cluster, 0
    for index in range(len(cluster.nodes)):
        forecast.options[count]["node"], forecast.options[count]["workers"] = index, 0
        count += fits(cluster, cluster.nodes[index], cluster.requests[forecast.least])
    forecast.count = count
    _score(forecast, 0, count, forecast.least)
    _score(forecast, 0, count, forecast.most)


@kernel
def _score(forecast: Forecast, start: int, stop: int, row: int) -> None:
    """Bound these options' scores. Call it for the least request, and then for the most."""
    placer, choice = forecast.placer, forecast.placer.choice
    cluster = placer.cluster
    if forecast.scored:
        choice.request, choice.count = row, stop - start
        for at in range(start, stop):
            choice.candidates[at - start] = forecast.options[at]["node"]
        placer.failed |= fire(placer.policy) != 0
    for at in range(start, stop):
        option, score = forecast.options[at], choice.scores[at - start]
        if not forecast.scored:
            option["low"], option["high"], option["wish"] = REFUSAL, np.inf, NONE
        elif row == forecast.least:
            option["low"] = option["high"] = score
            option["wish"] = choice.devices[at - start] if placer.picks_device else NONE
        else:
            all_fit = fits(cluster, cluster.nodes[option["node"]], cluster.requests[row])
            option["low"] = min(option["low"], score) if all_fit else REFUSAL
            option["high"] = max(option["high"], score)


@kernel
def _harmless_option(forecast: Forecast) -> int:
    """The one option that the next worker could be given without taking the reserved room."""
    options, leader, floor = forecast.options, NONE, REFUSAL
    for at in range(forecast.count):
        if options[at]["low"] > floor:
            leader, floor = at, options[at]["low"]
    found = _NOWHERE
    for at in range(forecast.count):
        if options[at]["high"] > floor or (options[at]["high"] == floor and at <= leader):
            ways = _harmless_ways(forecast, options[at])
            if ways > 1 or (ways and found != _NOWHERE):
                return _SEVERAL
            if ways:
                found = at
    return found


@kernel
def _harmless_ways(forecast: Forecast, option: Record) -> int:
    """0 or 1, or 2 if there is a way but the policy's choice of device is unknown."""
    cluster, index = forecast.placer.cluster, option["node"]
    request, node = cluster.requests[forecast.least], cluster.nodes[index]
    shared = request["gpu_share"] < MILLI and devices_taken(cluster, node, request) > 0
    if forecast.scored or not (shared and forecast.placer.picks_device):
        return int(_spares(forecast, index, pick_devices(cluster, index, request, option["wish"])))
    for device in range(node["gpus"]):
        if cluster.shares[index, device] >= request["gpu_share"] and _spares(
            forecast, index, 1 << device
        ):
            return 2
    return 0


@kernel
def _spares(forecast: Forecast, index: int, devices: int) -> bool:
    reservation, request = forecast.reservation, forecast.placer.cluster.requests[forecast.least]
    if room(reservation.cluster, index, reservation.cluster.requests[reservation.request]) == 0:
        return True
    shift_workers(reservation, index, request, devices, 1)
    spared = has_room(reservation)
    shift_workers(reservation, index, request, devices, -1)
    return spared


@kernel
def _workers_at_once(forecast: Forecast, option: Record, workers: int) -> int:
    """How many of these any task of the group puts on the option's node, if it puts one there."""
    cluster = forecast.placer.cluster
    least, node = cluster.requests[forecast.least], cluster.nodes[option["node"]]
    if share_a_row(least) and forecast.count == 1:
        return amounts_room(node, least, workers)
    if share_a_row(least) and forecast.placer.fills and not option["workers"]:
        return max(amounts_room(node, cluster.requests[forecast.most], workers), 1)
    return 1


@kernel
def _place(forecast: Forecast, at: int, count: int) -> None:
    """Put workers on this option's node, and score that node again."""
    cluster, option = forecast.placer.cluster, forecast.options[at]
    least, most = cluster.requests[forecast.least], cluster.requests[forecast.most]
    index, worker = option["node"], forecast.workers[forecast.steps]
    worker["node"], worker["devices"] = index, pick_devices(cluster, index, least, option["wish"])
    worker["count"] = count
    _shift(forecast, worker, 1)
    forecast.steps += 1
    option["workers"] += count
    if least["spread"] or not fits(cluster, cluster.nodes[index], least):
        option["low"] = option["high"] = REFUSAL
        return
    _score(forecast, at, at + 1, forecast.least)
    _exchange(forecast, option, least, most)
    _score(forecast, at, at + 1, forecast.most)
    _exchange(forecast, option, most, least)


@kernel
def _exchange(forecast: Forecast, option: Record, old: Record, new: Record) -> None:
    """Make the option's workers those of another request, on the same devices."""
    hold(forecast.placer.cluster, option["node"], old, 0, -option["workers"])
    hold(forecast.placer.cluster, option["node"], new, 0, option["workers"])


@kernel
def _shift(forecast: Forecast, worker: Record, sign: int) -> None:
    cluster = forecast.placer.cluster
    request, count = cluster.requests[forecast.least], sign * worker["count"]
    hold(cluster, worker["node"], request, worker["devices"], count)
    shift_workers(forecast.reservation, worker["node"], request, worker["devices"], count)
