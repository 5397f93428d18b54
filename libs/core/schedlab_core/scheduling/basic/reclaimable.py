"""Whether claims can find victims. A quick bound on what they could free spares most a search."""

from schedlab_core.compiled import entry, kernel
from schedlab_core.compiled.forest import before, last
from schedlab_core.model.cluster import SLOW
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.basic.claims import others_borrow
from schedlab_core.scheduling.basic.reclaim import Reclaim, may_reclaim, take_borrowers
from schedlab_core.scheduling.parts.quotas import CPU, DISK, GPU, MEMORY, borrowed, named, named_by
from schedlab_core.scheduling.parts.tasks import most_held

_EVERY = CPU | MEMORY | DISK | GPU


@entry
def answer_claim(state: Reclaim) -> int:
    """Take victims for the request `least`; or, given a `most`, tell if any between could."""
    question = state.question[0]
    least, most = question["least"], question["most"]
    if most == NONE:
        question["answer"] = take_borrowers(state, least)
    elif _could_free_enough(state, least, most):
        question["answer"] = question["only_bound"] != 0 or may_reclaim(state, least, most)
    else:
        question["answer"] = 0
    return 0


@kernel
def _could_free_enough(state: Reclaim, least_row: int, most_row: int) -> bool:
    """False if no claim between these requests would fit, even without all that it may evict."""
    cluster = state.cluster
    least, most = cluster.requests[least_row], cluster.requests[most_row]
    borrows = borrowed(cluster, least, True)
    may_displace = not borrows and named(cluster, most) & state.claims.unnamed != 0
    if not may_displace and not others_borrow(state.claims, least["queue"]):
        return False
    for index in range(len(cluster.nodes)):
        node, free = cluster.nodes[index], state.reclaimable[index]
        free["cpu"], free["memory"] = node["free_cpu"], node["free_memory"]
        free["disk"], free["gpu"] = node["free_disk"], node["free_gpu"]
    task = last(state.running.by_priority, 0)
    while task != NONE:
        resources = _yielded(state, task, most, borrows, may_displace) & ~borrows
        if resources:
            _count(state, task, resources)
        task = before(state.running.by_priority, task)
    lacking, gpu = least["workers"], least["gpus"] * least["gpu_share"]
    if cluster.shortfall == SLOW or (lacking > 1 and not cluster.needs_model):
        gpu = 0  # on a model that they do not accept, any number of workers hold no GPU
    until, open_until = state.question[0]["until"], state.victims.planner.downtime.open_until
    for index in range(len(cluster.nodes)):
        if until and open_until[index] < until:
            continue
        free = state.reclaimable[index]
        workers = 1 if least["spread"] else lacking
        workers = _limit(_limit(workers, free["cpu"], least["cpu"]), free["disk"], least["disk"])
        lacking -= _limit(_limit(workers, free["memory"], least["memory"]), free["gpu"], gpu)
        if lacking <= 0:
            return True
    return False


@kernel
def _yielded(state: Reclaim, number: int, claim: Record, borrows: int, may_displace: bool) -> int:
    """The resources that evicting this task could help the claim to."""
    cluster, start = state.cluster, state.starts[number]
    request = cluster.requests[state.tasks.rows[number]["request"]]
    if request["queue"] == claim["queue"] or (
        start["evicted"] and (borrows or start["guaranteed"])
    ):
        return 0
    its, beyond = named(cluster, request), borrowed(cluster, request, False)
    one_node = state.tasks.rows[number]["workers"] == claim["workers"] == 1
    # What the claim borrows is free on any node that it could take, so nobody is in the way there.
    in_the_way = beyond & ~borrows if one_node else beyond
    if not start["guaranteed"] and (beyond == its or in_the_way):
        return _EVERY
    if not may_displace or not named(cluster, claim) & ~named_by(cluster.queues[request["queue"]]):
        return 0
    # It is displaced only from a node that already has enough of what its own minimum names.
    return _EVERY & ~its if one_node else _EVERY


@kernel
def _count(state: Reclaim, number: int, resources: int) -> None:
    task = state.tasks.rows[number]
    request = state.cluster.requests[task["request"]]
    for row in range(task["first_row"], task["end_row"]):
        worker = state.tasks.workers[row]
        free = state.reclaimable[worker["node"]]
        cpu, memory, gpu = most_held(request, worker)
        free["cpu"] += cpu * (resources & CPU != 0)
        free["memory"] += memory * (resources & MEMORY != 0)
        free["disk"] += worker["count"] * request["disk"] * (resources & DISK != 0)
        free["gpu"] += gpu * (resources & GPU != 0)


@kernel
def _limit(workers: int, free: int, asked: int) -> int:
    return workers if free >= workers * asked else free // asked
