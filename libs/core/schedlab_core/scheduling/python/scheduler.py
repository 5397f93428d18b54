"""A scheduler in Python, which reads columns and is called at each instant."""

from abc import abstractmethod

import numpy as np

from schedlab_core.errors import TrialError
from schedlab_core.plugins.errors import quote_line
from schedlab_core.protocol.decisions import MAX_IDLE_WAKES
from schedlab_core.protocol.features import RESIZING, SUSPENSION, TIMERS
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED
from schedlab_core.scheduling.parts.answers import obstacle_words
from schedlab_core.scheduling.parts.view import begin_window
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.commanding import CommandingScheduler
from schedlab_core.scheduling.python.commands import NEXT_INSTANT, REJECT_WAITING
from schedlab_core.scheduling.scheduler import Obstacle


class PythonScheduler(CommandingScheduler):
    """The base of users' schedulers, and of the built-in ones that are written as those are."""

    features = frozenset({TIMERS, SUSPENSION, RESIZING})
    chooses_nodes = True

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening, directs=True)
        self._cluster = Cluster(opening, self._commands, self._obey, lambda: self.calls.viewer)

    @abstractmethod
    def schedule(self, cluster: Cluster) -> None:
        """Called once an instant."""

    def explain(self, cluster: Cluster, task: int) -> str:
        """Why the task in this row waits, if the scheduler has words of its own for it."""
        return ""

    def why_waiting(self, task: int) -> Obstacle:
        obstacle = super().why_waiting(task)
        words = self.explain(self._cluster, int(np.searchsorted(self._cluster.tasks.number, task)))
        if not words and obstacle.reason == BLOCKED:
            words = (
                obstacle_words(self._planner, task)
                or "it fits, but the scheduler did not start it, or the policy refused"
            )
        return obstacle._replace(words=words)

    def _consume_window(self) -> None:
        cluster, rejects = self._cluster, self.opening.scheduling.when_full == "reject"
        begin_window(self.view)
        while self._obey(NEXT_INSTANT):
            cluster._begin_call()
            try:
                self.schedule(cluster)
            except Exception:
                if not self.view.placer.failed:  # or else the policy is to blame
                    raise
                return
            if rejects and not cluster._timers.is_between_rounds:
                self._obey(REJECT_WAITING)
            if len(self.opening.downtime):
                cluster._wake_after_downtime()
            cluster._timers.decide()
            if cluster._timers.spins >= MAX_IDLE_WAKES:
                raise TrialError(
                    f"the scheduler {self.opening.scheduler!r} woke every microsecond, "
                    f"{MAX_IDLE_WAKES:,} times in a row up to {cluster.now_s:.12g} s; it must set "
                    f"a later timer ({quote_line(*cluster._timer_line)})"
                )

    def _obey(self, command: int) -> bool:
        self._make_room()
        self._commands.command = command
        done = bool(self._obey_hook.run())
        if self.view.placer.failed:
            raise self._failure()
        return done
