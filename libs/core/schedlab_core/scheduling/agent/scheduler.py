"""The agent's side of a trial, as a scheduler."""

from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.agent.state import AgentState
from schedlab_core.scheduling.agent.steps import advance, conclude
from schedlab_core.scheduling.parts.answers import make_planner
from schedlab_core.scheduling.scheduler import Scheduler


class AgentScheduler(Scheduler):
    """Starts the tasks that an agent picks. No experiment can name it, since it needs an agent.

    While `state.is_asking`, a reply is incomplete: set `state.action`, and pass the same window
    to `decide` again.
    """

    entries = (advance, conclude)

    def __init__(self, opening: Opening, slots: int) -> None:
        super().__init__(opening)
        view, may_decline = self.view, self._scorer.may_decline
        planner = make_planner(opening, view, view.cluster, may_decline=may_decline)
        self.state = AgentState(planner, slots, rejects=opening.scheduling.when_full == "reject")
        self._advance = advance.bind(self.state).run

    def end_at(self, time: int) -> None:
        self.view.now = max(time, self.view.now)
        conclude(self.state)

    def _consume_window(self) -> int:
        return self._advance()
