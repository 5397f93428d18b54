"""What the engine knows: every task, what runs where, and the window under way."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.protocol.agenda import Agenda
from schedlab_core.protocol.cursor import Cursor
from schedlab_core.protocol.decisions import DECISION
from schedlab_core.protocol.events import EVENT
from schedlab_core.protocol.opening import REQUEST
from schedlab_core.records import Floats, Ints, Records, record

# A task's state. RETURNING is stopped, and not yet back in the queue. A suspended task is WAITING.
FUTURE, WAITING, RUNNING, RETURNING, COMPLETED, REJECTED, FAILED = range(7)

# In both records, the fields that a finish touches come last, to share a cache line.
TASK = record(
    "submit"  # its first start moves this to when it became eligible
    " estimate transmit"
    " first_start last_start"  # of its first and its last attempt
    " finish"  # when its segment is due to finish, or when the scheduler rejected it
    " unpaid"  # what the attempt under way still owes of its transmit and restart time
    " request duration"
    " interval"  # work between checkpoints, or 0
    " saved"  # work kept by the checkpoints of earlier attempts
    " placement"  # the first row of its last segment
    " done",  # how much of its course the attempt's closed segments covered; see `progress`
    floats="fraction",
    small_ints="state reason attempts interruptions"
    " slowed"  # whether a segment of its last attempt lacked GPUs
    " segments",  # begun in the attempt under way; 0 between attempts
)

# How a segment ended. MOVED and RESIZED are suspensions that were resumed in the same instant.
STILL_RUNNING, FINISHED, PREEMPTED, INTERRUPTED, SUSPENDED, MOVED, RESIZED = range(7)

PLACEMENT = record(
    "task start work_start"
    " previous"  # the first row of the attempt's segment before this one, or NONE
    " ineligible"  # for how much of the time in the queue before it; 0 at a first start
    " cpu memory"  # what its workers hold together
    " devices end"
    " work kept",  # the work done and not thrown away, and the time that it took
    floats="factor",  # the time that a unit of work takes
    small_ints="node outcome attempt segment"
    " rows"  # of its segment
    " worker count"  # the first of its workers, and how many they are
    " fault",  # the row of the fault that interrupted it
)
"""Consecutive workers are always one row if they are on one node, alike, and hold no GPU."""


class EngineState(Struct):
    cluster: Cluster = nested(Cluster)
    tasks: Records = array(TASK)
    agenda: Agenda = nested(Agenda)  # less the events of tasks that the window lists
    placements: Records = array(PLACEMENT)
    placed: int = integer()
    last_row_on: Ints = array()  # by node: its latest placement
    resized: Records = array(REQUEST)  # the request being started: at its size; as a worker has it
    top_speeds: Floats = array(np.float64)  # by request, if it has rates
    leaders: Ints = array()  # as in the opening
    unstarted: int = integer()  # tasks that must yet start in this instant, as their fellows did
    first_together: int = integer()  # the decision that started the first of those
    now: int = integer()

    checkpoint_cost: int = integer()
    restart_cost: int = integer()
    resume_cost: int = integer()
    measured_delay: int = integer()  # from `decision_time_scale`
    has_time_limit: int = integer()  # then work on a task that never ends is work too
    may_preempt: int = integer()
    may_suspend: int = integer()
    may_resize: int = integer()
    may_set_timers: int = integer()
    has_own_clock: int = integer()
    may_hold: int = integer()
    may_set_amounts: int = integer()
    may_run_ahead: int = integer()

    # What `ending` judges by.
    waiting: int = integer()
    waiting_finite: int = integer()  # those of the waiting tasks that can finish
    last_submit: int = integer()
    last_change: int = integer()  # when a task last changed its state
    last_advance: int = integer()  # when a task that can finish was last seen to get further
    idle_wakes: int = integer()  # TIMER events since then, and since the last submission
    cut_short: int = integer()  # whether a segment was stopped among those
    must_wake: int = integer()  # whether to list a timer although no task's event is to come

    events: Records = array(EVENT)
    event_count: int = integer()
    cursor: Cursor = nested(Cursor)  # over those events and the agenda
    instants: int = integer()
    applied: int = integer()  # whether the window's events have taken effect already
    next_time: int = integer()  # of the first task's event left out of the window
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
