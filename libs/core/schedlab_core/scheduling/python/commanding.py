"""A scheduler that decides through `Commands`, from Python or from a kernel of its own."""

from typing import Any, ClassVar

import numpy as np

from schedlab_core.compiled import Entry
from schedlab_core.model.cluster import Cluster
from schedlab_core.protocol.decisions import DECISION
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.parts.answers import make_planner
from schedlab_core.scheduling.python.commands import obey
from schedlab_core.scheduling.python.state import Commands
from schedlab_core.scheduling.scheduler import Scheduler


class CommandingScheduler(Scheduler):
    entries: ClassVar[tuple[Entry[Any], ...]] = (obey,)

    def __init__(self, opening: Opening, *, directs: bool) -> None:
        """`directs`: whether it may say at which size, or on which GPU model, a task runs."""
        super().__init__(opening)
        empty = Cluster(opening, accepted_models_only=bool(self.view.cluster.needs_model))
        self._planner = make_planner(
            opening, self.view, empty, may_decline=self._scorer.may_decline, directs=directs
        )
        self._commands = Commands(self._planner, opening, empty)
        self._obey_hook = obey.bind(self._commands)

    def _make_room(self) -> None:
        """In the reply, for all that one more command may decide."""
        view = self.view
        if (rows := view.decision_count + self._commands.most_rows) > len(view.decisions):
            grown = np.empty(2 * rows, DECISION)
            grown[: view.decision_count] = view.decisions[: view.decision_count]
            view.decisions = grown
