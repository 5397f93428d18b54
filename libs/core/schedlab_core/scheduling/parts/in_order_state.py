"""What `in_order` keeps during a walk.

A walk changes the view's cluster on trial, and decides only at its end. Invariant during a walk:
`granted` holds the tasks kept or placed so far, and the view's cluster holds those and the running
tasks that the walk has neither reached nor displaced.

A list's *entry* is a task, with a size and a GPU model or without. A task may have several, and the
first that fits is granted. A running task's *own* entry is the first that it already meets.

The components of a job that has not started are listed together, and its leader's turn is theirs.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.records import Ints, Records, record
from schedlab_core.scheduling.parts.planner import (
    Planner,
)
from schedlab_core.scheduling.parts.service import Service
from schedlab_core.scheduling.parts.tasks import WORKER
from schedlab_core.scheduling.parts.victims import (
    Victims,
)
from schedlab_core.scheduling.parts.view import View

# Where a task stands in a walk.
UNLISTED, SKIPPED, KEPT, PLACED = range(4)
STANDING = record(
    "where"
    " ran"  # whether it was running before the walk
    " own_workers own_end"  # and with how many workers, up to which row
    " first_workers first_end"  # likewise in `first_outcome`
    " moved"  # whether the walk gave it other nodes than those, for an entry that it met
    " own_entry"  # from 1, or 0 if it has none
    " granted changed"  # whether an entry has been; and one that it did not meet
)
TASKS, SIZES, MODELS = range(3)
"""The rows of the entries. NONE leaves a size or a model open."""
UNFIT = record("walk workers length")


class InOrder(Struct):
    view: View = nested(View)
    service: Service = nested(Service)
    planner: Planner = nested(Planner)  # whose other place is `granted`
    victims: Victims = nested(Victims)
    granted: Cluster = nested(Cluster)  # empty between walks; its owner applies node changes to it
    entries: Ints = array(ndim=2)  # the list: a row of tasks, one of sizes and one of models
    entry_count: int = integer()
    given: Ints = array()  # the tasks whose entries were granted, in that order
    given_count: int = integer()
    standings: Records = array(STANDING)  # by task; all 0 between walks
    own: Records = array(WORKER)  # by row of workers: where they ran before the walk
    first_outcome: Records = array(WORKER)  # likewise: where the walk put them
    walk: int = integer()
    unfit: Records = array(UNFIT, 2)  # [request, model + 1]: then `granted` had no room for it
    running: Ints = array()  # the tasks that have an own entry, in the order of those
    reached: int = integer()  # how many of those the walk has reached
    undisplaced: int = integer()  # from this one on, all of those are displaced

    def __init__(self, service: Service, planner: Planner, empty: Cluster) -> None:
        view = service.view
        tasks, workers = len(view.tasks.rows), len(view.tasks.workers)
        super().__init__(
            view=view,
            service=service,
            planner=planner,
            victims=Victims(planner, tasks),
            granted=empty,
            entries=np.empty((3, 0), np.int64),
            given=np.empty(tasks, np.int64),
            standings=np.zeros(tasks, STANDING),
            own=np.empty(workers, WORKER),
            first_outcome=np.empty(workers, WORKER),
            unfit=np.zeros((len(view.cluster.requests), view.cluster.models + 1), UNFIT),
            running=np.empty(tasks, np.int64),
        )
