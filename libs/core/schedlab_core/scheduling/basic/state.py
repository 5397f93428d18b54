"""All that `basic` keeps for one trial."""

import numpy as np

from schedlab_core.compiled import Hook, Struct, array, integer, nested
from schedlab_core.compiled.forest import Forest
from schedlab_core.model.cluster import Cluster
from schedlab_core.policies.base import Scorer
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, UNLIMITED, Ints, Records, record
from schedlab_core.scheduling.basic.claimants import Claimants
from schedlab_core.scheduling.basic.claims import Claims
from schedlab_core.scheduling.orders.base import Order, Ranking
from schedlab_core.scheduling.parts.placer import Placer
from schedlab_core.scheduling.parts.quotas import RESOURCE_NAMES
from schedlab_core.scheduling.parts.reservation import Future
from schedlab_core.scheduling.parts.tasks import Tasks
from schedlab_core.scheduling.parts.victims import Victims
from schedlab_core.scheduling.parts.view import View
from schedlab_core.scheduling.parts.waiting import Waiting

GREEDY, STRICT, EASY = range(3)
NO_PREEMPTION, BY_PRIORITY, RECLAIM = range(3)
NO_SLEEP, BY_CPU, BY_GPU = range(3)

_BACKFILLS = {"greedy": GREEDY, "none": STRICT, "easy": EASY}
_PREEMPTIONS = {"none": NO_PREEMPTION, "priority": BY_PRIORITY, "reclaim": RECLAIM}

VERDICT = record("walk reason")
ON_NODE = record("task next")


class SchedulerState(Struct):
    view: View = nested(View)
    cluster: Cluster = nested(Cluster)  # the view's, like the next two
    placer: Placer = nested(Placer)
    tasks: Tasks = nested(Tasks)
    waiting: Waiting = nested(Waiting)

    rejects: int = integer()
    backfill: int = integer()
    preemption: int = integer()
    per_task: int = integer()
    may_decline: int = integer()
    verdicts: Records = array(VERDICT)  # by request: why it was last rejected

    ranking: Ranking = nested(Ranking)
    keys_tasks: int = integer()
    find_key: Hook = nested(Hook)
    refresh_keys: Hook = nested(Hook)
    ranks_queues: int = integer()
    find_rank: Hook = nested(Hook)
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

    def __init__(self, opening: Opening, view: View, scorer: Scorer, order: Order) -> None:
        cluster, count, settings = view.cluster, opening.task_count, opening.scheduling
        easy, preempts = settings.backfill == "easy", settings.preemption != "none"
        tasks = view.tasks
        priorities, levels = np.unique(opening.requests["priority"], return_inverse=True)
        future = Cluster(opening, accepted_models_only=bool(cluster.needs_model)) if easy else None
        waiting = Waiting(count, len(levels), len(opening.queues) if order.rank else 1)
        claims, reclaims = Claims(cluster), settings.preemption == "reclaim"
        lists_claimants = reclaims and settings.backfill == "none"
        evicts_at_max = settings.preemption == "priority" and _has_max(opening.queues)
        super().__init__(
            cluster=cluster,
            view=view,
            placer=view.placer,
            tasks=tasks,
            waiting=waiting,
            rejects=int(settings.when_full == "reject"),
            backfill=_BACKFILLS[settings.backfill],
            preemption=_PREEMPTIONS[settings.preemption],
            per_task=int(scorer.per_task),
            may_decline=int(scorer.may_decline),
            verdicts=np.zeros(len(levels), VERDICT),
            sleep=_sleep(opening),
            ranking=order.ranking,
            keys_tasks=int(order.key is not None),
            find_key=order.key or Hook.unused(),
            refresh_keys=order.refresh or Hook.unused(),
            ranks_queues=int(order.rank is not None),
            find_rank=order.rank or Hook.unused(),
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
