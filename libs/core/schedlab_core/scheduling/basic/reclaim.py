"""Whom a claim may evict.

It takes from other queues: first tasks with nothing within their minimum, then those that borrow
what is short on their node. Failing that, it tries node by node. A task that started on a whole
claim is spared all that. It yields only to a whole claim whose minimum names something short,
where its own names nothing short.

Reclaiming ends. A task that evicts within its minimum is never a victim, so it does that once. A
task that evicts while it borrows is a victim of such claims only, which are thus finite.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.compiled.forest import after, before, first, last
from schedlab_core.model.cluster import USAGE, Cluster
from schedlab_core.model.fit import room
from schedlab_core.records import NONE, Ints, Records, record
from schedlab_core.scheduling.basic.claims import Claims, count_borrower, others_borrow
from schedlab_core.scheduling.basic.running import Running
from schedlab_core.scheduling.parts.quotas import RESOURCES, borrowed, named, named_by
from schedlab_core.scheduling.parts.shortage import room_in, short_on_node
from schedlab_core.scheduling.parts.tasks import Tasks
from schedlab_core.scheduling.parts.victims import Victims, begin, put_back, suffice, take

# How much of what a running task holds is within its queue's minimum, if it may be a victim at all.
EXEMPT, NOTHING, PART, EVERYTHING = 0, 1, 2, 4

START = record(
    "guaranteed"  # whether it last started within its queue's minimum
    " evicted"  # and whether that start had victims
)
ON_NODE = record("task next")
QUESTION = record("least most only_bound until answer")


class Reclaim(Struct):
    """A search may stand for all requests from the victims' own up to `most`.

    Invariant: while `diverged` is 0, it has taken the same tasks as the search for any of those.
    """

    cluster: Cluster = nested(Cluster)
    tasks: Tasks = nested(Tasks)
    running: Running = nested(Running)
    victims: Victims = nested(Victims)
    claims: Claims = nested(Claims)
    starts: Records = array(START)  # by task
    first_on_node: Ints = array()  # by node: a row of workers, or NONE
    on_node: Records = array(ON_NODE)  # by such a row: its task, and the next row on its node
    question: Records = array(QUESTION)  # one row, for `answer_claim`
    most: int = integer()  # NONE in a search for one request
    limits: Ints = array()  # by node: like the victims' own, for `most`
    diverged: int = integer()
    reclaimable: Records = array(USAGE)  # by node, for the bound in `reclaimable`

    def __init__(self, running: Running, victims: Victims, claims: Claims, *, used: bool) -> None:
        cluster, tasks = running.cluster, running.tasks
        super().__init__(
            cluster=cluster,
            tasks=tasks,
            running=running,
            victims=victims,
            claims=claims,
            starts=np.zeros(len(tasks.rows) * used, START),
            first_on_node=np.empty(len(cluster.nodes) * used, np.int64),
            on_node=np.empty(len(tasks.workers) * used, ON_NODE),
            question=np.zeros(1, QUESTION),
            most=NONE,
            reclaimable=np.empty(len(cluster.nodes) * used, USAGE),
            limits=np.empty(len(cluster.nodes) * used, np.int64),
        )


@kernel
def note_start(state: Reclaim, number: int, evicted: bool) -> None:
    """Call this before the task counts toward its queue's usage."""
    request = state.cluster.requests[state.tasks.rows[number]["request"]]
    within = named(state.cluster, request) != 0 and borrowed(state.cluster, request, True) == 0
    state.starts[number]["guaranteed"], state.starts[number]["evicted"] = within, evicted
    if not within:
        count_borrower(state.claims, request["queue"], 1)


@kernel
def note_stop(state: Reclaim, number: int) -> None:
    if not state.starts[number]["guaranteed"]:
        queue = state.cluster.requests[state.tasks.rows[number]["request"]]["queue"]
        count_borrower(state.claims, queue, -1)


@kernel
def may_reclaim(state: Reclaim, least_row: int, most_row: int) -> bool:
    """False if no claim between these requests, of which the least does not fit, finds victims."""
    cluster = state.cluster
    least, most = cluster.requests[least_row], cluster.requests[most_row]
    comparable = (
        (named(cluster, least) == named(cluster, most))
        & (borrowed(cluster, least, True) == borrowed(cluster, most, True))
        & (least["workers"] == most["workers"])
        & (least["spread"] == most["spread"])
        & (least["model_set"] == most["model_set"])
        & (least["label_set"] == most["label_set"])
    )
    if not comparable:
        return True
    state.most, beyond = most_row, borrowed(cluster, most, True)
    if beyond and most["workers"] > 1:
        for index in range(len(cluster.nodes)):
            state.limits[index] = room_in(cluster, index, most, beyond)
    found = False
    if take_borrowers(state, least_row):
        found = _settled(state)
        put_back(state.victims, 0)
    state.most, state.diverged = NONE, 0
    return found


@kernel
def _settled(state: Reclaim) -> bool:
    """Whether the search can stop."""
    return state.diverged != 0 or suffice(state.victims)


@kernel
def take_borrowers(state: Reclaim, number: int) -> bool:
    """Take victims for a request with a claim. Returns whether it began a search."""
    victims, request = state.victims, state.cluster.requests[number]
    beyond = borrowed(state.cluster, request, True)
    may_displace = beyond == 0 and named(state.cluster, request) & state.claims.unnamed != 0
    if not may_displace and not others_borrow(state.claims, request["queue"]):
        return False
    begin(victims, number, beyond)
    left = _sweep_borrowers(state)
    if left and victims.count and not _settled(state):
        # What the queues can give up may have been spent on too many nodes to free any one.
        put_back(victims, 0)
        _take_node_by_node(state)
    if may_displace and not _settled(state):
        put_back(victims, 0)
        _sweep_borrowers(state)
        _take_holders_of_the_unnamed(state)
    return True


@kernel
def _sweep_borrowers(state: Reclaim) -> int:
    left = _sweep(state, NOTHING)
    return _sweep(state, PART) if left & PART else left


@kernel
def _take_holders_of_the_unnamed(state: Reclaim) -> None:
    """Take tasks that hold what only the claim's minimum names, even if they borrow nothing."""
    task = last(state.running.by_priority, 0)
    while task != NONE and not _settled(state):
        if _holds_the_unnamed(state, task):
            take(state.victims, task)
        task = before(state.running.by_priority, task)


@kernel
def _holds_the_unnamed(state: Reclaim, number: int) -> bool:
    """Whether, on one of its nodes, only the claim's minimum names anything that is short."""
    cluster, task = state.cluster, state.tasks.rows[number]
    request, claimant = cluster.requests[task["request"]], cluster.requests[state.victims.request]
    if state.victims.taken[number] or request["queue"] == claimant["queue"]:
        return False
    if state.starts[number]["guaranteed"] and state.starts[number]["evicted"]:
        return False
    its = named(cluster, request)
    ours_alone = named(cluster, claimant) & ~named_by(cluster.queues[request["queue"]])
    if not ours_alone:
        return False
    for row in range(task["first_row"], task["end_row"]):
        short, perhaps = _short(state, state.tasks.workers[row]["node"])
        if not short & its and (short | perhaps) & ours_alone:
            state.diverged |= (short & ours_alone == 0) | (perhaps & its != 0)
            return True
    return False


@kernel
def _short(state: Reclaim, index: int) -> tuple[int, int]:
    """What is short on the node for the claim, and what else is for some request up to `most`."""
    cluster = state.cluster
    least = cluster.requests[state.victims.request]
    short = short_on_node(cluster, index, least)
    if state.most == NONE:
        return short, 0
    most = cluster.requests[state.most]
    state.diverged |= room_in(cluster, index, least, 0) != room_in(cluster, index, most, 0)
    if least["workers"] == 1:
        return short, short_on_node(cluster, index, most) & ~short
    for place in range(RESOURCES):
        rooms = (
            room_in(cluster, index, least, 1 << place),
            room_in(cluster, index, most, 1 << place),
        )
        state.diverged |= rooms[0] != rooms[1]
    return short, 0


@kernel
def _sweep(state: Reclaim, wanted: int) -> int:
    """Take tasks of that standing until they suffice. Returns the standings of those it left."""
    task, left = last(state.running.by_priority, 0), 0
    while task != NONE and not state.diverged:
        standing = _standing(state, task)
        if standing == wanted and (wanted == NOTHING or _in_the_way_anywhere(state, task)):
            take(state.victims, task)
            if _settled(state):
                return 0
        else:
            left |= standing
        task = before(state.running.by_priority, task)
    return left


@kernel
def _standing(state: Reclaim, number: int) -> int:
    cluster, victims, task = state.cluster, state.victims, state.tasks.rows[number]
    if state.starts[number]["guaranteed"] or victims.taken[number]:
        return EXEMPT
    request = cluster.requests[task["request"]]
    if request["queue"] == cluster.requests[victims.request]["queue"]:
        return EXEMPT
    if state.starts[number]["evicted"] and victims.borrowed:
        return EXEMPT
    beyond = borrowed(cluster, request, False)
    if beyond == named(cluster, request):
        return NOTHING
    return PART if beyond else EVERYTHING


@kernel
def _in_the_way_anywhere(state: Reclaim, number: int) -> bool:
    task = state.tasks.rows[number]
    for row in range(task["first_row"], task["end_row"]):
        if _in_the_way(state, number, state.tasks.workers[row]["node"]):
            return True
    return False


@kernel
def _in_the_way(state: Reclaim, number: int, index: int) -> bool:
    """Whether the task borrows what is short on the node. If its queue's minimum names none of
    that: whether it borrows what the claim is for."""
    cluster = state.cluster
    request = cluster.requests[state.tasks.rows[number]["request"]]
    claimant = cluster.requests[state.victims.request]
    short, perhaps = _short(state, index)
    its, beyond = named(cluster, request), borrowed(cluster, request, False)
    claimed = named(cluster, claimant) & ~state.victims.borrowed
    in_the_way, more = _contested(short, its, claimed) & beyond != 0, perhaps
    while more:  # each subset
        state.diverged |= in_the_way != (_contested(short | more, its, claimed) & beyond != 0)
        more = (more - 1) & perhaps
    return in_the_way


@kernel
def _contested(short: int, named_by_victim: int, claimed: int) -> int:
    return claimed if short and not short & named_by_victim else short


@kernel
def _take_node_by_node(state: Reclaim) -> None:
    """Take each node's tasks, and keep only those up to the last that made room for a worker."""
    victims = state.victims
    _list_by_node(state)
    for index in range(len(state.first_on_node)):
        keep = victims.count
        for wanted in range(NOTHING, PART + 1):
            row = state.first_on_node[index]
            while row != NONE:
                task, unmet = state.on_node[row]["task"], victims.unmet
                if _standing(state, task) == wanted and (
                    wanted == NOTHING or _in_the_way(state, task, index)
                ):
                    _compare_rooms(state, task)
                    take(victims, task)
                    _compare_rooms(state, task)
                    if _settled(state):
                        return
                    if victims.unmet < unmet:
                        keep = victims.count
                row = state.on_node[row]["next"]
        put_back(victims, keep)


@kernel
def _compare_rooms(state: Reclaim, number: int) -> None:
    """Gangs keep the same victims only if they have the same room on those victims' nodes."""
    cluster, victims, task = state.cluster, state.victims, state.tasks.rows[number]
    least = cluster.requests[victims.request]
    if state.most == NONE or least["workers"] == 1:
        return
    most = cluster.requests[state.most]
    for row in range(task["first_row"], task["end_row"]):
        index = state.tasks.workers[row]["node"]
        ours, theirs = room(cluster, index, least), room(cluster, index, most)
        state.diverged |= ours != theirs
        if ours and victims.borrowed:  # which limits the room by what was free before the search
            state.diverged |= min(ours, victims.limits[index]) != min(ours, state.limits[index])


@kernel
def _list_by_node(state: Reclaim) -> None:
    """Link each node's workers that could be evicted, in the order in which victims are taken."""
    for index in range(len(state.first_on_node)):
        state.first_on_node[index] = NONE
    number = first(state.running.by_priority, 0)
    while number != NONE:
        if _standing(state, number) in (NOTHING, PART):
            task = state.tasks.rows[number]
            for row in range(task["first_row"], task["end_row"]):
                index, link = state.tasks.workers[row]["node"], state.on_node[row]
                link["task"], link["next"] = number, state.first_on_node[index]
                state.first_on_node[index] = row
        number = after(state.running.by_priority, number, 0)
