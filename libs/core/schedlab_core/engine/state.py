"""What the engine knows: every task, what runs where, and the window under way."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, nested
from schedlab_core.compiled.forest import Forest
from schedlab_core.engine.finishes import Finishes
from schedlab_core.model.cluster import Cluster
from schedlab_core.protocol.decisions import DECISION
from schedlab_core.protocol.events import EVENT
from schedlab_core.records import Ints, Records, record

# A task's state. RETURNING is stopped, and not yet back in the queue.
FUTURE, WAITING, RUNNING, RETURNING, COMPLETED, REJECTED, FAILED = range(7)

TASK = record(
    "request submit duration estimate transmit"
    " interval"  # work between checkpoints, or 0
    " state reason attempts interruptions"
    " saved"  # work kept by checkpoints
    " first_start last_start work_start finish"
    " placement",  # the first row of its last attempt
    "factor",
)

# How an attempt ended.
STILL_RUNNING, FINISHED, PREEMPTED, INTERRUPTED = range(4)

PLACEMENT = record(
    "task attempt worker node devices start work_start end outcome"
    " kept"  # time spent on work that was not thrown away
    " fault"  # the row of the fault that interrupted it
)


class EngineState(Struct):
    cluster: Cluster = nested(Cluster)
    tasks: Records = array(TASK)
    arrivals: Ints = array()  # the tasks that reach the scheduler, in order
    arrived: int = integer()
    running: Finishes = nested(Finishes)  # but for those whose finish the window lists
    returning: Forest = nested(Forest)  # one tree, by time of return
    placements: Records = array(PLACEMENT)
    placed: int = integer()
    last_row_on: Ints = array()  # by node: its latest placement
    now: int = integer()

    checkpoint_cost: int = integer()
    restart_cost: int = integer()
    may_preempt: int = integer()
    measured_delay: int = integer()  # from `decision_time_scale`

    events: Records = array(EVENT)
    event_count: int = integer()
    instants: int = integer()
    applied: int = integer()  # whether the window's events have taken effect already
    next_time: int = integer()  # of the first instant left out of the window
    stop: int = integer()  # no window reaches this time
    max_instants: int = integer()
    budget: int = integer()  # no instant is added to a window with this many events

    decisions: Records = array(DECISION)
    decision_count: int = integer()
    consumed: int = integer()
    at_decision: int = integer()
    horizon: int = integer()  # the first time that the decisions so far could have changed

    def make_room(self, rows: int) -> None:
        """Grow the log of placements ahead of a reply, since kernels allocate nothing."""
        if self.placed + rows > len(self.placements):
            grown = np.empty(2 * (self.placed + rows), PLACEMENT)
            grown[: self.placed] = self.placements[: self.placed]
            self.placements = grown
