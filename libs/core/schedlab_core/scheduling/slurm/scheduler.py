"""The scheduler `slurm`, as the registry and `explain` know it."""

import numpy as np

from schedlab_core.errors import TrialError
from schedlab_core.protocol import features
from schedlab_core.protocol.decisions import DECISION
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED, NOT_PERMITTED, OVER_QUOTA
from schedlab_core.records import NONE
from schedlab_core.scheduling.scheduler import Obstacle, Scheduler, Standing
from schedlab_core.scheduling.slurm import jobs, priority
from schedlab_core.scheduling.slurm.clock import decide_window
from schedlab_core.scheduling.slurm.demands import (
    UNPLACED,
    find_usable,
    limit_reached,
    take_in_hand,
)
from schedlab_core.scheduling.slurm.holds import is_throttled
from schedlab_core.scheduling.slurm.offers import fits_when_idle
from schedlab_core.scheduling.slurm.state import QUEUE_MAXIMUM, State, terms_of

_HELD = {jobs.DEPENDENT: "Dependency", jobs.SUSPENDED: "Suspended", jobs.STOPPED: "BeginTime"}
_IN_LINE = ("Resources", "Priority", "None")


class Slurm(Scheduler):
    """Slurm's priorities, limits, backfill and preemption, as the section `slurm` sets them."""

    features = frozenset(
        {features.TIMERS, features.OWN_CLOCK, features.HOLDS}
        | {features.SUSPENSION, features.AMOUNTS}
    )
    entries = (decide_window,)

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        if opening.site is None:
            raise TrialError("the scheduler 'slurm' was opened without a site's settings")
        # A job may also be stopped and rejected in each of its turns, and a timer comes last.
        self.view.decisions = np.empty(len(self.view.decisions) + opening.task_count + 1, DECISION)
        self.state = State(opening, opening.site, self.view)
        self._decide = decide_window.bind(self.state).run

    def why_waiting(self, task: int) -> Obstacle:
        """As `squeue` would have it. Of a job that was refused, the reason for that."""
        state, rows = self.state, self.state.jobs.rows
        if rows[task]["refusal"] != NONE:
            return Obstacle(NOT_PERMITTED, words=state.words[rows[task]["refusal"]])
        while rows[task]["state"] == jobs.FOLLOWING:
            task -= 1
        job = rows[task]
        if job["state"] == jobs.HELD:
            if state.jobs.conditions[job["condition"]]["time"] > self.view.now:
                return Obstacle(BLOCKED, words="Dependency")
            return Obstacle(
                BLOCKED, words="BeginTime" if job["begin"] > self.view.now else "Reservation"
            )
        if job["state"] not in (jobs.QUEUED, jobs.IN_ARRAY):
            return Obstacle(BLOCKED, words=_HELD.get(job["state"], ""))
        if is_throttled(state, job):
            return Obstacle(BLOCKED, words="JobArrayTaskLimit")
        found = [self._obstacle(task, bid) for bid in self._bids(task)]
        return next((each for each in found if each.words in _IN_LINE), found[0])

    def standing(self, task: int) -> Standing | None:
        state, queue = self.state, self.state.queue
        if not (bids := self._bids(task)):
            return None
        for each in bids if state.jobs.rows[task]["state"] != jobs.QUEUED else ():
            priority.fix_priority(state, each)
        key, bid = max((priority.queue_key(state, each), each) for each in bids)
        queued = queue.items[queue.head : queue.head + queue.length]
        owners, keys = state.jobs.bids["task"][queued], queue.keys[queued]
        ties, tie = queue.ties[queued], queue.ties[bid]
        is_older = (ties < tie) | ((ties == tie) & (queued < bid))
        ahead = set(owners[(keys > key) | ((keys == key) & is_older)].tolist()) - {task}
        terms, (size, tres) = terms_of(state, bid), priority.size_parts(state, bid)
        parts = {
            "Age": priority.age_part(state, bid),
            "Assoc": terms["association_priority"],
            "FairShare": priority.fair_share_part(state, bid),
            "JobSize": size + priority.whole_node_part(state, bid),
            "Partition": terms["partition_priority"],
            "QOS": terms["qos_priority"],
            "TRES": tres,
            "Nice": -state.jobs.rows[task]["nice"],
        }
        return Standing(
            priority.priority_of(state, bid),
            {name: float(part) for name, part in parts.items() if state.weights.multifactor},
            len(ahead) + 1,
            len({task, *owners.tolist()}),
        )

    def _consume_window(self) -> int:
        return self._decide()

    def _bids(self, task: int) -> list[int]:
        job, bids = self.state.jobs.rows[task], self.state.jobs.bids
        return [bid for bid in range(job["first_bid"], job["stop_bid"]) if bids[bid]["is_open"]]

    def _obstacle(self, task: int, bid: int) -> Obstacle:
        state = self.state
        if (reason := limit_reached(state, bid, UNPLACED)) != NONE:
            return Obstacle(
                OVER_QUOTA, words="" if reason == QUEUE_MAXIMUM else state.words[reason]
            )
        take_in_hand(state, bid)
        find_usable(state, bid, self.view.now)
        if not fits_when_idle(state.offers, state.usable):
            return Obstacle(BLOCKED, words="ReqNodeNotAvail")
        job = state.jobs.rows[task]
        if job["state"] == jobs.QUEUED and job["queued_in"] == state.passes:
            return Obstacle(BLOCKED, words="None")
        partition = state.partitions[terms_of(state, bid)["partition"]]
        blocker = int(partition["blocker"])
        is_closed = partition["closed_in"] == state.last_main > 0
        if is_closed and blocker != task and state.jobs.rows[blocker]["state"] == jobs.QUEUED:
            return Obstacle(BLOCKED, blocker, "Priority")
        return Obstacle(BLOCKED, words="Resources")
