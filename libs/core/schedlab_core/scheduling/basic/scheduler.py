"""The scheduler `basic`, as the registry knows it."""

from schedlab_core.plugins.plugin import ORDERS
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED, REFUSED
from schedlab_core.scheduling.basic.instants import decide_window
from schedlab_core.scheduling.basic.state import BasicState
from schedlab_core.scheduling.orders.base import Order, Ranking
from schedlab_core.scheduling.orders.from_plugin import plugin_order
from schedlab_core.scheduling.orders.registry import built_in_order, check_order
from schedlab_core.scheduling.parts.answers import obstacle_words
from schedlab_core.scheduling.parts.planner import leader_of
from schedlab_core.scheduling.parts.waiting import first_task
from schedlab_core.scheduling.scheduler import Obstacle, Scheduler
from schedlab_core.settings.trial import BasicParams


class Basic(Scheduler):
    """A queue order, with backfill and preemption as `scheduling` sets them."""

    params = BasicParams
    entries = (decide_window,)

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        self._state = BasicState(opening, self.view, self._scorer, self._order())
        self._decide = decide_window.bind(self._state).run

    def why_waiting(self, task: int) -> Obstacle:
        obstacle = super().why_waiting(task)
        if obstacle.reason != BLOCKED:
            return obstacle
        planner = self._state.planner
        if words := obstacle_words(planner, task):
            return Obstacle(BLOCKED, words=words)
        ahead = int(first_task(self._state.waiting))
        if ahead == leader_of(planner, task) or self.opening.scheduling.backfill == "greedy":
            return Obstacle(REFUSED)
        return Obstacle(BLOCKED, ahead)

    def _consume_window(self) -> int:
        return self._decide()

    def _order(self) -> Order:
        name, ranking = self.opening.scheduling.order_name, Ranking(self.view)
        check_order(name, self.opening.order_params)
        if plugin := ORDERS.get(name):
            return plugin_order(plugin, ranking, self.opening, self.calls)
        return built_in_order(name).prepare(ranking, self.opening)
