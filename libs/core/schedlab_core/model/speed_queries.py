"""Speeds on the idle cluster, for callers in Python."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, integer, kernel, nested
from schedlab_core.model.cluster import Cluster, model_of_each_device
from schedlab_core.model.fit import within_max_at
from schedlab_core.model.gpu_models import accepts_model
from schedlab_core.model.model_room import at_size, room_on
from schedlab_core.model.run_time import size_range
from schedlab_core.model.speed import has_rates, speed_on, speed_range
from schedlab_core.model.uneven import is_uneven
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints, Record, Records, record

IDLE_ROOM = record("known total first")
"""For how many of a request's workers there is room; and its first tier, if it has rates."""
TIER = record("workers nodes")
"""So many nodes have room for so many workers each. A request's tiers go from the roomiest down."""


class Queries(Struct):
    cluster: Cluster = nested(Cluster)  # it stays idle
    rooms: Records = array(IDLE_ROOM, 2)  # [request, model + 1]
    tiers: Records = array(TIER)
    tier_count: int = integer()
    asked: Ints = array(ndim=2)  # a request, workers, a model and nodes, by query
    speeds: Floats = array(np.float64)


class SpeedQueries:
    def __init__(self, opening: Opening) -> None:
        cluster = Cluster(opening)
        self.device_models = models = model_of_each_device(opening)
        self.gpus: Ints = np.bincount(models[models != NONE], minlength=cluster.models)
        """By model."""
        self._queries = Queries(
            cluster=cluster,
            rooms=np.zeros((len(opening.requests), cluster.models + 1), IDLE_ROOM),
            tiers=np.zeros(0, TIER),
            asked=np.empty((4, 0), np.int64),
            speeds=np.empty(0),
        )
        self._find = find_speeds.bind(self._queries).run

    def speed(
        self, requests: Ints | int, workers: Ints | int, models: Ints | int, nodes: Ints | int
    ) -> Floats:
        """0 where a task cannot run so. The arguments broadcast.

        NONE stands for the size that it asks for, its quickest model, and the fewest nodes.
        """
        shape = np.broadcast(requests, workers, models, nodes).shape
        asked, speeds = np.empty((4, *shape), np.int64), np.empty(shape)
        asked[0], asked[1], asked[2], asked[3] = requests, workers, models, nodes
        self._queries.asked, self._queries.speeds = asked.reshape(4, -1), speeds.reshape(-1)
        while lacking := self._find():
            tiers = self._queries.tiers
            self._queries.tiers = np.concatenate([tiers, np.zeros(len(tiers) + lacking, TIER)])
        return speeds


@entry
def find_speeds(queries: Queries) -> int:
    """Returns 0, or for how many more tiers it needs space."""
    cluster, asked = queries.cluster, queries.asked
    most_tiers = cluster.models * len(cluster.nodes)  # that one query adds
    for at in range(len(queries.speeds)):
        number, model, nodes, speed = asked[0, at], asked[2, at], asked[3, at], 0.0
        request = cluster.requests[number]
        if has_rates(request) and queries.tier_count + most_tiers > len(queries.tiers):
            return most_tiers
        workers = request["workers"] if asked[1, at] == NONE else asked[1, at]
        least, most = size_range(request)
        if is_uneven(request):
            speed = 1.0 if workers == request["workers"] else 0.0
        elif least <= workers <= most and within_max_at(cluster, request, workers):
            if model != NONE or not has_rates(request):
                speed = _speed(queries, number, workers, model if request["gpus"] else NONE, nodes)
            else:
                for each in range(cluster.models):
                    speed = max(speed, _speed(queries, number, workers, each, nodes))
        queries.speeds[at] = speed
    return 0


@kernel
def _speed(queries: Queries, number: int, workers: int, model: int, nodes: int) -> float:
    cluster, request = queries.cluster, queries.cluster.requests[number]
    idle = _idle_room(queries, number, model)
    if workers > idle["total"]:
        return 0.0
    if has_rates(request):
        nodes = _fewest_nodes(queries, idle["first"], workers) if nodes == NONE else nodes
        return speed_on(cluster, request, workers, model, nodes)
    is_slowed = model != NONE and not accepts_model(cluster, request, model)
    return float(workers / request["workers"] / (cluster.slowdown if is_slowed else 1.0))


@kernel
def _fewest_nodes(queries: Queries, first: int, workers: int) -> int:
    nodes, at = 0, first
    while workers > 0:
        tier = queries.tiers[at]
        taken = min(tier["nodes"], -(-workers // tier["workers"]))
        nodes, workers, at = nodes + taken, workers - taken * tier["workers"], at + 1
    return nodes


@kernel
def _idle_room(queries: Queries, number: int, model: int) -> Record:
    cluster, idle = queries.cluster, queries.rooms[number, model + 1]
    if not idle["known"]:
        request = cluster.requests[number]
        largest = at_size(cluster, request, size_range(request)[1])
        idle["known"], idle["first"] = 1, queries.tier_count
        for index in range(len(cluster.nodes)):
            workers = room_on(cluster, index, largest, model)
            idle["total"] += workers
            if workers and has_rates(request):
                _add_to_tier(queries, idle["first"], workers)
    return idle


@kernel
def _add_to_tier(queries: Queries, first: int, workers: int) -> None:
    """Count a node with this room, among the last request's tiers."""
    tiers, at = queries.tiers, first
    while at < queries.tier_count and tiers[at]["workers"] > workers:
        at += 1
    if at == queries.tier_count or tiers[at]["workers"] < workers:
        for later in range(queries.tier_count, at, -1):
            tiers[later] = tiers[later - 1]
        tiers[at]["workers"], tiers[at]["nodes"] = workers, 0
        queries.tier_count += 1
    tiers[at]["nodes"] += 1


class Extremes(Struct):
    cluster: Cluster = nested(Cluster)
    any_size: int = integer()
    speeds: Floats = array(np.float64, 2)


def speed_extremes(cluster: Cluster, *, any_size: bool) -> Floats:
    """[request]: its lowest and its highest speed wherever it is placed, if it has rates; or 1."""
    speeds = np.ones((len(cluster.requests), 2))
    if cluster.requests["speed"].any():
        find_extremes(Extremes(cluster=cluster, any_size=int(any_size), speeds=speeds))
    return speeds


@entry
def find_extremes(extremes: Extremes) -> int:
    cluster = extremes.cluster
    for number in range(len(cluster.requests)):
        request = cluster.requests[number]
        if has_rates(request):
            least, most = size_range(request)
            if not extremes.any_size:
                least = most = request["workers"]
            lowest, highest = speed_range(cluster, request, least, most, NONE)
            extremes.speeds[number, 0], extremes.speeds[number, 1] = lowest, highest
    return 0
