"""All that `basic` keeps for one trial."""

import numpy as np

from schedlab_core.compiled import Hook, Struct, array, integer, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.policies.base import Scorer
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import UNLIMITED, Ints, Records, record
from schedlab_core.scheduling.basic.claims import Claims
from schedlab_core.scheduling.basic.forecast import Forecast, make_forecast
from schedlab_core.scheduling.basic.reclaim import Reclaim
from schedlab_core.scheduling.basic.reclaimable import answer_claim
from schedlab_core.scheduling.basic.running import Running
from schedlab_core.scheduling.orders.base import Order, Ranking
from schedlab_core.scheduling.parts.answers import make_planner
from schedlab_core.scheduling.parts.placer import Placer
from schedlab_core.scheduling.parts.planner import Planner
from schedlab_core.scheduling.parts.quotas import RESOURCE_NAMES
from schedlab_core.scheduling.parts.reservation import Reservation
from schedlab_core.scheduling.parts.shapes import FIELDS, SHAPE
from schedlab_core.scheduling.parts.tasks import Tasks
from schedlab_core.scheduling.parts.victims import Victims
from schedlab_core.scheduling.parts.view import View
from schedlab_core.scheduling.parts.waiting import Waiting

GREEDY, STRICT, EASY = range(3)
NO_PREEMPTION, BY_PRIORITY, RECLAIM = range(3)

_BACKFILLS = {"greedy": GREEDY, "none": STRICT, "easy": EASY}
_PREEMPTIONS = {"none": NO_PREEMPTION, "priority": BY_PRIORITY, "reclaim": RECLAIM}

VERDICT = record("walk reason")


class BasicState(Struct):
    view: View = nested(View)
    cluster: Cluster = nested(Cluster)  # the view's, like the next two
    placer: Placer = nested(Placer)
    tasks: Tasks = nested(Tasks)
    waiting: Waiting = nested(Waiting)
    planner: Planner = nested(Planner)
    drains: int = integer()  # whether, in this pass, a downtime may be in a waiting task's way
    deferred: Ints = array()  # jobs of time 0 that line up after the carried ones, if there are any
    deferred_count: int = integer()
    until: int = integer()  # then: the earliest estimated end of the group that is looked at

    rejects: int = integer()
    backfill: int = integer()
    preemption: int = integer()
    any_may_evict: int = integer()  # by priority, wherever it stands in the queue
    has_max: int = integer()
    per_task: int = integer()
    may_decline: int = integer()
    verdicts: Records = array(VERDICT)  # by kind of task: why it was last rejected

    ranking: Ranking = nested(Ranking)
    keys_tasks: int = integer()
    find_key: Hook = nested(Hook)
    refresh_keys: Hook = nested(Hook)
    ranks_queues: int = integer()
    find_rank: Hook = nested(Hook)
    passed_at: int = integer()  # the length of the log of freed nodes at the last pass
    joined: int = integer()  # tasks, since then
    newcomer: int = integer()  # the last of them
    held_in: Ints = array()  # by queue: the last walk in which its maximum held it back

    reservation: Reservation = nested(Reservation)
    first: int = integer()  # the task that it is for, in this walk
    reserved_in: int = integer()  # the last walk that moved it
    is_reserved: int = integer()  # whether that found it a time
    forecast: Forecast = nested(Forecast)
    make_forecast: Hook = nested(Hook)  # a hook, so that only trials that use it compile it
    running: Running = nested(Running)
    victims: Victims = nested(Victims)
    claims: Claims = nested(Claims)
    reclaim: Reclaim = nested(Reclaim)
    answer_claim: Hook = nested(Hook)  # likewise

    def __init__(self, opening: Opening, view: View, scorer: Scorer, order: Order) -> None:
        cluster, tasks, count = view.cluster, view.tasks, opening.task_count
        settings = opening.scheduling
        backfill, preemption = _BACKFILLS[settings.backfill], _PREEMPTIONS[settings.preemption]
        easy, preempts, has_max = backfill == EASY, preemption != NO_PREEMPTION, _has_max(opening)
        any_may_evict = preemption == BY_PRIORITY and backfill == GREEDY

        alike = FIELDS if scorer.reads_whole_request else SHAPE
        if order.rank or has_max or preemption == RECLAIM:
            alike += ("queue",)
        if any_may_evict:
            alike += ("priority",)
        has_downtime = len(opening.downtime) > 0
        claims = Claims(cluster)  # first, since the set of models that `waiting` adds must be last
        waiting = Waiting(cluster, order.ranking.keys, alike, by_length=easy or has_downtime)
        waiting.keeps_longest = int(has_downtime)

        empty = (
            Cluster(opening, accepted_models_only=bool(cluster.needs_model)) if easy else cluster
        )
        planner = make_planner(opening, view, empty, may_decline=scorer.may_decline)
        reservation = Reservation(planner, empty, count * easy)
        by_queue = preemption == BY_PRIORITY and has_max
        running = Running(cluster, tasks, kept=preempts, by_queue=by_queue, by_node=any_may_evict)
        victims = Victims(planner, count * preempts)
        forecast = Forecast(view.placer, reservation, scorer, used=easy)
        reclaim = Reclaim(running, victims, claims, used=preemption == RECLAIM)
        super().__init__(
            cluster=cluster,
            view=view,
            placer=view.placer,
            tasks=tasks,
            waiting=waiting,
            planner=planner,
            deferred=np.empty(count if len(planner.downtime.carried) else 0, np.int64),
            rejects=int(settings.when_full == "reject"),
            backfill=backfill,
            preemption=preemption,
            any_may_evict=int(any_may_evict),
            has_max=int(has_max),
            per_task=int(scorer.per_task),
            may_decline=int(scorer.may_decline),
            verdicts=np.zeros(len(opening.requests), VERDICT),
            ranking=order.ranking,
            keys_tasks=int(order.key is not None),
            find_key=order.key or Hook.unused(),
            refresh_keys=order.refresh or Hook.unused(),
            ranks_queues=int(order.rank is not None),
            find_rank=order.rank or Hook.unused(),
            held_in=np.zeros(len(opening.queues), np.int64),
            reservation=reservation,
            forecast=forecast,
            make_forecast=make_forecast.bind(forecast) if forecast.enabled else Hook.unused(),
            running=running,
            victims=victims,
            claims=claims,
            reclaim=reclaim,
            answer_claim=answer_claim.bind(reclaim) if preemption == RECLAIM else Hook.unused(),
        )


def _has_max(opening: Opening) -> bool:
    return any((opening.queues[f"max_{name}"] < UNLIMITED).any() for name in RESOURCE_NAMES)
