"""All that a scheduler keeps for one trial."""

import numpy as np

from schedlab_core.compiled import Hook, Struct, array, integer, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.forest import Forest
from schedlab_core.model.protocol import (
    DECISION,
    EVENT,
    NONE,
    UNLIMITED,
    Ints,
    Opening,
    Records,
    record,
)
from schedlab_core.policies.base import Choice, Scorer
from schedlab_core.scheduling.claimants import Claimants
from schedlab_core.scheduling.claims import Claims
from schedlab_core.scheduling.placer import Placer
from schedlab_core.scheduling.quotas import RESOURCE_NAMES
from schedlab_core.scheduling.reservation import Future
from schedlab_core.scheduling.tasks import Tasks
from schedlab_core.scheduling.victims import Victims
from schedlab_core.scheduling.waiting import Waiting
from schedlab_core.units import MILLI

FIFO, SJF, PRIORITY, FAIR, PLUGIN_ORDER = range(5)
GREEDY, STRICT, EASY = range(3)
NO_PREEMPTION, BY_PRIORITY, RECLAIM = range(3)
NO_SLEEP, BY_CPU, BY_GPU = range(3)

_ORDERS = {"fifo": FIFO, "sjf": SJF, "priority": PRIORITY, "fair": FAIR}
_BACKFILLS = {"greedy": GREEDY, "none": STRICT, "easy": EASY}
_PREEMPTIONS = {"none": NO_PREEMPTION, "priority": BY_PRIORITY, "reclaim": RECLAIM}

VERDICT = record("walk reason")
ON_NODE = record("task next")
CAPACITY = record("", "cpu memory disk gpu")


class SchedulerState(Struct):
    cluster: Cluster = nested(Cluster)
    placer: Placer = nested(Placer)
    tasks: Tasks = nested(Tasks)
    waiting: Waiting = nested(Waiting)
    failed_gpus: Ints = array()  # by node, a bit a device
    now: int = integer()

    rejects: int = integer()
    order: int = integer()
    backfill: int = integer()
    preemption: int = integer()
    per_task: int = integer()
    may_decline: int = integer()
    refused: Ints = array()  # by request: whether the policy could never place it
    verdicts: Records = array(VERDICT)  # by request: why it was last rejected

    find_key: Hook = nested(Hook)  # a plugin's order; it sets `order_key`
    order_key: int = integer()
    capacity: Records = array(CAPACITY)  # one row, for fair shares
    sleep: int = integer()
    passed_at: int = integer()  # the length of the freed log at the last pass
    walk: int = integer()
    held_in: Ints = array()  # by queue: the last walk in which its maximum held it back

    future: Future = nested(Future)
    by_start: Forest = nested(Forest)  # running tasks, a tree a level of priority
    levels: Ints = array()  # by request
    by_queue: Forest = nested(Forest)  # running tasks by level, a tree a queue; if `evicts_at_max`
    evicts_at_max: int = integer()
    victims: Victims = nested(Victims)
    claims: Claims = nested(Claims)
    claimants: Claimants = nested(Claimants)  # if `lists_claimants`
    lists_claimants: int = integer()
    first_on_node: Ints = array()  # by node: a worker's row, or NONE
    on_node: Records = array(ON_NODE)  # by worker: its task, and the next worker on its node

    events: Records = array(EVENT)
    window: int = integer()
    at_event: int = integer()
    consumed: int = integer()
    horizon: int = integer()  # the first time that the decisions so far could have changed
    decisions: Records = array(DECISION)
    decision_count: int = integer()

    def __init__(self, opening: Opening, choice: Choice, scorer: Scorer, refused: Ints) -> None:
        cluster, count, settings = choice.cluster, opening.task_count, opening.scheduling
        order = _ORDERS.get(settings.order, PLUGIN_ORDER)
        easy, preempts = settings.backfill == "easy", settings.preemption != "none"
        tasks = Tasks(count, opening.worker_count)
        priorities, levels = np.unique(opening.requests["priority"], return_inverse=True)
        future = Cluster(opening, accepted_models_only=bool(cluster.needs_model)) if easy else None
        waiting = Waiting(count, len(levels), len(opening.queues) if order == FAIR else 1)
        claims, reclaims = Claims(cluster), settings.preemption == "reclaim"
        lists_claimants = reclaims and settings.backfill == "none"
        evicts_at_max = settings.preemption == "priority" and _has_max(opening.queues)
        super().__init__(
            cluster=cluster,
            placer=Placer(choice, scorer),
            tasks=tasks,
            waiting=waiting,
            failed_gpus=np.zeros(len(opening.nodes), np.int64),
            rejects=int(settings.when_full == "reject"),
            order=order,
            backfill=_BACKFILLS[settings.backfill],
            preemption=_PREEMPTIONS[settings.preemption],
            per_task=int(scorer.per_task),
            may_decline=int(scorer.may_decline),
            refused=refused,
            verdicts=np.zeros(len(levels), VERDICT),
            sleep=_sleep(opening),
            find_key=Hook.unused(),
            capacity=_capacity(opening.nodes),
            held_in=np.zeros(len(opening.queues), np.int64),
            future=Future(
                tasks=tasks, cluster=future or cluster, ends=Forest(2, count * easy), request=NONE
            ),
            by_start=Forest(len(priorities), count * preempts),
            levels=levels,
            by_queue=Forest(len(opening.queues), count * evicts_at_max),
            evicts_at_max=int(evicts_at_max),
            victims=Victims(cluster, tasks, count * preempts),
            claims=claims,
            claimants=Claimants(claims, waiting, count * lists_claimants),
            lists_claimants=int(lists_claimants),
            first_on_node=np.empty(len(opening.nodes), np.int64),
            on_node=np.empty(opening.worker_count * reclaims, ON_NODE),
            events=np.empty(0, EVENT),
            # In one window a task has at most two turns: the one under way, and a new one.
            decisions=np.empty(2 * (opening.worker_count + count), DECISION),
        )


def _has_max(queues: Records) -> bool:
    limits = (queues[f"max_{name}"] for name in RESOURCE_NAMES)
    return any((each < UNLIMITED).any() for each in limits)


def _sleep(opening: Opening) -> int:
    """A walk may skip what does not fit, unless that could evict, hold back or be rejected."""
    settings = opening.scheduling
    holds_back = settings.backfill != "greedy" and _has_max(opening.queues)
    if holds_back or settings.preemption != "none" or settings.when_full == "reject":
        return NO_SLEEP
    return BY_GPU if opening.gpu_shortfall != "slow" and opening.requests["gpus"].any() else BY_CPU


def _capacity(nodes: Records) -> Records:
    """The cluster's; infinite for a resource that is unlimited or absent, so that it has no say."""
    amounts = nodes["cpu"], nodes["memory"], nodes["disk"], nodes["gpus"] * MILLI
    totals = [each.sum() if 0 < each.max() < UNLIMITED else np.inf for each in amounts]
    return np.array([tuple(totals)], CAPACITY)
