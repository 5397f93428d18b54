"""All that is kept of a trial on a Python scheduler's behalf, and its present command."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Ints, Records
from schedlab_core.scheduling.parts.in_order_state import InOrder
from schedlab_core.scheduling.parts.planner import (
    Planner,
)
from schedlab_core.scheduling.parts.service import (
    Service,
)
from schedlab_core.scheduling.parts.tasks import WORKER
from schedlab_core.scheduling.parts.view import (
    View,
)


class Commands(Struct):
    view: View = nested(View)
    service: Service = nested(Service)
    planner: Planner = nested(Planner)
    in_order: InOrder = nested(InOrder)
    active: Ints = array()  # the tasks that waited or ran once this instant's events were applied
    active_count: int = integer()
    last_progress: int = integer()  # when a task last arrived, finished or was found to save work
    node_changes: int = integer()  # counts them
    most_rows: int = integer()  # of the reply: what one command decides, and two timers after it

    command: int = integer()
    task: int = integer()
    workers: int = integer()  # PLACE: how many
    nodes: Ints = array()  # PLACE: a node for each of them, or none to ask the policy
    model: int = integer()  # PLACE: the one GPU model that will do, or NONE
    before: Records = array(WORKER)  # PLACE: where a running task's workers were

    def __init__(self, planner: Planner, opening: Opening, empty: Cluster) -> None:
        view = planner.view
        service = Service(view, opening.resume_cost)
        super().__init__(
            view=view,
            service=service,
            planner=planner,
            in_order=InOrder(service, planner, empty),
            active=np.empty(len(view.tasks.rows), np.int64),
            most_rows=len(view.tasks.workers) + len(view.tasks.rows) + 2,
            nodes=np.empty(0, np.int64),
            before=np.zeros(len(view.tasks.workers), WORKER),
        )
