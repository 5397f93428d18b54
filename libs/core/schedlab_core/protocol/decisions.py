"""What a scheduler answers."""

from typing import NamedTuple

import numpy as np

from schedlab_core.records import Records, record

# Kinds of decision.
START = 1  # rows for all its workers, one after another
REJECT = 2
PREEMPT = 3
SUSPEND = 4  # it keeps its work, and waits again at once; a START resumes it
WAKE = 5  # sets the one timer, in place of the last
TICK = 6  # sets the one timer that repeats, in place of the last

MAX_IDLE_WAKES = 10_000
"""A trial fails at this many TIMER events in a row with no work done and nothing else to come."""

DECISION = record(
    "time kind task"
    " node devices"  # START: the node, and a bit for each GPU taken
    " reason"  # REJECT
    " workers"  # START: how many, or 0 for as many as the task asks
    # WAKE and TICK: from now, or 0 to cancel. START: for how long since it last entered the queue
    # the task was not eligible, which is no part of its wait
    " delay"
    " cpu memory"  # START: what each worker holds, or 0 for what it asks
    " count"  # START: the workers that the row stands for, or 0 for one. Several hold no GPU
    " finish"  # START: when the task will finish, if the scheduler runs ahead over that; or 0
)


class Reply(NamedTuple):
    """A scheduler's answer to a window, which is an array of EVENT that holds whole instants."""

    consumed: int
    """Instants worked through: at least one."""
    decisions: Records
    """DECISION rows, in the order made."""
    elapsed_ns: int
    """The wall time that the scheduler spent on the window."""
    timer_source: str = ""
    """Where the user's code last set a timer, for the message if the scheduler wakes for ever."""

    def without_counts(self) -> "Reply":
        """The same decisions, with a row for each worker."""
        rows = self.decisions.repeat(np.maximum(self.decisions["count"], 1))
        rows["count"] = 0
        return self._replace(decisions=rows)
